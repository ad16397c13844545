"""How well a view stands in for its model, as scaling finds it and training reports it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.records import Notice, Record
from conceptviews_shared.views.mapped import row_blocks

BINS = 60


class Histogram(Record):
    """Bins of equal width from `low` to `high`."""

    low: float
    high: float
    counts: list[int]


class Values(Record):
    """The cells of one matrix (Table 6 of the paper)."""

    mean: float
    deviation: float
    histogram: Histogram


class Surrogate(Record):
    fidelity: float
    """The share of objects on which it gives the model's prediction."""
    accuracy: float | None
    """None without labels."""
    ties: float
    """The share of objects with several best classes, of which the lowest index is taken."""


class Surrogates(Record):
    """A row of the paper's Table 4."""

    euclidean: Surrogate
    cosine: Surrogate
    tree: Surrogate


class SymbolicAssessment(Record):
    scale: str
    fidelity: float
    """By the scale's own match: `euclidean` (Hamming) on one bit, `cosine` on the graded scale."""
    surrogates: Surrogates
    objects: int
    """How many objects these figures count."""
    held_out: bool
    """Whether the objects that chose the scale's parameters are left out."""
    class_separation: float
    inseparable: list[list[str]]
    """Groups of classes that share all their symbols, the largest first."""


class Assessment(Record):
    """How well one model's views stand in for it."""

    objects: int
    neurons: int
    classes: int
    accuracy: float | None
    many_valued: Surrogates
    symbolic: SymbolicAssessment
    dichotomic: SymbolicAssessment
    """The same on the paper's scale. It equals `symbolic` where that scale was chosen."""
    object_split: float
    """The share of cells above the dichotomic threshold."""
    class_split: float
    activations: Values
    weights: Values
    bias: Values
    notices: list[Notice]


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
