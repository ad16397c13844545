"""Single passes over a matrix of distances, where NumPy would take several and copy it."""

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.kernels.compiling import compiler

# Sums may be taken in any order, which lets them vectorise.
_kernel = compiler(fastmath={"reassoc", "contract"}, error_model="numpy")
_TILE = 16


@_kernel
def fill_distances(products: NDArray, squares: NDArray, distances: NDArray, start: int) -> None:
    """From the inner products of the points from `start` on with the first few of them."""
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
def row_moments(distances: NDArray) -> NDArray[np.float64]:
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
def mean_product(first: NDArray, second: NDArray, partners: NDArray) -> float:
    """Both matrices are symmetric with a diagonal of 0, so one triangle is enough."""
    total = 0.0
    for row in range(len(first)):
        ours, theirs, part = first[row], second[partners[row]], 0.0
        for column in range(row):
            part += np.float64(ours[column]) * theirs[partners[column]]
        total += part
    return 2 * total / len(first) ** 2


@_kernel
def nearest_others(distances: NDArray, among: NDArray, count: int) -> NDArray[np.int64]:
    """By insertion into a short sorted list. Of equally near points, the first are kept."""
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
