"""Each object's nearest class on a one-bit scale, by counting the bits of packed words."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.kernels.words import inlined, kernel, popcount
from conceptviews_shared.views.nearest import Nearest
from conceptviews_shared.views.view import row_blocks

_GROUP = 8


def nearest_hamming(objects: NDArray, classes: NDArray) -> Nearest:
    """The class that differs in the fewest places, for 0/1 objects (n × d) and classes (c × d)."""
    nearest = Nearest(np.empty(len(objects), np.int64), np.empty(len(objects), np.bool_))
    class_words = np.ascontiguousarray(_paired_words(classes).T)

    def scan(block: slice) -> None:
        words = _paired_words(objects[block])
        _scan(words, class_words, nearest.classes[block], nearest.tied[block])

    with ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS) as threads:
        list(threads.map(scan, row_blocks(len(objects), max(classes.shape))))
    return nearest


def _paired_words(bits: NDArray) -> NDArray[np.int64]:
    """Whole groups of words, with each two words x and y kept as the pair (x, x ^ y)."""
    packed = np.packbits(np.ascontiguousarray(bits), axis=1)
    words = np.pad(packed, [(0, 0), (0, -packed.shape[1] % (8 * _GROUP))]).view(np.int64)
    words[:, 1::2] ^= words[:, ::2]
    return words


@kernel
def _scan(objects: NDArray, classes: NDArray, nearest: NDArray, tied: NDArray) -> None:
    """Objects are n × words and classes words × c, so that the inner loop vectorises over classes.

    A popcount costs as much as eight bitwise operations. So adders gather the differences into
    words of ones, twos and fours (Harley and Seal), and only one word in eight is counted.
    """
    count = classes.shape[1]
    tallies = np.empty((4, count), np.int64)
    ones, twos, fours, eights = tallies[0], tallies[1], tallies[2], tallies[3]
    for row in range(len(objects)):
        tallies[:] = 0
        for at in range(0, objects.shape[1], _GROUP):
            o0, o1, o2, o3, o4, o5, o6, o7 = objects[row, at : at + _GROUP]
            w = classes[at : at + _GROUP]
            for c in range(count):
                one, x, xy = _add(ones[c], o0 ^ w[0, c], o1 ^ w[1, c], o2 ^ w[2, c], o3 ^ w[3, c])
                ones[c], u, uv = _add(one, o4 ^ w[4, c], o5 ^ w[5, c], o6 ^ w[6, c], o7 ^ w[7, c])
                twos[c], x, xy = _add(twos[c], x, xy, u, uv)
                fours[c], eight, _ = _add(fours[c], x, xy, 0, 0)
                eights[c] += popcount(eight)
        # The lowest and the highest class at the least distance, as minima that vectorise.
        lowest = highest = 2**62
        for c in range(count):
            small = popcount(ones[c]) + 2 * popcount(twos[c]) + 4 * popcount(fours[c])
            key = (small + 8 * eights[c]) << 32
            lowest, highest = min(lowest, key + c), min(highest, key - c)
        nearest[row] = lowest % 2**32
        tied[row] = lowest - highest > 2 * nearest[row]


@inlined
def _add(z: int, x: int, xy: int, u: int, uv: int) -> tuple[int, int, int]:
    """Bit by bit, z + x + y + u + v: the sum, and the two carries as a pair.

    On pairs, two full adders take 8 operations and not 10 (the MDFA block of Demenkov and others).
    """
    partial, mixed = z ^ xy, xy | (x ^ z)
    return partial ^ uv, mixed ^ partial, mixed ^ ((u ^ partial) & ~uv)
