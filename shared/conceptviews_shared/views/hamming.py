"""Each object's nearest class on a one-bit scale, by counting bits for 512 objects at a time.

The Hamming distance is |o| + |w| - 2·o·w, so the nearest class has the highest score
2·o·w - |w|. Objects are packed side by side, one row of bits a neuron. Then o·w is the population
count, in each lane, of the rows of the class's own neurons, and the other neurons cost nothing.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.kernels.words import kernel, lowest_bit, prefetch
from conceptviews_shared.settings import ThreadSettings
from conceptviews_shared.views.lanes import LANES, WORDS, lane_table, load, store
from conceptviews_shared.views.nearest import Nearest, nearest_cosine
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import row_blocks

# A table's rows: all zeros, all ones, each neuron, and then room for carries.
_ZEROS, _ONES, _NEURONS = 0, 1, 2
# A wide table outgrows the fastest cache, so its rows are asked for this many rows early.
_AHEAD = 16
# Threads wait for each other at the end of a block, and these cells take only a byte.
_BLOCKS_AT_ONCE = 16


def nearest_hamming(objects: NDArray, classes: NDArray) -> Nearest:
    """The class that differs in the fewest places, for 0/1 objects (n × d) and classes (c × d)."""
    count, neurons = objects.shape
    nearest = Nearest(np.empty(count, np.int64), np.empty(count, np.bool_))
    members, sizes = _members(_bits(classes))
    planes = 1 + 3 * math.ceil(neurons.bit_length() / 3)  # Scores are at most 2·neurons + 1.

    def scan(start: int) -> None:
        rows = _bits(objects[start : start + LANES])
        table = lane_table(_NEURONS + neurons + neurons // 8 + 9)
        _pack(rows, table)
        winners, tied = _scan(table, members, sizes, neurons, planes)
        nearest.classes[start : start + LANES] = winners[: len(rows)]
        nearest.tied[start : start + LANES] = tied[: len(rows)]

    with ThreadPoolExecutor(ThreadSettings().threads) as threads:
        for block in row_blocks(math.ceil(count / LANES), LANES * neurons // _BLOCKS_AT_ONCE):
            list(threads.map(scan, range(block.start * LANES, block.stop * LANES, LANES)))
    return nearest


def _bits(rows: NDArray) -> NDArray[np.uint8]:
    """Always read-only, as a mapped file is, so that each kernel is compiled once."""
    bits = np.ascontiguousarray(rows, np.uint8).view()
    bits.flags.writeable = False
    return bits


@kernel
def _members(classes: NDArray) -> tuple[NDArray, NDArray]:
    """Each class's rows of the table, padded with _ZEROS, and how many it has.

    One more list, after the last class's, has the rows of the carries.
    """
    count, neurons = classes.shape
    width = neurons + 8 + _AHEAD
    members, sizes = np.zeros((count + 1, width), np.uint32), np.empty(count, np.int64)
    for c in range(count):
        size = 0
        for neuron in range(neurons):
            members[c, size] = _NEURONS + neuron
            size += classes[c, neuron] != 0
        members[c, size], sizes[c] = _ZEROS, size
    for carry in range(width):
        members[count, carry] = _NEURONS + neurons + carry
    return members, sizes


@kernel
def _pack(objects: NDArray, table: NDArray) -> None:
    count, neurons = objects.shape
    bits = np.zeros(neurons, np.int64)
    for word in range(WORDS):
        for row in range(64 * word, min(64 * word + 64, count)):
            for neuron in range(neurons):
                bits[neuron] |= np.int64(objects[row, neuron] != 0) << (row % 64)
        table[_ONES, word] = -1
        for neuron in range(neurons):
            table[_NEURONS + neuron, word], bits[neuron] = bits[neuron], 0


@kernel
def _scan(
    table: NDArray, members: NDArray, sizes: NDArray, neurons: int, planes: int
) -> tuple[NDArray, NDArray]:
    """Each lane's best class, and whether it is tied. A score has one row for each of its bits.

    Full adders turn eight rows into three bits of the score and one row of carries (Harley and
    Seal). The carries are then added up in the same way, for the next three bits.
    """
    score, best = np.empty((planes, WORDS), np.int64), np.zeros((planes, WORDS), np.int64)
    winners, flags = np.zeros(LANES, np.int64), np.empty((1, WORDS), np.int64)
    zeros = tied = load(table, _ZEROS)
    carries = _NEURONS + neurons
    for c in range(len(sizes)):
        start = neurons + 1 - sizes[c]  # So that every score is positive.
        store(score, 0, load(table, start & 1))
        rows, size = members[c], sizes[c]
        for plane in range(1, planes, 3):
            ones = load(table, (start >> plane) & 1)
            twos = load(table, (start >> plane) // 2 & 1)
            fours = load(table, (start >> plane) // 4 & 1)
            size = (size + 7) // 8
            for group in range(size):
                at = 8 * group
                for ahead in range(_AHEAD, _AHEAD + 8):
                    prefetch(table, WORDS * np.int64(rows[at + ahead]))
                ones, two = _add(ones, load(table, rows[at]), load(table, rows[at + 1]))
                ones, other = _add(ones, load(table, rows[at + 2]), load(table, rows[at + 3]))
                twos, four = _add(twos, two, other)
                ones, two = _add(ones, load(table, rows[at + 4]), load(table, rows[at + 5]))
                ones, other = _add(ones, load(table, rows[at + 6]), load(table, rows[at + 7]))
                twos, other = _add(twos, two, other)
                fours, eight = _add(fours, four, other)
                store(table, carries + group, eight)
            for padding in range(8):
                store(table, carries + size + padding, zeros)
            store(score, plane, ones)
            store(score, plane + 1, twos)
            store(score, plane + 2, fours)
            rows = members[-1]

        higher, equal = zeros, load(table, _ONES)
        for plane in range(planes - 1, -1, -1):
            new, old = load(score, plane), load(best, plane)
            decided = equal & (new ^ old)
            higher, equal = higher | (decided & new), equal ^ decided
            store(best, plane, old ^ (higher & (new ^ old)))
        tied = (tied ^ (tied & higher)) | equal
        store(flags, 0, higher)
        for word in range(WORDS):
            lanes = flags[0, word]
            while lanes:
                winners[64 * word + lowest_bit(lanes)] = c
                lanes &= lanes - 1

    store(flags, 0, tied)
    ties = np.empty(LANES, np.bool_)
    for lane in range(LANES):
        ties[lane] = (flags[0, lane // 64] >> (lane % 64)) & 1
    return winners, ties


@numba.njit(forceinline=True)
def _add(x: Any, y: Any, z: Any) -> tuple[Any, Any]:
    """A full adder in each lane: the sum and the carry."""
    odd = y ^ z
    return x ^ odd, (y & z) | (x & odd)


def matching_classes(view: SymbolicView) -> Nearest:
    """By cosine with the centred class rows on the graded scale, and otherwise by Hamming."""
    if view.scale == "graded":
        return nearest_cosine(view.objects, view.classes - np.mean(view.classes, 1, keepdims=True))
    return nearest_hamming(view.objects, view.classes)
