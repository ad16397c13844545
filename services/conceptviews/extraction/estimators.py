"""A view of a scikit-learn estimator or Pipeline, or of one that follows it, such as XGBoost's."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import plain_column
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.building import as_answers, with_label_array, with_texts
from conceptviews_shared.views.frames import metadata_columns, paired_rows
from conceptviews_shared.views.scores import (
    multilabel_fields,
    score_fields,
    two_classes,
    two_columns,
)
from conceptviews_shared.views.soundness import check_values, collapse_notices
from conceptviews_shared.views.view import UNLABELLED, View

# An array with more columns than this is an embedding or an image, and its columns name nothing.
_MOST_COLUMNS = 64
_MOST_FEATURES, _MOST_CELLS = 10_000, 2**27
_KEPT_FEATURES = 2048
_WORDS_OF_A_TEXT = 4


def is_estimator(model: Any) -> bool:
    """Whether this has scikit-learn's interface."""
    return all(hasattr(model, method) for method in ("fit", "get_params"))


def estimator_view(
    model: Any,
    data: Any,
    *,
    labels: Any = None,
    metadata: Any = None,
    classes: Any = None,
    threshold: float | None = None,
    groups: Any = None,
    name: str | None = None,
) -> tuple[View, list[Notice]]:
    """Run a fitted classifier on `data`, which is what its `predict` takes, or that and the labels.

    The predictions and scores are the library's own. A linear model or an MLP also gives its head,
    where that is shown to reproduce the scores.
    """
    name = name or type(_last_step(model)[1]).__name__
    inputs, given = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    _check_classifier(model, inputs, name)
    if isinstance(labels, str) and labels in getattr(inputs, "columns", ()):
        inputs, labels = inputs.drop(columns=labels), inputs[labels]
    rows = {"X": inputs, "y": given if labels is None else labels, "metadata": metadata}
    rows, notices = paired_rows(rows | {"groups": groups}, None, name)
    names = getattr(fed := _fitted_columns(model, inputs), "columns", None)
    try:
        done, rest, fed = _transformed(model, fed)
        view = _answers(rest, fed, threshold, name)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise BadInput(f"{name}: it cannot predict from this data ({error})") from error
    of_head: list[Notice] = []
    # In a chain, or behind a selection of features, the coefficients are no head of these inputs.
    with suppress(ValueError):
        view, of_head = _with_head(view, rest, fed, done, names)
    view = _described(view, inputs, rows["metadata"]).with_groups(rows["groups"])
    view, of_labels = _with_labels(view, model, rows["y"], classes)
    notices += [*of_head, *of_labels, *check_values(view, name)]
    return view, collapse_notices(view) + notices


def _check_classifier(model: Any, inputs: Any, name: str) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if inputs is None or isinstance(inputs, str) or hasattr(inputs, "__fspath__"):
        raise BadInput(f"{name}: give the data in memory, as `(X, y)` with X as `predict` takes it")
    if hasattr(model, "classes_"):
        return
    try:
        check_is_fitted(model)
    except NotFittedError as error:
        raise BadInput(f"{name}: the model is not fitted yet") from error
    raise BadInput(f"{name}: this is not a classifier, and regression is not supported")


def _fitted_columns(model: Any, inputs: Any) -> Any:
    """A DataFrame may have more columns than the model knows, which are only metadata."""
    known = list(getattr(model, "feature_names_in_", ()))
    return inputs[known] if known and {*known} <= {*getattr(inputs, "columns", ())} else inputs


def _transformed(model: Any, inputs: Any) -> tuple[list[Any], Any, Any]:
    """A Pipeline's transformers, its last step, and what that is fed. Other models have no parts.

    The predictions, the scores and the features would otherwise each run the transformers.
    """
    from sklearn.pipeline import Pipeline

    if type(model) is not Pipeline:  # A subclass may predict in a way of its own.
        return [], model, inputs
    for step in (done := _transformers(model)):
        inputs = step.transform(inputs)
    return done, model[-1], inputs


def _transformers(pipeline: Any) -> list[Any]:
    # "passthrough" and the samplers of imbalanced-learn have no `transform`, and do nothing here.
    return [step for _, step in pipeline.steps[:-1] if hasattr(step, "transform")]


def _answers(model: Any, inputs: Any, threshold: float | None, name: str) -> View:
    """A view of the predictions and of the scores, if there are any."""
    answers = model.predict(inputs)
    answers = np.asarray(answers.toarray() if hasattr(answers, "toarray") else answers)
    if several := answers.ndim == 2 and answers.shape[1] > 1:
        if not np.isin(answers, (0, 1)).all():
            raise BadInput(f"{name}: it has several outputs of several classes; audit each alone")
        classes, predictions = range(answers.shape[1]), answers.astype(np.int64)
    else:
        classes, predictions = model.classes_, _places(answers.ravel(), model.classes_)
    parts: dict[str, Any] = {}
    if hasattr(model, "predict_proba"):
        chances = model.predict_proba(inputs)
        if isinstance(chances, list):  # A matrix for each label, which may never have been 1.
            pairs = zip(chances, model.classes_, strict=True)
            chances = np.stack([each @ (np.asarray(own) == 1) for each, own in pairs], axis=1)
        fields = multilabel_fields if several else score_fields
        parts = fields(np.asarray(chances), "probabilities", threshold, name)
        if threshold is None and not several:
            parts["threshold"] = _own_threshold(model, chances, predictions)
    elif hasattr(model, "decision_function"):
        parts = _margins(np.asarray(model.decision_function(inputs)), threshold, several)
        parts = parts if parts["stored_logits"].shape[1] == len(classes) else {}
    if threshold is None:
        parts["stored_predictions"] = predictions
    elif not parts or (len(classes) > 2 and not several):
        raise BadInput(f"{name}: a threshold needs two classes, and a model that gives scores")
    nothing = np.empty((len(answers), 0), np.float32)
    names = tuple(map(str, classes))
    return View.unchecked(nothing, name=name, classes=names, multilabel=several, **parts)


def _margins(scores: np.ndarray, threshold: float | None, several: bool) -> dict[str, Any]:
    """The fields of a view for a `decision_function`, on whose scale the threshold is."""
    margins = scores - (threshold or 0)
    logits = margins if margins.ndim == 2 else two_columns(margins[:, None])
    parts = {"stored_logits": logits.astype(np.float32), "raw_scores": True, "threshold": threshold}
    decides = several or margins.ndim == 1
    return parts | ({"stored_predictions": (margins >= 0).astype(np.int64)} if decides else {})


def _own_threshold(model: Any, chances: np.ndarray, predictions: np.ndarray) -> float | None:
    """That of a `TunedThresholdClassifierCV` or a `FixedThresholdClassifier`."""
    own = getattr(model, "best_threshold_", getattr(model, "threshold", None))
    if not isinstance(own, float) or not 0 < own < 1:
        return None
    return float(own) if np.array_equal(chances[:, -1] >= own, predictions) else None


def _places(values: np.ndarray, classes: Any) -> np.ndarray:
    places = {each: place for place, each in enumerate(np.asarray(classes).tolist())}
    return np.array([places.get(each, UNLABELLED) for each in values.tolist()], np.int64)


def _last_step(model: Any) -> tuple[list[Any], Any]:
    """The steps that transform the inputs in turn, and the classifier that they feed."""
    for wrapped in ("best_estimator_", "estimator_"):
        # An ensemble's `estimator_` is only the unfitted pattern of its members.
        if hasattr(inner := getattr(model, wrapped, None), "classes_"):
            return _last_step(inner)
    if not hasattr(model, "steps"):
        return [], model
    before, last = _last_step(model[-1])
    return _transformers(model) + before, last


def _with_head(
    view: View, model: Any, inputs: Any, done: list[Any], names: Any
) -> tuple[View, list[Notice]]:
    """`inputs` have been through the steps that are `done`, before which they had these names."""
    from scipy.sparse import issparse

    before, last = _last_step(model)
    members = getattr(last, "estimators_", [last]) if view.multilabel else [last]
    is_linear = hasattr(last, "coefs_") or all(hasattr(each, "coef_") for each in members)
    if not (view.has_scores and is_linear):
        return view, []
    for step in before:
        inputs = step.transform(inputs)
    for step in done + before:
        names = _names_out(step, names)
    rows = inputs.tocsr() if issparse(inputs) else np.asarray(inputs, np.float64)
    if hasattr(last, "coefs_"):
        rows, names = _hidden_layer(last, rows), None
        weights, bias = last.coefs_[-1].T, last.intercepts_[-1]
    else:
        weights = np.vstack([m.coef_.toarray() if issparse(m.coef_) else m.coef_ for m in members])
        bias = np.resize(np.hstack([m.intercept_ for m in members]), len(weights))
    if view.raw_scores:
        bias = bias - (view.threshold or 0)
    names = list(map(str, names)) if names is not None and len({*names}) == rows.shape[1] else None
    rows, weights, names, notices = _narrowed(rows, weights, names)
    weights, bias = (weights, bias) if view.multilabel else two_classes(weights, bias)
    activations = np.asarray(rows.toarray() if issparse(rows) else rows, np.float32)
    headed = view.replace(
        activations=activations,
        features=tuple(names or ()),
        weights=weights.astype(np.float32),
        bias=bias.astype(np.float32),
        stored_logits=None,
        stored_predictions=view.predictions,
    )
    own, ours = (each.logits if view.raw_scores else each.probabilities for each in (view, headed))
    agree = own.shape == ours.shape and np.allclose(own, ours, rtol=1e-4, atol=1e-4)
    return (headed, notices) if agree else (view, [])


def _names_out(step: Any, names: Any) -> Any:
    try:
        return step.get_feature_names_out(None if names is None else list(names))
    except (AttributeError, ValueError):  # A step of the user's own need not name its outputs.
        return None


def _hidden_layer(network: Any, rows: Any) -> np.ndarray:
    from scipy.special import expit

    functions = {"relu": lambda z: np.maximum(z, 0), "tanh": np.tanh, "logistic": expit}
    for weights, bias in zip(network.coefs_[:-1], network.intercepts_, strict=False):
        rows = functions.get(network.activation, np.asarray)(rows @ weights + bias)
    return rows


def _narrowed(
    rows: Any, weights: np.ndarray, names: list[str] | None
) -> tuple[Any, np.ndarray, list[str] | None, list[Notice]]:
    """Keep the features that move the scores most, and one for each output that sums the rest."""
    count, width = rows.shape
    if width <= _MOST_FEATURES and count * width <= _MOST_CELLS:
        return rows, weights, names, []
    effects = np.asarray(abs(rows).sum(axis=0)).ravel() * np.abs(weights).max(axis=0)
    kept = np.sort(np.argsort(-effects)[: min(_KEPT_FEATURES, _MOST_CELLS // count)])
    part = rows[:, kept].astype(np.float32)
    part = part.toarray() if hasattr(part, "toarray") else part
    others = weights.copy()
    others[:, kept] = 0
    rest = [f"other features, output {at}" for at in range(len(weights))]
    message = (
        f"Of the model's {width:,} features, the view keeps the {len(kept):,} that move its scores "
        "most, and sums the others. Predictions and scores are unchanged."
    )
    return (
        np.hstack([part, rows @ others.T], dtype=np.float32),
        np.hstack([weights[:, kept], np.eye(len(weights))]),
        [*(names[at] if names else f"n{at}" for at in kept), *rest],
        [Notice(code="features", message=message)],
    )


def _described(view: View, inputs: Any, metadata: Any) -> View:
    """The view with the user's own columns as metadata, and with their texts and their index."""
    import pandas as pd

    index: Any = getattr(inputs, "index", None)
    names_rows = isinstance(index, pd.Index) and not index.equals(pd.RangeIndex(len(view)))
    if names_rows and index.is_unique:
        view = view.replace(objects=tuple(map(str, index)))
    if hasattr(inputs, "toarray"):
        inputs = inputs.toarray() if inputs.shape[1] <= _MOST_COLUMNS else np.empty((len(view), 0))
    table = pd.DataFrame()
    if hasattr(inputs, "columns") or isinstance(first := next(iter(inputs)), dict):
        table = pd.DataFrame(inputs, columns=getattr(inputs, "columns", None))
    elif isinstance(first, str):
        view = with_texts(view, inputs, view.name)
    elif (array := np.asarray(inputs)).ndim == 2:
        if array.shape[1] <= _MOST_COLUMNS:
            table = pd.DataFrame(array)
        elif not view.neurons and array.dtype.kind in "iuf" and np.isfinite(array).all():
            view = view.replace(activations=array.astype(np.float32))
    columns = {t if isinstance(t, str) else f"x{t}": plain_column(c) for t, c in table.items()}
    words = {
        title: np.mean([len(cell.split()) for cell in column[:1000]])
        for title, column in columns.items()
        if column.dtype == object and 2 * len(set(column[:1000])) > len(column[:1000])
    }
    if words and words[longest := max(words, key=words.__getitem__)] >= _WORDS_OF_A_TEXT:
        view = view.replace(texts=columns.pop(longest))
    if metadata is not None:
        columns |= metadata_columns(metadata, len(view), view.name)
    return view.replace(columns=columns or None)


def _with_labels(view: View, model: Any, labels: Any, classes: Any) -> tuple[View, list[Notice]]:
    """Labels are the values that the model was fitted on, or else the names in `classes`."""
    titles = getattr(labels, "columns", None) if view.multilabel else None
    if classes is None and titles is not None and all(isinstance(each, str) for each in titles):
        classes = titles
    if isinstance(classes, Mapping):
        own = range(len(view.classes)) if view.multilabel else np.asarray(model.classes_).tolist()
        if not {*own} <= {*classes}:
            raise BadInput(f"{view.name}: 'classes' must have a name for each of {some_of(own)}")
        classes = [classes[each] for each in own]
    if classes is not None:
        if len(classes) != (count := len(view.classes)):
            raise BadInput(
                f"{view.name}: 'classes' has {len(classes):,} names for {count:,} classes"
            )
        view = view.replace(classes=tuple(map(str, classes)))
    if labels is None:
        return view, []
    if isinstance(labels, str):
        raise BadInput(f"{view.name}: give the labels as `(X, y)`, or name a column of X")
    if titles is not None and {*titles} == {*view.classes}:
        labels = labels[list(view.classes)]
    given = as_answers("y", labels)
    if not view.multilabel and given.size == len(view):
        places = _places(given.ravel(), model.classes_)
        strays = {str(each) for each in given.ravel()[places == UNLABELLED]} - {"", "nan"}
        if (places != UNLABELLED).any():
            heading = "Left unlabelled, as the model has no such class"
            return view.replace(labels=places), notice_of("labels", heading, sorted(strays))
    return with_label_array(view, {"labels": given}, "labels", None, view.name)
