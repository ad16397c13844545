"""Euclidean distances within a view, and the nearest neighbours that they give.

The kernels pass over a matrix of distances once, where NumPy would pass several times and copy it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.kernels.compiling import compiler
from conceptviews_shared.views.view import row_blocks

# Few enough for their distances to stay in the processor's cache.
_ROWS_AT_ONCE = 256

# Sums may be taken in any order, which lets them vectorise.
_kernel = compiler(fastmath={"reassoc", "contract"}, error_model="numpy")
_TILE = 16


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
        return _row_moments(self.distances)

    @property
    def row_means(self) -> NDArray[np.float64]:
        return self._moments[0]

    @property
    def mean_square(self) -> float:
        return float(self._moments[1].mean())

    def mean_product(self, other: "Space", partners: NDArray[np.int64]) -> float:
        """The mean over i and j of self[i, j] · other[partners[i], partners[j]]."""
        return _mean_product(self.distances, other.distances, partners.astype(np.uint32))

    def head(self, count: int) -> "Space":
        """The space of the first `count` points."""
        if count >= len(self):
            return self
        corner = self.distances[:count, :count]
        return Space(corner / (corner.max() or 1))

    def neighbours(self, among: NDArray[np.int64], count: int) -> NDArray[np.int64]:
        """For each point of `among`, the places in `among` of the `count` nearest others."""
        return _nearest_among(self.distances, among.astype(np.uint32), count)


def space_of(points: NDArray) -> Space:
    """The points' distances, in double precision so that the order of neurons has no effect."""
    centred = _centred(points)
    squares, distances = np.vecdot(centred, centred), np.empty((len(points),) * 2, np.float32)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        products = centred[start:] @ centred[start : start + _ROWS_AT_ONCE].T
        _fill_distances(products, squares, distances, start)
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


@_kernel
def _fill_distances(products: NDArray, squares: NDArray, distances: NDArray, start: int) -> None:
    """Fill a band of `distances` from `start` on, and its mirror image, from inner products."""
    rows, columns = products.shape
    theirs = squares[start:]
    for tile in range(0, rows, _TILE):
        stop = min(tile + _TILE, rows)
        for row in range(tile, stop):
            found, given = distances[start + row, start:], products[row]
            for column in range(columns):
                square = theirs[row] + theirs[column] - 2 * given[column]
                found[column] = np.sqrt(max(square, 0.0))
            if row < columns:
                found[row] = 0
        for column in range(columns):
            mirrored = distances[start + column, start:]
            for row in range(max(tile, column + 1), stop):
                mirrored[row] = distances[start + row, start + column]


@_kernel
def _row_moments(distances: NDArray) -> NDArray[np.float64]:
    """Each row's mean, and under it each row's mean square."""
    sums = np.empty((2, len(distances)))
    for at, row in enumerate(distances):
        plain = squared = 0.0
        for column in range(len(row)):
            value = np.float64(row[column])
            plain, squared = plain + value, squared + value * value
        sums[0, at], sums[1, at] = plain, squared
    return sums / len(distances)


@_kernel
def _mean_product(first: NDArray, second: NDArray, partners: NDArray) -> float:
    """See `Space.mean_product`. Both matrices are symmetric, so one triangle is enough."""
    total = 0.0
    for row in range(len(first)):
        ours, theirs, part = first[row], second[partners[row]], 0.0
        for column in range(row):
            part += np.float64(ours[column]) * theirs[partners[column]]
        total += part
    return 2 * total / len(first) ** 2


@_kernel
def _nearest_among(distances: NDArray, among: NDArray, count: int) -> NDArray[np.int64]:
    """Each point's nearest others. Of equally near points, the first are kept."""
    nearest, kept = np.empty((len(among), count), np.int64), np.empty(count, np.float32)
    for place in range(len(among)):
        row, found = distances[among[place]], nearest[place]
        kept[:] = np.inf
        for other in range(len(among)):
            distance = row[among[other]]
            if distance < kept[count - 1] and other != place:
                at = count - 1
                while at > 0 and kept[at - 1] > distance:
                    kept[at], found[at] = kept[at - 1], found[at - 1]
                    at -= 1
                kept[at], found[at] = distance, other
    return nearest
