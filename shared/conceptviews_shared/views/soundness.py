"""What every view must pass, whether we extracted it or a user brought it."""

from collections.abc import Sequence

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import Notice, notice_of
from conceptviews_shared.views.view import View, row_blocks

# Distances square the values, and sum them in float32.
MAX_MAGNITUDE = 1e15
# Fewer say nothing of a neuron, or of a model as a whole.
MIN_OBJECTS = 20


def two_classes(weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn a single output z into the classes -z/2 and z/2, whose softmax is its sigmoid."""
    if len(weights) > 1:
        return weights, bias
    return np.concatenate([-weights, weights]) / 2, np.concatenate([-bias, bias]) / 2


def check_values(view: View, file: str) -> list[Notice]:
    """Refuse NaN and infinity, and name the rows that say nothing."""
    zero_classes = []
    if view.weights is not None:
        _refuse_unusable(view.weights, f"{file}: the weights of class", view.classes, view.features)
        _refuse_unusable(view.head.bias[:, None], f"{file}: the bias of class", view.classes, ())
        zero_classes = [view.classes[row] for row in np.flatnonzero(~view.weights.any(axis=1))]
    zero_objects: list[int] = []
    for rows in row_blocks(*view.activations.shape):
        block = view.activations[rows]
        names = view.objects[rows] if view.objects else range(rows.start, rows.stop)
        _refuse_unusable(block, f"{file}: the activations of object", names, view.features)
        if view.stored_logits is not None:
            logits = view.stored_logits[rows]
            _refuse_unusable(logits, f"{file}: the logits of object", names, view.classes)
        if view.neurons:
            zero_objects += (rows.start + np.flatnonzero(~block.any(axis=1))).tolist()
    zero = map(view.object_name, zero_objects)
    return [
        *notice_of("zero_rows", "Objects whose activations are all zero", zero),
        *notice_of("zero_rows", "Classes whose weights are all zero", zero_classes),
    ]


def _refuse_unusable(
    rows: np.ndarray, what: str, names: Sequence[object], columns: Sequence[str]
) -> None:
    if (unusable := ~(np.abs(rows) <= MAX_MAGNITUDE)).any():
        row, column = np.argwhere(unusable)[0]
        value = rows[row, column]
        shown = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:.0e}"
        where = f" at {columns[column]}" if rows.shape[1] > 1 else ""
        raise BadInput(
            f"{what} {names[row]} hold {shown}{where}; a view needs finite values "
            f"of at most {MAX_MAGNITUDE:.0e}"
        )
