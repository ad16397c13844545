"""From arrays as users of any framework have them to a view whose shapes fit."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import LABEL_SEPARATOR, split_labels
from conceptviews_shared.files.npz import NUMERIC, as_texts
from conceptviews_shared.records import Notice, some_of
from conceptviews_shared.views.base import UNLABELLED, AnyView, BaseView
from conceptviews_shared.views.frames import metadata_columns, read_frames
from conceptviews_shared.views.labels import LabelledObjects, as_labels, label_sets, with_labels
from conceptviews_shared.views.scores import (
    check_threshold,
    multilabel_fields,
    score_fields,
    two_classes,
)
from conceptviews_shared.views.soundness import check_values

Arrays = dict[str, np.ndarray]
_ANSWERS = ("predictions", "labels")
_LISTS = list | tuple | Set | np.ndarray


def as_array(name: str, value: Any) -> np.ndarray:
    """Convert a list, pandas, a sparse matrix or a tensor. A missing cell becomes NaN or ""."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    # NumPy would make a Python object of each cell of pandas' nullable and Arrow columns.
    held = {getattr(each, "numpy_dtype", object) for each in np.ravel(getattr(value, "dtypes", []))}
    if {np.dtype(each).kind for each in held} == {"f"}:
        value = value.to_numpy(np.result_type(*held), na_value=np.nan)
    try:
        array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        # NumPy would turn a NaN in a list of texts into "nan".
        if isinstance(value, list | tuple) and array.dtype.kind == "U" and "nan" in array:
            array = np.array(value, object)
        if array.dtype == object:
            import pandas as pd

            is_text = any(isinstance(cell, str) for cell in array.flat)
            array = np.asarray(np.where(pd.isna(array), "" if is_text else np.nan, array).tolist())
    except (ValueError, TypeError, RuntimeError) as error:
        raise BadInput(f"{name}: this is not an array ({error})") from error
    if array.dtype == object:
        raise BadInput(f"{name}: this is not an array of numbers or of text")
    return array


def as_answers(name: str, value: Any) -> np.ndarray:
    """As `as_array`, but a list of labels for each object becomes one text, as "joy;love;"."""
    listed = isinstance(value, list | tuple) or str(getattr(value, "dtype", "")) == "object"
    if listed and len(value) and all(isinstance(row, _LISTS) for row in value):
        named = any(isinstance(each, str) for row in value for each in row)
        widths = set(map(len, value))
        if len(widths) > 1 or isinstance(next(iter(value)), Set) or (named and widths != {1}):
            return label_sets(value)
    return as_array(name, value)


def view_of_arguments(given: dict[str, Any], name: str) -> tuple[BaseView, list[Notice]]:
    """Build and check a view from the arguments of its constructor."""
    names = {key: _listed(key, given[key]) for key in ("classes", "objects", "features")}
    given, of_frames = read_frames(given | names, name)
    metadata, groups, texts = (given.pop(key) for key in ("metadata", "groups", "texts"))
    arrays = {
        key: (as_answers if key in _ANSWERS else as_array)(key, value)
        for key, value in given.items()
        if value is not None
    }
    view, notices = build_view(arrays, name, name)
    if "features" in arrays:
        view = with_features(view, arrays["features"], name)
    if metadata is not None:
        view = view.replace(columns=metadata_columns(metadata, len(view), name))
    if texts is not None:
        view = with_texts(view, texts, name)
    check_values(view, name)
    return view.with_groups(groups), of_frames + notices


def _listed(key: str, names: Any) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, Mapping | Set) or not isinstance(names, Iterable):
        raise BadInput(f"{key}: give a list of names in their order, not a {type(names).__name__}")
    listed = names.tolist() if hasattr(names, "tolist") else names
    return as_texts(np.fromiter(listed, object))


def build_view(arrays: Arrays, name: str, source: str) -> tuple[BaseView, list[Notice]]:
    """All but the features' names and the metadata. `source` is for errors."""
    if (given := arrays.get("probabilities")) is not None and given.shape[2:] == (2,):
        # scikit-learn gives a matrix for each of several labels.
        arrays |= {"probabilities": given[:, :, 1].T, "multilabel": np.array(True)}
    answers = [key for key in ("logits", "probabilities", "predictions") if key in arrays]
    if not answers and "weights" not in arrays:
        raise BadInput(
            f"{source}: it has no array 'weights', nor 'logits', 'probabilities' or "
            "'predictions'; a view needs one of them"
        )
    if "activations" in arrays or "weights" in arrays:
        activations = _numbers(arrays, "activations", source).astype(np.float32, copy=False)
        activations = activations.reshape(matrix_shape(activations.shape, source))
    else:
        activations = np.empty((len(np.atleast_1d(arrays[answers[0]])), 0), np.float32)
    given_answers = {key: arrays[key] for key in _ANSWERS if key in arrays}
    several = "multilabel" in arrays or any(map(_has_several, given_answers.values()))
    parts, notices = _deciding_parts(arrays, activations, several, source)
    if parts:
        count = len(parts["weights"]) if "weights" in parts else parts["stored_logits"].shape[1]
    else:
        if "classes" not in arrays:
            arrays["classes"] = _classes_among(given_answers, len(activations), several, source)
        count = arrays["classes"].size
    classes = _names(arrays, "classes", count, source)
    view = BaseView.unchecked(
        activations,
        name=name,
        classes=classes or tuple(map(str, range(count))),
        objects=_names(arrays, "objects", len(activations), source),
        multilabel=several,
        **parts,
    )
    if "predictions" in arrays:
        answered = with_label_array(view, arrays, "predictions", classes, source)[0]
        if answered.labels is None or (answered.labels == UNLABELLED).any():
            raise BadInput(
                f"{source}: some 'predictions' are missing, or none of {some_of(answered.classes)}"
            )
        view = answered.replace(stored_predictions=answered.labels, labels=None)
    if "labels" not in arrays:
        return view, notices
    view, matching = with_label_array(view, arrays, "labels", classes, source)
    return view, notices + matching + _doubt_square_weights(view)


def _has_several(answers: np.ndarray) -> bool:
    """Whether these are rows of 0 and 1 with several ones somewhere, or from `label_sets`."""
    if answers.dtype.kind == "U":
        return answers.size > 0 and bool(np.char.endswith(answers, LABEL_SEPARATOR).all())
    if answers.ndim != 2 or answers.dtype.kind not in NUMERIC:
        return False
    return bool(((answers == 1).sum(axis=1) > 1).any())


def _deciding_parts(
    arrays: Arrays, activations: np.ndarray, several: bool, source: str
) -> tuple[dict[str, Any], list[Notice]]:
    """The head or the scores, and the threshold."""
    threshold = _threshold(arrays, source)
    if "weights" in arrays:
        weights = _numbers(arrays, "weights", source).astype(np.float32, copy=False)
        weights, notices = _weights(weights, activations, source)
        bias = _numbers(arrays, "bias", source) if "bias" in arrays else np.zeros(len(weights))
        if bias.size != len(weights):
            raise BadInput(
                f"{source}: 'bias' has shape {bias.shape}, but there are {len(weights)} classes"
            )
        head = weights, bias.ravel().astype(np.float32)
        weights, bias = head if several else two_classes(*head)
        check_threshold(threshold, 2 if several else len(weights), source)
        return {"weights": weights, "bias": bias, "threshold": threshold}, notices
    for kind in ("logits", "probabilities"):
        if kind in arrays:
            scores = _scores(arrays, kind, len(activations), source)
            fields = multilabel_fields if several else score_fields
            return fields(scores, kind, threshold, source), []
    if threshold is not None:
        raise BadInput(f"{source}: a threshold needs scores, and there are only predictions")
    return {}, []


def _threshold(arrays: Arrays, source: str) -> float | None:
    if "threshold" not in arrays:
        return None
    if (given := _numbers(arrays, "threshold", source)).size != 1 or not np.isfinite(given).all():
        raise BadInput(f"{source}: 'threshold' must be one number")
    return float(given.item())


def _classes_among(given: Arrays, rows: int, several: bool, source: str) -> np.ndarray:
    """The classes of a view without scores: all that its labels and predictions hold."""
    if widths := [each.shape[1] for each in given.values() if each.ndim == 2 and each.shape[1] > 1]:
        return np.arange(widths[0])
    held = [np.unique(as_labels(each, rows, f"{source}: {key!r}")) for key, each in given.items()]
    if all(each.dtype.kind == "i" for each in held):
        return np.union1d(held[0], held[-1][held[-1] != UNLABELLED])
    if len({each.dtype.kind for each in held}) > 1 and not np.intersect1d(held[0], held[1]).size:
        raise BadInput(
            f"{source}: the predictions are {some_of(held[0], 3)} and the labels "
            f"{some_of(held[1], 3)}. Give 'classes', which names the numbers"
        )
    names = {str(name) for each in held for name in each} - {""}
    return np.array(sorted({n for each in names for n in split_labels(each)} if several else names))


def matrix_shape(shape: tuple[int, ...], source: str) -> tuple[int, ...]:
    if len(shape) < 2 or 0 in shape or any(size != 1 for size in shape[2:]):
        raise BadInput(f"{source}: 'activations' must be objects × neurons, not {shape}")
    return shape[:2]


def with_features(view: BaseView, names: np.ndarray, source: str) -> BaseView:
    if names.dtype.kind not in "US":
        raise BadInput(f"{source}: 'features' holds {names.dtype}, not the names of the features")
    features = _names({"features": names}, "features", view.neurons, source) or ()
    if repeated := [name for name, count in Counter(features).items() if count > 1]:
        raise BadInput(f"{source}: 'features' names several {some_of(repeated)}")
    return view.replace(features=features)


def with_texts(view: AnyView, texts: Iterable[object], source: str) -> AnyView:
    listed = np.array([each if isinstance(each, str) else "" for each in texts], object)
    if len(listed) != len(view):
        raise BadInput(f"{source}: 'texts' has {len(listed):,} texts for {len(view):,} objects")
    return view.replace(texts=listed)


def _numbers(arrays: Arrays, key: str, source: str) -> np.ndarray:
    if key not in arrays:
        raise BadInput(f"{source}: it has no array {key!r}")
    if arrays[key].dtype.kind not in NUMERIC:
        raise BadInput(f"{source}: {key!r} holds {arrays[key].dtype}, not real numbers")
    return arrays[key]


def _weights(given: np.ndarray, rows: np.ndarray, source: str) -> tuple[np.ndarray, list[Notice]]:
    weights, neurons = given if given.ndim == 2 else np.atleast_2d(given.squeeze()), rows.shape[1]
    if weights.ndim != 2 or neurons not in weights.shape or not weights.size:
        raise BadInput(
            f"{source}: 'weights' has shape {given.shape}, but must be classes × {neurons}, "
            f"since 'activations' has {neurons} columns (neurons)"
        )
    if weights.shape[1] == neurons:
        return weights, []
    message = f"'weights' was neurons × classes, {given.shape}, and has been transposed."
    return np.ascontiguousarray(weights.T), [Notice(code="transposed", message=message)]


def _scores(arrays: Arrays, key: str, objects: int, source: str) -> np.ndarray:
    given = _numbers(arrays, key, source)
    if given.shape[:1] != (objects,) or given.ndim > 2 or not given.size:
        raise BadInput(f"{source}: {key!r} has shape {given.shape}, not {objects} × classes")
    return given.reshape(objects, -1).astype(np.result_type(given, np.float32), copy=False)


def _names(arrays: Arrays, key: str, count: int, source: str) -> tuple[str, ...] | None:
    if key in arrays and (size := arrays[key].size) != count:
        raise BadInput(f"{source}: {key!r} has {size:,} names for {count:,} {key}")
    return tuple(as_texts(arrays[key])) if key in arrays else None


def with_label_array(
    view: AnyView, arrays: Arrays, key: str, names: tuple[str, ...] | None, file: str
) -> tuple[AnyView, list[Notice]]:
    """The view, with the array `key` as its labels. Numbers count outputs that no frame names."""
    given, count = arrays[key], len(view.classes)
    if view.multilabel and given.ndim == 2 and given.dtype.kind in NUMERIC:
        known = np.nan_to_num(given.astype(float), nan=UNLABELLED)
        if given.shape != (len(view), count) or not np.isin(known, (UNLABELLED, 0, 1)).all():
            raise BadInput(f"{file}: {key!r} must be {len(view):,} × {count} of 0 and 1")
        return view.replace(labels=known.astype(np.int64)), []
    labels = as_labels(given, len(view), f"{file}: {key!r}")
    if given.ndim == 2 and given.shape[1] > 1 and labels.dtype.kind != "i":
        raise BadInput(f"{file}: the rows of {key!r} are not one-hot, one class an object")
    found = LabelledObjects.of(labels)
    if labels.dtype.kind != "i" or view.multilabel:
        return with_labels(view, found, names)
    held, places = set(found.classes), {name: at for at, name in enumerate(view.classes)}
    can_count = labels.min() >= UNLABELLED and labels.max() < count
    are_names = held - {str(UNLABELLED)} <= set(places)
    are_outputs = view.has_scores and "classes_are_titles" not in arrays
    # One-hot rows and the files that we write always count, whatever the classes are called.
    always_count = "format" in arrays or given.size > len(view)
    must_count = always_count or (are_outputs and str(UNLABELLED) not in places)
    if are_names and not (can_count and must_count):
        outputs = [places.get(name, UNLABELLED) for name in found.classes]
        return view.replace(labels=found.through(outputs)), []
    if can_count:
        doubt = len(held) == count and {"-1", "1"} <= held and "format" not in arrays
        classes = sorted(map(int, held))
        message = f"The label -1 is read as no label. If it is a class, give classes={classes}."
        return view.replace(labels=labels), [Notice(code="labels", message=message)] * doubt
    if not names and len(held) == count:
        return with_labels(view, found)
    raise BadInput(
        f"{file}: {key!r} run from {labels.min()} to {labels.max()}, but must count the "
        f"{count} classes from 0 (-1 marks no label)"
    )


def _doubt_square_weights(view: BaseView) -> list[Notice]:
    """With as many classes as neurons, only the labels can show that weights are transposed."""
    if view.weights is None or len(view.weights) != view.neurons:
        return []
    as_given = view.accuracy
    turned = view.replace(weights=view.weights.T).accuracy
    if as_given is None or turned is None or turned < as_given + 0.25:
        return []
    message = (
        f"'weights' may be neurons × classes: accuracy is {as_given:.0%} as given, and "
        f"{turned:.0%} if they are transposed. They are analysed as given."
    )
    return [Notice(code="transposed", message=message)]
