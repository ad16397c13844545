"""Lower neighbours, with no search among the other concepts.

The lower neighbours of (A, B) have the largest of the extents A ∩ m′, for m outside B. So take the
attribute with the most objects in A, strike out each whose objects it includes, and repeat. Those
struck out with as many objects make up the neighbour's intent. Only A's nonzero words are read.

Most extents are small. If a row is one word, all attributes then compete at once: go down A's rows,
and keep the attributes that a row has unless it has none of them. The survivors' objects are the
lexicographically greatest, so no other attribute's include them.
"""

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.words import kernel, lowest_bit, popcount

FEW_ROWS = 48


@kernel
def lower_neighbors(
    intents: Bitsets,
    extents: Bitsets,
    rows: Bitsets,
    columns: Bitsets,
    scratch: Bitsets,
    degrees: Bitsets,
    neighbors: Bitsets,
    supports: NDArray[np.int64],
) -> int:
    """Fill in each concept's number of neighbours, and their intents and supports in a row.

    `columns` is words × attributes. Returns how many concepts were done before the room ran out.
    """
    attributes, words = columns.shape[1], intents.shape[1]
    live, size, used, lost, lost_at = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    everything = -1 if attributes >= 64 else (1 << attributes) - 1
    filled = 0
    for at in range(len(intents)):
        if filled + attributes > len(neighbors):
            return at
        nonzero, objects, left, first = 0, 0, 0, filled
        for word in range(extents.shape[1]):
            used[np.uint64(nonzero)] = word
            nonzero += extents[at, word] != 0
            objects += popcount(extents[at, word])
        if words == 1 and objects <= FEW_ROWS:
            word, rest = -1, 0
            for each in range(objects):
                if rest == 0:
                    word += 1
                    rest = extents[at, used[word]]
                live[each] = rows[np.uint64(64 * used[word] + lowest_bit(rest)), 0]
                rest &= rest - 1
            rivals = everything & ~intents[at, 0]
            while rivals:
                survivors, outside, taken = rivals, 0, np.int64(0)
                for each in range(objects):
                    row = live[each]
                    passed_over = -np.int64(survivors & row == 0)
                    survivors &= row | passed_over
                    outside |= row & passed_over
                    taken += 1 + passed_over
                neighbors[np.uint64(filled), 0] = intents[at, 0] | survivors
                supports[np.uint64(filled)] = taken
                filled += 1
                rivals &= outside
            degrees[at] = filled - first
            continue
        for attribute in range(attributes):
            size[attribute] = 0
        for each in range(nonzero):
            word = used[each]
            extent = extents[at, word]
            for attribute in range(attributes):
                size[attribute] += popcount(extent & columns[word, attribute])
        best = 0
        for attribute in range(attributes):
            lacks = ~intents[at, attribute >> 6] >> (attribute & 63) & 1
            entry = size[attribute] << 32 | attribute
            live[np.uint64(left)] = entry
            left += lacks
            best = max(best, entry & -lacks)
        while left:
            largest, support = np.uint32(best), best >> 32
            differing = 0
            for each in range(nonzero):
                word = used[each]
                lost[np.uint64(differing)] = extents[at, word] & ~columns[word, largest]
                lost_at[np.uint64(differing)] = word
                differing += lost[np.uint64(differing)] != 0
            for word in range(words):
                neighbors[filled, word] = intents[at, word]
            kept, best = 0, 0
            for other in range(left):
                entry, outside, each = live[other], 0, 0
                while each < differing and (each < 3 or outside == 0):
                    outside |= lost[each] & columns[np.uint64(lost_at[each]), np.uint32(entry)]
                    each += 1
                stays = np.int64(outside != 0)
                live[np.uint64(kept)] = entry
                kept += outside != 0
                best = max(best, entry & -stays)
                if (entry >> 32 ^ support) | stays == 0:
                    neighbors[filled, np.uint32(entry) >> 6] |= 1 << (entry & 63)
            supports[filled] = support
            filled += 1
            left = kept
        degrees[at] = filled - first
    return len(intents)
