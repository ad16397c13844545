"""Each object's nearest class on a one-bit scale, by counting the bits of packed words."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from conceptviews_shared.views.nearest import Nearest
from conceptviews_shared.views.view import row_blocks

_GROUP = 8


def nearest_hamming(objects: NDArray, classes: NDArray) -> Nearest:
    """The class that differs in the fewest places, for 0/1 objects (n × d) and classes (c × d)."""
    nearest = Nearest(np.empty(len(objects), np.int64), np.empty(len(objects), np.bool_))
    class_words = np.ascontiguousarray(_packed(classes).T)

    def scan(block: slice) -> None:
        _scan(_packed(objects[block]), class_words, nearest.classes[block], nearest.tied[block])

    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as threads:
        list(threads.map(scan, row_blocks(len(objects), max(classes.shape))))
    return nearest


def _packed(bits: NDArray) -> NDArray[np.uint64]:
    packed = np.packbits(np.ascontiguousarray(bits), axis=1)
    return np.pad(packed, [(0, 0), (0, -packed.shape[1] % (8 * _GROUP))]).view(np.uint64)


@intrinsic
def _popcount(_: Any, word: Any) -> Any:
    return numba.int64(word), lambda _context, builder, _types, values: builder.ctpop(values[0])


@numba.njit(inline="always")
def _add(a: int, b: int, c: int) -> tuple[int, int]:
    return a ^ b ^ c, (a & b) | ((a ^ b) & c)


@numba.njit(nogil=True, cache=True)
def _scan(objects: NDArray, classes: NDArray, nearest: NDArray, tied: NDArray) -> None:
    """Objects are n × words and classes words × c, so that the inner loop vectorises over classes.

    Counting is the dear part. Bitwise adders (Harley and Seal) first fold eight words of
    differences into four: two of ones, one of twos and one of fours.
    """
    distances = np.empty(classes.shape[1], np.int64)
    for row in range(len(objects)):
        distances[:] = 0
        for at in range(0, objects.shape[1], _GROUP):
            o0, o1, o2, o3, o4, o5, o6, o7 = objects[row, at : at + _GROUP]
            w = classes[at : at + _GROUP]
            for c in range(len(distances)):
                ones, first = _add(o0 ^ w[0, c], o1 ^ w[1, c], o2 ^ w[2, c])
                ones, second = _add(o3 ^ w[3, c], o4 ^ w[4, c], ones)
                ones, third = _add(o5 ^ w[5, c], o6 ^ w[6, c], ones)
                twos, fours = _add(first, second, third)
                distances[c] += _popcount(ones) + _popcount(o7 ^ w[7, c])
                distances[c] += 2 * _popcount(twos) + 4 * _popcount(fours)
        best, count = 0, 0
        for c in range(len(distances)):
            if distances[c] <= distances[best]:
                best, count = (c, 1) if distances[c] < distances[best] else (best, count + 1)
        nearest[row], tied[row] = best, count > 1
