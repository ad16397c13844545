"""What the cells of a view look like (the paper's Table 6 and Figure 3)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.views.assessment import Histogram, Values
from conceptviews_shared.views.mapped import row_blocks

BINS = 60


def values_of(matrix: NDArray) -> Values:
    parts = (matrix[block] for block in row_blocks(*matrix.shape))
    sums, lows, highs = np.array([(p.sum(dtype=np.float64), p.min(), p.max()) for p in parts]).T
    mean = float(sums.sum() / matrix.size)
    squares = sum(np.square(block - mean).sum() for block in _blocks(matrix))
    return Values(
        mean=mean,
        deviation=np.sqrt(squares / matrix.size),
        histogram=histogram(matrix, float(lows.min()), float(highs.max())),
    )


def share_on(levels: NDArray[np.uint8]) -> NDArray[np.float64]:
    """For each neuron, the share of the rows in which its level is above 0."""
    counts = [np.count_nonzero(levels[block], axis=0) for block in row_blocks(*levels.shape)]
    return np.sum(counts, axis=0) / len(levels)


def histogram(matrix: NDArray, low: float, high: float) -> Histogram:
    if low == high:
        high += max(1, abs(low))
    counts = np.zeros(BINS, np.int64)
    for block in _blocks(matrix):
        counts += np.histogram(block, BINS, (low, high))[0]
    return Histogram(low=low, high=high, counts=counts.tolist())


def _blocks(matrix: NDArray) -> Iterator[NDArray[np.float64]]:
    return (matrix[block].astype(np.float64) for block in row_blocks(*matrix.shape))
