"""From arrays as users of any framework have them to a view whose shapes fit."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.npz import NUMERIC, as_texts
from conceptviews_shared.records import Notice, some_of
from conceptviews_shared.views.labels import LabelledObjects, OutputNames, as_labels, match_labels
from conceptviews_shared.views.metadata import metadata_columns
from conceptviews_shared.views.scores import check_threshold, score_fields
from conceptviews_shared.views.soundness import check_values, two_classes
from conceptviews_shared.views.view import UNLABELLED, View

Arrays = Mapping[str, np.ndarray]


def as_array(name: str, value: Any) -> np.ndarray:
    """From a list, a column of pandas, or a tensor on any device."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    try:
        array = np.asarray(value)
        # pandas hands out text as Python objects, which a file could hold only as a pickle.
        array = np.asarray(array.tolist()) if array.dtype == object else array
    except (ValueError, TypeError, RuntimeError) as error:
        raise BadInput(f"{name}: this is not an array ({error})") from error
    if array.dtype == object:
        raise BadInput(f"{name}: this is not an array of numbers or of text")
    return array


def view_of_values(given: dict[str, Any], name: str) -> tuple[View, list[Notice]]:
    """From the arguments of `View`."""
    metadata, groups = given.pop("metadata"), given.pop("groups")
    columns = getattr(given["activations"], "columns", [0])
    if given["features"] is None and all(isinstance(column, str) for column in columns):
        given["features"] = columns
    given |= {key: _listed(key, given[key]) for key in ("classes", "objects", "features")}
    arrays = {key: as_array(key, value) for key, value in given.items() if value is not None}
    view, notices = build_view(arrays, name, name)
    if "features" in arrays:
        view = with_features(view, arrays["features"], name)
    if metadata is not None:
        view = with_metadata(view, metadata, name)
    check_values(view, name)
    return view.with_groups(groups), notices


def _listed(key: str, names: Any) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, Mapping | Set) or not isinstance(names, Iterable):
        raise BadInput(f"{key}: give a list of names in their order, not a {type(names).__name__}")
    listed = names.tolist() if hasattr(names, "tolist") else names
    return as_texts(np.fromiter(listed, object))


def build_view(arrays: Arrays, name: str, source: str) -> tuple[View, list[Notice]]:
    """All but the features' names and the metadata. `source` is for errors."""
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
    threshold = _threshold(arrays, source)
    deciding: dict[str, Any]
    notices: list[Notice] = []
    if "weights" in arrays:
        weights = _numbers(arrays, "weights", source).astype(np.float32, copy=False)
        weights, notices = _weights(weights, activations, source)
        bias = _numbers(arrays, "bias", source) if "bias" in arrays else np.zeros(len(weights))
        if bias.size != len(weights):
            raise BadInput(
                f"{source}: 'bias' has shape {bias.shape}, but there are {len(weights)} classes"
            )
        weights, bias = two_classes(weights, bias.ravel().astype(np.float32))
        check_threshold(threshold, count := len(weights), source)
        deciding = {"weights": weights, "bias": bias, "threshold": threshold}
    elif (kind := answers[0]) != "predictions":
        scores = _scores(arrays, kind, len(activations), source)
        deciding = score_fields(scores, kind, threshold, source)
        count = deciding["stored_logits"].shape[1]
    elif threshold is not None:
        raise BadInput(f"{source}: a threshold needs scores, and there are only predictions")
    else:
        arrays = {"classes": _classes_among(arrays, len(activations), source), **arrays}
        deciding, count = {}, arrays["classes"].size
    classes = _names(arrays, "classes", count, source)
    objects = _names(arrays, "objects", len(activations), source)
    named = classes or tuple(map(str, range(count)))
    view = View.unchecked(activations, name=name, classes=named, objects=objects, **deciding)
    if "predictions" in arrays:
        answered = _labelled(view, arrays, classes, source, "predictions")[0]
        if answered.labels is None or (answered.labels == UNLABELLED).any():
            raise BadInput(f"{source}: some 'predictions' are none of {some_of(answered.classes)}")
        view = answered.replace(stored_predictions=answered.labels, labels=None)
    if "labels" not in arrays:
        return view, notices
    view, matching = _labelled(view, arrays, classes, source, "labels")
    return view, notices + matching + _doubt_square_weights(view)


def _threshold(arrays: Arrays, source: str) -> float | None:
    if "threshold" not in arrays:
        return None
    if (given := _numbers(arrays, "threshold", source)).size != 1 or not np.isfinite(given).all():
        raise BadInput(f"{source}: 'threshold' must be one number")
    return float(given.item())


def _classes_among(arrays: Arrays, rows: int, source: str) -> np.ndarray:
    """The classes of a view without scores: all that its labels and predictions hold."""
    given = [
        as_labels(arrays[key], rows, f"{source}: {key!r}")
        for key in ("predictions", "labels")
        if key in arrays
    ]
    if all(each.dtype.kind == "i" for each in given):
        return np.union1d(given[0], given[-1][given[-1] != UNLABELLED])
    return np.unique(np.concatenate([each.astype(str) for each in given]))


def matrix_shape(shape: tuple[int, ...], source: str) -> tuple[int, ...]:
    if len(shape) < 2 or 0 in shape or any(size != 1 for size in shape[2:]):
        raise BadInput(f"{source}: 'activations' must be objects × neurons, not {shape}")
    return shape[:2]


def with_features(view: View, names: np.ndarray, source: str) -> View:
    if names.dtype.kind not in "US":
        raise BadInput(f"{source}: 'features' holds {names.dtype}, not the names of the features")
    features = _names({"features": names}, "features", view.neurons, source) or ()
    if repeated := [name for name, count in Counter(features).items() if count > 1]:
        raise BadInput(f"{source}: 'features' names several {some_of(repeated)}")
    return view.replace(features=features)


def with_metadata(view: View, metadata: Any, source: str) -> View:
    return view.replace(columns=metadata_columns(metadata, len(view), source))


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


def _labelled(
    view: View, arrays: Arrays, names: tuple[str, ...] | None, file: str, key: str
) -> tuple[View, list[Notice]]:
    """Numbers are rows of the weights wherever they can be. All else goes by name."""
    labels = as_labels(arrays[key], len(view), f"{file}: {key!r}")
    if labels.dtype.kind == "i":
        held = set(np.unique(labels).astype(str).tolist())
        if "format" not in arrays and held <= {*view.classes, *([] if view.has_scores else ["-1"])}:
            distinct, places = np.unique(labels, return_inverse=True)
            known = {name: at for at, name in enumerate(view.classes)}
            numbers = np.array([known.get(str(each), UNLABELLED) for each in distinct])
            if not view.has_scores or not 0 <= labels.min() <= labels.max() < len(view.classes):
                return view.replace(labels=numbers[places]), []
        if labels.min() >= UNLABELLED and labels.max() < len(view.classes):
            return view.replace(labels=labels), []
        raise BadInput(
            f"{file}: {key!r} run from {labels.min()} to {labels.max()}, but must count the "
            f"{len(view.classes)} classes from 0 (-1 marks no label)"
        )
    return with_labels(view, LabelledObjects.of(labels), names)


def with_labels(
    view: View, labelled: LabelledObjects, names: tuple[str, ...] | None = None
) -> tuple[View, list[Notice]]:
    """The classes go by `names`, or else by the view's own unless those merely number them."""
    if view.classes != tuple(map(str, range(len(view.classes)))):
        names = view.classes
    matched = match_labels(labelled, OutputNames(names=list(names)) if names else None, view)
    notices = matched.notices
    if matched.how.method not in ("name", "none"):
        notices = [Notice(code="labels", message=matched.how.explanation)]
    return view.replace(labels=matched.labels, classes=matched.classes), notices


def _doubt_square_weights(view: View) -> list[Notice]:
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
