"""Close-by-One (Kuznetsov 1993) for at most 64 attributes, where a row is one word.

An extent is the list of its rows, so one pass over it gives a child's intent (the AND of the rows
with the new attribute) and the attributes that can still follow (their OR). A child counts if its
intent gains no earlier attribute. If it gains one that the whole branch has ruled out, its own
attribute is ruled out too. The table is sorted, so rows that agree on all later attributes lie
side by side and become one row.
"""

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.words import highest_bit, kernel

# The fields of a frame: a concept's intent, the attributes that its descendants may add, and
# those among them that it has yet to try.
INTENT, OPEN, UNTRIED = range(3)
MERGE_ABOVE = 24


@kernel
def search_narrow(
    table: Bitsets,
    stack: Bitsets,
    ends: Bitsets,
    frames: Bitsets,
    depth: int,
    quota: int,
    found: Bitsets,
) -> tuple[int, int, int]:
    """Carry on from `frames[: depth + 1]`. Returns the depth, the concepts found, the words read.

    Intents go into `found`, unless it is empty. Level d's rows are `stack[ends[d] : ends[d + 1]]`.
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
    room = len(found) if len(found) else -1
    while depth >= 0 and read < quota and count != room:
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
        if room > 0:
            found[count, 0] = meet
        count += 1
        still_open &= join & ~meet & (-1 << new)
        if still_open == 0:
            continue
        if end - stop > MERGE_ABOVE:
            last = stop
            for source in range(stop + one, end):
                row = stack[source]
                same = (row ^ stack[last]) >> new == 0
                row &= stack[last] | (same - 1)
                last += np.uint64(not same)
                stack[last] = row
            end = last + one
        depth += 1
        ends[depth + 1] = end
        frames[depth, INTENT, 0] = meet
        frames[depth, OPEN, 0] = still_open
        frames[depth, UNTRIED, 0] = still_open
    return depth, count, read
