"""Euclidean distances within a view, and the nearest neighbours that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison import scans
from conceptviews_shared.views.view import row_blocks

# Few enough for their distances to stay in the processor's cache.
_ROWS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Space:
    """The distances between n points, divided by their largest unless all are 0."""

    distances: NDArray[np.float32]
    axes: NDArray[np.float64] | None = None
    """Those of its sketch, if they are known."""

    def __post_init__(self) -> None:
        self.distances.flags.writeable = False  # As a mapped file is, so that kernels compile once.

    def __len__(self) -> int:
        return len(self.distances)

    @cached_property
    def _moments(self) -> NDArray[np.float64]:
        return scans.row_moments(self.distances)

    @property
    def row_means(self) -> NDArray[np.float64]:
        return self._moments[0]

    @property
    def mean_square(self) -> float:
        return float(self._moments[1].mean())

    def mean_product(self, other: "Space", partners: NDArray[np.int64]) -> float:
        """The mean over i and j of self[i, j] · other[partners[i], partners[j]]."""
        return scans.mean_product(self.distances, other.distances, partners.astype(np.uint32))

    def head(self, count: int) -> "Space":
        """The space of the first `count` points."""
        if count >= len(self):
            return self
        corner = self.distances[:count, :count]
        return Space(corner / (corner.max() or 1))

    def neighbours(self, among: NDArray[np.int64], count: int) -> NDArray[np.int64]:
        """For each point of `among`, the places in `among` of the `count` nearest others."""
        return scans.nearest_others(self.distances, among.astype(np.uint32), count)


def space_of(points: NDArray) -> Space:
    """Computed in double precision, so that the order of the neurons leaves no trace."""
    centred = _centred(points)
    squares, distances = np.vecdot(centred, centred), np.empty((len(points),) * 2, np.float32)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        products = centred[start:] @ centred[start : start + _ROWS_AT_ONCE].T
        scans.fill_distances(products, squares, distances, start)
    distances /= distances.max() or 1
    return Space(distances)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Points × count, nearest first."""

    indices: NDArray[np.int64]
    distances: NDArray[np.float64]


def nearest_neighbours(points: NDArray, count: int) -> Neighbours:
    """Each point's nearest others, with no matrix of all the distances."""
    centred, shape = _centred(points), (len(points), min(count, len(points) - 1))
    nearest = Neighbours(np.empty(shape, np.int64), np.empty(shape))
    for block in row_blocks(len(points), len(points)):
        rows = _distances(centred[block], centred)
        nearest.indices[block] = _nearest_others(rows, block, shape[1])
        nearest.distances[block] = np.take_along_axis(rows, nearest.indices[block], axis=1)
    return nearest


def _centred(points: NDArray) -> NDArray[np.float64]:
    return points - points.mean(axis=0, dtype=np.float64)


def _distances(rows: NDArray[np.float64], columns: NDArray[np.float64]) -> NDArray[np.float64]:
    squares = (-2 * rows) @ columns.T
    squares += np.vecdot(rows, rows)[:, None]
    squares += np.vecdot(columns, columns)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _nearest_others(rows: NDArray, block: slice, count: int) -> NDArray[np.int64]:
    np.fill_diagonal(rows[:, block], np.inf)
    nearest = np.sort(np.argpartition(rows, count, axis=1)[:, :count], axis=1)
    order = np.take_along_axis(rows, nearest, axis=1).argsort(axis=1, kind="stable")
    return np.take_along_axis(nearest, order, axis=1)
