"""What the cells of a view look like (the paper's Table 6 and Figure 3), and what is amiss."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.messages.base import Notice
from conceptviews_shared.messages.comparison import Histogram, Values
from conceptviews_shared.views.view import View, neuron_name, row_blocks

BINS = 60
_NAMED = 5


def values_of(matrix: NDArray) -> Values:
    mean = float(matrix.mean(dtype=np.float64))
    squares = sum(np.square(block - mean).sum() for block in _blocks(matrix))
    return Values(
        mean=mean,
        deviation=np.sqrt(squares / matrix.size),
        histogram=histogram(matrix, float(matrix.min()), float(matrix.max())),
    )


def histogram(matrix: NDArray, low: float, high: float) -> Histogram:
    if low == high:
        high += max(1, abs(low))
    counts = np.zeros(BINS, np.int64)
    for block in _blocks(matrix):
        counts += np.histogram(block, BINS, (low, high))[0]
    return Histogram(low=low, high=high, counts=counts.tolist())


def _blocks(matrix: NDArray) -> Iterator[NDArray[np.float64]]:
    return (matrix[block].astype(np.float64) for block in row_blocks(*matrix.shape))


def oddities(view: View) -> Iterator[Notice]:
    activations = view.activations
    dead = np.flatnonzero(activations.min(axis=0) == activations.max(axis=0))
    if len(dead) and len(activations) > 1:
        yield Notice(
            code="dead_neurons",
            message=f"Dead neurons, with one value on every object: {len(dead):,} of "
            f"{view.neurons:,} ({first_few([neuron_name(neuron) for neuron in dead])}).",
        )
    for rows, kind, names in [
        (activations, "Objects whose activations", view.objects),
        (view.weights, "Classes whose weights", view.classes),
    ]:
        if len(zero := np.flatnonzero(~rows.any(axis=1))):
            listed = first_few([names[row] if names else f"row {row}" for row in zero])
            yield Notice(
                code="zero_rows",
                message=f"{kind} are all 0, and whose cosines count as 0: {len(zero):,} of "
                f"{len(rows):,} ({listed}).",
            )


def first_few(names: Sequence[str], separator: str = ", ") -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return separator.join(names[:_NAMED]) + more
