"""Lower neighbours, with no search among the other concepts.

The lower neighbours of (A, B) have the largest of the extents A ∩ m′, for m outside B. So take the
attribute with the most objects in A, strike out each whose objects it includes, and repeat. Those
struck out with as many objects make up the neighbour's intent. Only A's nonzero words are read.
"""

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.words import kernel, popcount


@kernel
def lower_neighbors(
    intents: Bitsets,
    extents: Bitsets,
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
    filled = 0
    for at in range(len(intents)):
        if filled + attributes > len(neighbors):
            return at
        nonzero, left, first = 0, 0, filled
        for word in range(extents.shape[1]):
            used[nonzero] = word
            nonzero += extents[at, word] != 0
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
