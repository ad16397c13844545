"""Close-by-One (Kuznetsov 1993) for at most 64 attributes, where a row is one word.

An extent is the list of its rows, so one pass over it gives a child's intent (the AND of the rows
with the new attribute) and the attributes that can still follow (their OR). A child counts if its
intent gains no earlier attribute. If it gains one that the whole branch has ruled out, its own
attribute is ruled out too. The table is sorted, so rows that agree on all later attributes lie
side by side and become one row.

Most extents are small, and there the time goes to mispredicted branches. So a small extent first
screens all its children in one loop with no branch, and keeps only those that have children.
"""

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.lanes import LANES, meet_and_join
from conceptviews_shared.fca.kernels.words import highest_bit, kernel

# The fields of a frame: a concept's intent, the attributes that its descendants may add, and
# those among them that it has yet to try.
INTENT, OPEN, UNTRIED = range(3)
SMALL = 32


@kernel
def search_narrow(
    table: Bitsets,
    stack: Bitsets,
    ends: Bitsets,
    frames: Bitsets,
    depth: int,
    quota: int,
    found: Bitsets,
    keep: bool,
) -> tuple[int, int, int]:
    """Carry on from `frames[: depth + 1]`. Returns the depth, the concepts found, the words read.

    Level d's rows are `stack[ends[d] : ends[d + 1]]`. The intents go into `found` if `keep`.
    """
    one = np.uint64(1)  # Unsigned indices spare Numba its test for negative ones.
    top = 0
    for level in range(depth + 1):
        intent = frames[level, INTENT, 0]
        for at in range(len(table)):
            stack[top] = table[at, 0]
            top += table[at, 0] & intent == intent
        ends[level + 1] = top
    count, read = 0, 0
    while depth >= 0 and read < quota and count * keep + 64 < len(found):
        untried = frames[depth, UNTRIED, 0]
        if untried == 0:
            depth -= 1
            continue
        new = highest_bit(untried)
        frames[depth, UNTRIED, 0] = untried ^ (1 << new)
        start, stop = np.uint64(ends[depth]), np.uint64(ends[depth + 1])
        read += ends[depth + 1] - ends[depth]
        meet, join, end = -1, 0, stop
        for source in range(start, stop):
            row = stack[source]
            has = row >> new & 1
            stack[end] = row
            end += np.uint64(has)
            meet &= row | (has - 1)
            join |= row & -has
        gained = meet & ~frames[depth, INTENT, 0]
        still_open = frames[depth, OPEN, 0]
        if gained & ((1 << new) - 1):
            frames[depth, OPEN, 0] = still_open & ~((gained & ~still_open != 0) << new)
            continue
        found[np.uint64(count * keep), 0] = meet
        count += 1
        still_open &= join & ~meet & (-1 << new)
        if still_open == 0:
            continue
        if end - stop > SMALL:
            last = stop
            for source in range(stop + one, end):
                row = stack[source]
                same = (row ^ stack[last]) >> new == 0
                row &= stack[last] | (same - 1)
                last += np.uint64(not same)
                stack[last] = row
            end = last + one
        untried = still_open
        if end - stop <= SMALL:
            for lane in range(LANES):
                stack[end + np.uint64(lane)] = 0
            rest, untried = still_open, 0
            while rest:
                bit = 1 << highest_bit(rest)
                rest ^= bit
                intent, follows = meet_and_join(stack, stop, bit)
                block = stop + np.uint64(LANES)
                while block < end:
                    more = meet_and_join(stack, block, bit)
                    intent, follows = intent & more[0], follows | more[1]
                    block += np.uint64(LANES)
                gained = intent & ~meet
                still_open &= ~(bit & -np.int64(gained & ~still_open != 0))
                counts = np.int64(gained & (bit - 1) == 0)
                is_leaf = counts & np.int64(follows & ~intent & -bit & still_open == 0)
                found[np.uint64(count * keep), 0] = intent
                count += is_leaf != 0
                untried |= bit & (is_leaf - counts)
                read += int(np.int64(end - stop))
            if untried == 0:
                continue
        depth += 1
        ends[depth + 1] = end
        frames[depth, INTENT, 0] = meet
        frames[depth, OPEN, 0] = still_open
        frames[depth, UNTRIED, 0] = untried
    return depth, count, read
