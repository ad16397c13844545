"""Ward's clustering by the nearest-neighbour chain (Müllner 2011), in the form of SciPy's linkage.

SciPy keeps one triangle of the distances, so half of each row that it scans lies scattered over
memory. Whole rows, of squared distances in single precision, are several times as quick.
"""

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.kernels.words import inlined, kernel

_FAR = np.float32(1e30)


def ward_linkage(squares: NDArray[np.float32]) -> NDArray[np.float64]:
    """From the squared distances between all points, which it overwrites."""
    merges = _merges(squares)
    merges = merges[np.argsort(merges[:, 2], kind="stable")]
    # A merge names two rows, and SciPy wants the clusters that those held at the time.
    held = np.arange(len(squares))
    for number, merge in enumerate(merges, len(squares)):
        gone, kept = int(merge[0]), int(merge[1])
        merge[:2] = sorted([held[gone], held[kept]])
        held[kept] = number
    return merges


@kernel
def _merges(squares: NDArray) -> NDArray[np.float64]:
    """The two rows, their distance and the new size. The later row takes the new cluster."""
    count = len(squares)
    merges, sizes = np.empty((count - 1, 4)), np.ones(count, np.float32)
    chain, length = np.empty(count, np.int64), 0
    for row in range(count):
        squares[row, row] = _FAR
    for merge in merges:
        if not length:
            chain[0], length = np.argmax(sizes > 0), 1
        while True:
            last = squares[chain[length - 1]]
            nearest = _nearest(last, sizes)
            if length > 1 and last[chain[length - 2]] <= last[nearest]:
                break
            chain[length], length = nearest, length + 1
        length -= 2
        gone, kept = min(chain[length], chain[length + 1]), max(chain[length], chain[length + 1])
        a, b, apart = sizes[gone], sizes[kept], squares[gone, kept]
        theirs, ours = squares[gone], squares[kept]
        for other in range(count):
            c = sizes[other]
            joined = ((a + c) * theirs[other] + (b + c) * ours[other] - c * apart) / (a + b + c)
            # Rounding must not bring a cluster nearer than both its parts, or the chain may loop.
            ours[other] = max(joined, min(theirs[other], ours[other]))
        sizes[gone], sizes[kept], ours[kept] = 0, a + b, _FAR
        for other in range(count):
            if sizes[other]:
                squares[other, kept] = ours[other]
        merge[0], merge[1], merge[2], merge[3] = gone, kept, np.sqrt(apart), a + b
    return merges


@inlined
def _nearest(row: NDArray, sizes: NDArray) -> int:
    """Floats that are not negative sort as their bits do, and a minimum of integers vectorises."""
    bits, highest = row.view(np.int32), np.int32(2**31 - 1)
    least = highest
    for other in range(len(row)):
        least = min(least, bits[other] if sizes[other] else highest)
    nearest = 0
    while bits[nearest] != least or not sizes[nearest]:
        nearest += 1
    return nearest
