"""Euclidean distances within a view, and the nearest neighbours that they give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.views.view import row_blocks


@dataclass(frozen=True, eq=False)
class Space:
    """The distances between n points, divided by their largest unless all are 0."""

    distances: NDArray[np.float32]

    def __len__(self) -> int:
        return len(self.distances)

    @cached_property
    def row_means(self) -> NDArray[np.float64]:
        return self.distances.mean(axis=1, dtype=np.float64)

    @cached_property
    def mean_square(self) -> float:
        return self.mean_product(self, np.arange(len(self)))

    def mean_product(self, other: "Space", partners: NDArray[np.int64]) -> float:
        """The mean over i and j of self[i, j] · other[partners[i], partners[j]]."""
        total = 0.0
        for block in row_blocks(len(self), len(self)):
            theirs = other.distances[partners[block]].take(partners, axis=1)
            total += np.multiply(self.distances[block], theirs, dtype=np.float64).sum()
        return float(total / len(self) ** 2)

    def head(self, count: int) -> "Space":
        """The space of the first `count` points."""
        if count >= len(self):
            return self
        corner = self.distances[:count, :count]
        return Space(corner / (corner.max() or 1))

    def neighbours(self, among: NDArray[np.int64], count: int) -> NDArray[np.int64]:
        """For each point of `among`, the places in `among` of the `count` nearest others."""
        nearest = np.empty((len(among), count), np.int64)
        for block in row_blocks(len(among), len(self)):
            rows = self.distances[among[block]].take(among, axis=1)
            nearest[block] = _nearest_others(rows, block, count)
        return nearest


def space_of(points: NDArray) -> Space:
    """Computed in double precision, so that the order of the neurons leaves no trace."""
    centred = _centred(points)
    distances = np.empty((len(points), len(points)), np.float32)
    for block in row_blocks(len(points), len(points)):
        onward = _distances(centred[block], centred[block.start :])
        np.fill_diagonal(onward, 0)
        distances[block, block.start :] = onward
        distances[block.start :, block] = onward.T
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
