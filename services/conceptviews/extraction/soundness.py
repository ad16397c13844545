"""What every view must pass, whether we extracted it or a user brought it."""

from collections.abc import Sequence

import numpy as np

from conceptviews.extraction.collapse import MIN_OBJECTS
from conceptviews.extraction.notices import listing
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Notice
from conceptviews_shared.views.view import View, neuron_name, row_blocks

# Distances square the values, and sum them in float32.
MAX_MAGNITUDE = 1e15


def two_classes(weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A single output z becomes the classes -z/2 and z/2, whose softmax is its sigmoid."""
    if len(weights) > 1:
        return weights, bias
    return np.concatenate([-weights, weights]) / 2, np.concatenate([-bias, bias]) / 2


def check_values(view: View, file: str) -> list[Notice]:
    """Refuse NaN and infinity, and name the neurons and rows that say nothing."""
    _refuse_unusable(view.weights, f"{file}: the weights of class", view.classes)
    _refuse_unusable(view.bias[:, None], f"{file}: the bias of class", view.classes)
    first = view.activations[0]
    varies = np.zeros(view.neurons, bool)
    zero_objects: list[int] = []
    for rows in row_blocks(*view.activations.shape):
        block = view.activations[rows]
        names = view.objects[rows] if view.objects else range(rows.start, rows.stop)
        _refuse_unusable(block, f"{file}: the activations of object", names)
        varies |= (block != first).any(axis=0)
        zero_objects += (rows.start + np.flatnonzero(~block.any(axis=1))).tolist()
    dead = np.flatnonzero(~varies).tolist() if len(view.activations) >= MIN_OBJECTS else []
    findings = [
        ("dead_neurons", "Neurons with one value for every object", map(neuron_name, dead)),
        (
            "zero_rows",
            "Objects whose activations are all zero",
            (view.objects[row] if view.objects else row for row in zero_objects),
        ),
        (
            "zero_rows",
            "Classes whose weights are all zero",
            (view.classes[row] for row in np.flatnonzero(~view.weights.any(axis=1))),
        ),
    ]
    return [notice for finding in findings for notice in listing(*finding)]


def _refuse_unusable(rows: np.ndarray, what: str, names: Sequence[object]) -> None:
    if (unusable := ~(np.abs(rows) <= MAX_MAGNITUDE)).any():
        row, column = np.argwhere(unusable)[0]
        value = rows[row, column]
        shown = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:.0e}"
        where = f" at {neuron_name(column)}" if rows.shape[1] > 1 else ""
        raise BadInput(
            f"{what} {names[row]} hold {shown}{where}; a view needs finite values "
            f"of at most {MAX_MAGNITUDE:.0e}"
        )
