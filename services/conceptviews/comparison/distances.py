"""Euclidean distances within a view, and the measures that need nothing else.

The kernels pass over a matrix of distances once, where NumPy would pass several times and copy it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.kernels.compiling import compiler
from conceptviews_shared.threads import one_blas_thread

NEIGHBOURS = 10
RANK, _SPARE_AXES, _PASSES = 32, 16, 3
# Few enough for their distances to stay in the processor's cache.
_ROWS_AT_ONCE = 256

# Sums may be taken in any order, which lets them vectorise.
_kernel = compiler(fastmath={"reassoc", "contract"}, error_model="numpy")
_TILE = 16
# Of the largest distance. Equal points may be this far apart through rounding.
ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Space:
    """The distances between n points, divided by their largest unless all are 0."""

    distances: NDArray[np.float32]

    def __post_init__(self) -> None:
        self.distances.flags.writeable = False  # As a mapped file is, so that kernels compile once.

    def __len__(self) -> int:
        return len(self.distances)

    @cached_property
    def moments(self) -> NDArray[np.float64]:
        return _row_moments(self.distances)

    @property
    def row_means(self) -> NDArray[np.float64]:
        return self.moments[0]

    @property
    def mean_square(self) -> float:
        return float(self.moments[1].mean())

    @cached_property
    def axes(self) -> NDArray[np.float64]:
        """Points × rank, by subspace iteration on -J·D·J, with J the centring matrix.

        For Euclidean distances D that matrix has no negative eigenvalue (Schoenberg). The mean of
        the eigenvalues left out is taken from those kept. That removes a multiple of the identity,
        which is the same under every permutation, but in a gradient ties each point to its present
        partner. It needs three or more points.
        """

        def times(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
            product = self.distances @ (vectors - vectors.mean(axis=0)).astype(np.float32)
            return product.mean(axis=0, dtype=np.float64) - product

        n, rank = len(self), min(RANK, len(self) - 2)
        basis = np.random.default_rng(0).standard_normal((n, min(rank + _SPARE_AXES, n - 1)))
        # BLAS rounds differently on more threads, and the last bit can lead to another optimum.
        with one_blas_thread():
            for _ in range(_PASSES):
                basis = np.linalg.qr(times(basis)).Q
            values, vectors = np.linalg.eigh(basis.T @ times(basis))
            values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
            rest = (self.row_means.sum() - values.sum()) / (n - 1 - rank)
            return basis @ vectors * np.sqrt(np.maximum(values - rest, 0))

    def mean_product(self, other: "Space", partners: NDArray[np.int64]) -> float:
        """The mean over i and j of self[i, j] · other[partners[i], partners[j]]."""
        return _mean_product(self.distances, other.distances, partners.astype(np.uint32))

    def head(self, count: int) -> "Space":
        """The space of the first `count` points."""
        if count >= len(self):
            return self
        corner = self.distances[:count, :count]
        space = Space(corner / (largest := corner.max() or 1))
        if "axes" in vars(self) and count >= RANK + 2:  # They serve for a part of the points too.
            vars(space)["axes"] = (
                self.axes[:count] - self.axes[:count].mean(axis=0)
            ) / largest**0.5
        return space

    def repeated(self, size: int) -> "Space":
        """The space with copies of its points, up to `size` in all."""
        points = np.arange(size) % len(self)
        return self if size == len(self) else Space(self.distances[np.ix_(points, points)])

    @cached_property
    def nearest(self) -> NDArray[np.int64]:
        return _nearest_among(self.distances, np.arange(len(self), dtype=np.uint32))

    def neighbours(self, among: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each point of `among`, the places in `among` of the NEIGHBOURS nearest others."""
        if np.array_equal(among, np.arange(len(self))):
            return self.nearest
        return _nearest_among(self.distances, among.astype(np.uint32))

    def linear_cka(self, other: "Space", ours: NDArray, theirs: NDArray) -> float | None:
        """The cosine of the centred Gram matrices of some points. None if either are all equal.

        Kornblith and others, 2019. Such a matrix is -J·S·J / 2, with S the squared distances.
        """
        places = ours.astype(np.uint32), theirs.astype(np.uint32)
        means, products = _moments_of_squares(self.distances, other.distances, *places)
        if means.mean(axis=1).min() < ROUNDING**2:
            return None
        overall = means.mean(axis=1)
        centred = products - 2 * means @ means.T / len(ours) + np.outer(overall, overall)
        return round(float(centred[0, 1] / np.sqrt(centred[0, 0] * centred[1, 1])), 6)


def space_of(points: NDArray, precision: type = np.float64) -> Space:
    """The points' distances, by default so exact that the order of neurons has no effect."""
    centred = (points - points.mean(axis=0, dtype=np.float64)).astype(precision, copy=False)
    squares, distances = np.vecdot(centred, centred), np.empty((len(points),) * 2, np.float32)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        products = centred[start:] @ centred[start : start + _ROWS_AT_ONCE].T
        _fill_distances(products, squares, distances, start)
    distances /= distances.max() or 1
    return Space(distances)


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
def _moments_of_squares(first: NDArray, second: NDArray, ours: NDArray, theirs: NDArray) -> tuple:
    """For two spaces' squared distances, the means of their rows (2 × n) and products (2 × 2)."""
    n = len(ours)
    sums_a, sums_b, aa, ab, bb = np.zeros(n), np.zeros(n), 0.0, 0.0, 0.0
    for at in range(n):
        our_row, their_row, sum_a, sum_b = first[ours[at]], second[theirs[at]], 0.0, 0.0
        for other in range(at):
            a, b = np.float64(our_row[ours[other]]) ** 2, np.float64(their_row[theirs[other]]) ** 2
            sum_a, sum_b = sum_a + a, sum_b + b
            sums_a[other], sums_b[other] = sums_a[other] + a, sums_b[other] + b
            aa, ab, bb = aa + a * a, ab + a * b, bb + b * b
        sums_a[at], sums_b[at] = sum_a, sum_b
    return np.vstack((sums_a, sums_b)) / n, 2 * np.array([[aa, ab], [ab, bb]]) / n**2


@_kernel
def _nearest_among(distances: NDArray, among: NDArray) -> NDArray[np.int64]:
    """Each point's nearest others. Of equally near points, the first are kept."""
    count = min(NEIGHBOURS, len(among) - 1)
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
