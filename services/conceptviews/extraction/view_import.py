"""View files as users of any framework write them."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from conceptviews.extraction.labels import LabelledObjects, match_labels
from conceptviews.extraction.npz import Npz, read_labels
from conceptviews.extraction.soundness import two_classes
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Notice
from conceptviews_shared.messages.extraction import ClassNames
from conceptviews_shared.views.view import BLOCK_CELLS, UNLABELLED, View
from conceptviews_shared.views.view_file import FORMAT


def stored_name(file: Npz) -> str | None:
    _check_format(file)
    name = " ".join(file.texts("name")) if "name" in file else ""
    return name.strip()[:200] or None


def read_view(file: Npz, name: str, scratch: Path) -> tuple[View, list[Notice]]:
    """The view, with its activations mapped from a file in `scratch`."""
    _check_format(file)
    shape = file.require("activations").shape
    if len(shape) < 2 or 0 in shape or any(size != 1 for size in shape[2:]):
        raise BadInput(f"{file.name}: 'activations' must be objects × neurons, not {shape}")
    objects, neurons = shape[:2]
    weights, notices = _weights(file, neurons)
    bias = _bias(file, len(weights))
    weights, bias = two_classes(weights, bias)
    activations = np.memmap(scratch / "activations", np.float32, "w+", shape=(objects, neurons))
    rows = max(1, BLOCK_CELLS // neurons)
    for index, block in enumerate(file.blocks("activations", rows)):
        activations[index * rows : (index + 1) * rows] = block.reshape(-1, neurons)
    names = _names(file, "classes", len(weights))
    numbers = tuple(map(str, range(len(weights))))
    view = View(
        name, activations, weights, bias, names or numbers, objects=_names(file, "objects", objects)
    )
    if "labels" not in file:
        return view, notices
    view, matching = _labelled(view, read_labels(file, "labels", objects), names, file.name)
    return view, notices + matching + _doubt_square_weights(view)


def _check_format(file: Npz) -> None:
    if "format" in file and (version := file.texts("format")) != [str(FORMAT)]:
        raise BadInput(
            f"{file.name}: it has format {' '.join(version)[:20]}, and this conceptviews reads "
            f"format {FORMAT}: upgrade to read a newer one"
        )


def _weights(file: Npz, neurons: int) -> tuple[np.ndarray, list[Notice]]:
    shape = file.require("weights").shape
    weights = np.atleast_2d(file.read("weights").squeeze()).astype(np.float32)
    if len(shape) == 2:
        weights = weights.reshape(shape)
    if weights.ndim != 2 or neurons not in weights.shape or not weights.size:
        raise BadInput(
            f"{file.name}: 'weights' has shape {shape}, but must be classes × {neurons}, "
            f"since 'activations' has {neurons} columns (neurons)"
        )
    if weights.shape[1] == neurons:
        return weights, []
    message = f"'weights' was neurons × classes, {shape}, and has been transposed."
    return np.ascontiguousarray(weights.T), [Notice(code="transposed", message=message)]


def _bias(file: Npz, classes: int) -> np.ndarray:
    if "bias" not in file:
        return np.zeros(classes, np.float32)
    shape = file.require("bias").shape
    if np.prod(shape) != classes:
        raise BadInput(f"{file.name}: 'bias' has shape {shape}, but there are {classes} classes")
    return file.read("bias").astype(np.float32).ravel()


def _names(file: Npz, key: str, count: int) -> tuple[str, ...] | None:
    if key not in file:
        return None
    if len(names := file.texts(key)) != count:
        raise BadInput(f"{file.name}: {key!r} has {len(names):,} names for {count:,} {key}")
    return tuple(names)


def _labelled(
    view: View, labels: np.ndarray, names: tuple[str, ...] | None, file: str
) -> tuple[View, list[Notice]]:
    """Numbers are rows of the weights wherever they can be. All else goes by name."""
    if labels.dtype.kind == "i":
        if labels.min() >= UNLABELLED and labels.max() < len(view.classes):
            return replace(view, labels=labels), []
        if not set(labels.astype(str)) <= set(view.classes):
            raise BadInput(
                f"{file}: 'labels' run from {labels.min()} to {labels.max()}, but must count the "
                f"{len(view.classes)} classes from 0 (-1 marks no label)"
            )
    known = ClassNames(names=list(names)) if names else None
    matched = match_labels(LabelledObjects.of(labels), known, view)
    notices = matched.notices
    if matched.how.method not in ("name", "none"):
        notices = [Notice(code="labels", message=matched.how.explanation)]
    return replace(view, labels=matched.labels, classes=matched.classes), notices


def _doubt_square_weights(view: View) -> list[Notice]:
    """With as many classes as neurons, only the labels can show that weights are transposed."""
    if len(view.weights) != view.neurons:
        return []
    as_given = view.accuracy_of(view.predictions)
    turned = view.accuracy_of(replace(view, weights=view.weights.T).predictions)
    if as_given is None or turned is None or turned < as_given + 0.25:
        return []
    message = (
        f"'weights' may be neurons × classes: accuracy is {as_given:.0%} as given, and "
        f"{turned:.0%} if they are transposed. They are analysed as given."
    )
    return [Notice(code="transposed", message=message)]
