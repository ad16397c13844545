"""A hash table from sets to their positions: open addressing, with -1 in an empty slot.

A large table's time goes to waiting for memory, so each slot and its set are asked for early.
"""

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.words import kernel, prefetch

Slots = NDArray[np.int32]
_GOLDEN_RATIO = -7046029254386353131  # 2**64 / phi, as a signed word
_AHEAD = 24


@kernel
def locate(sets: Bitsets, slots: Slots, wanted: Bitsets, positions: Slots, insert: bool) -> None:
    """Find each of `wanted` among `sets`, or -1. To fill `slots`, insert `sets` themselves."""
    words, mask = sets.shape[1], len(slots) - 1
    for at in range(len(wanted)):
        mixed = 0
        for word in range(words):
            mixed ^= wanted[at, word]
            mixed = (mixed ^ (mixed >> 32 & 0xFFFFFFFF)) * _GOLDEN_RATIO
        positions[at] = mixed >> 33 & mask
    for at in range(len(wanted)):
        if at + 2 * _AHEAD < len(wanted):
            prefetch(slots, positions[np.uint64(at + 2 * _AHEAD)])
            prefetch(sets, slots[np.uint64(positions[np.uint64(at + _AHEAD)])] * words)
        slot = np.uint64(positions[at])
        while slots[slot] >= 0:
            held = np.uint64(slots[slot])
            for word in range(words):
                if sets[held, word] != wanted[at, word]:
                    break
            else:
                break
            slot = np.uint64((np.int64(slot) + 1) & mask)
        if insert:
            slots[slot] = at
        positions[at] = slots[slot]


class SetIndex:
    """Finds sets among the distinct `sets`."""

    def __init__(self, sets: Bitsets) -> None:
        self._sets = sets
        self._slots = np.full(1 << (3 * len(sets)).bit_length(), -1, np.int32)
        locate(sets, self._slots, sets, np.empty(len(sets), np.int32), True)

    def positions(self, wanted: Bitsets) -> Slots:
        positions = np.empty(len(wanted), np.int32)
        locate(self._sets, self._slots, wanted, positions, False)
        return positions
