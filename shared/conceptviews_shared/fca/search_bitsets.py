"""Close-by-One (Kuznetsov 1993) on rows that are bitsets.

An extent is the list of its rows, so one pass over it gives a child's intent (the AND of the rows
with the new attribute) and the attributes that can still follow (their OR). A child counts if its
intent gains no earlier attribute. If it gains one that the whole branch has ruled out, its own
attribute is ruled out too. The table is sorted, so rows that agree on all later attributes lie
side by side and become one row.

`search_narrow` is for at most 64 attributes. Most extents are small, and there the time goes to
mispredicted branches. So a small extent first screens all its children in one loop with no branch,
and keeps only those that have children.

`search_wide` takes any number of attributes, and a minimum support. A row has one more word, the
number of objects that it stands for. A child's intent is built a word at a time, from the earliest
attributes on, so most failures are known after one word.
"""

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets, pack, unpack
from conceptviews_shared.fca.kernels.words import LANES, highest_bit, kernel, meet_and_join
from conceptviews_shared.fca.table import SearchTable

_DEPTH_PER_TURN = 64

# The fields of a frame: a concept's intent, the attributes that its descendants may add, and
# those among them that it has yet to try.
INTENT, OPEN, UNTRIED = range(3)
SMALL = 32


class BitsetSearch:
    """Runs the kernels a turn at a time. A branch of the search is a stack of frames."""

    def __init__(self, table: SearchTable) -> None:
        self._table, self._rows = table, _merged(table.rows)
        self.units_per_concept = table.words
        self.start = [pack(np.array([table.top, table.below_top, table.below_top]))[None]]

    def turn(
        self, branch: Bitsets, quota: int, found: Bitsets, keep: bool
    ) -> tuple[int, int, Bitsets]:
        rows, words, min_support = self._rows, self._table.words, self._table.min_support
        frames = np.empty((len(branch) + _DEPTH_PER_TURN + 1, 3, words), np.int64)
        frames[: len(branch)] = branch
        ends = np.zeros(len(frames) + 1, np.int64)
        # A kernel first lists each frame's rows again, which must stay a small part of its turn.
        quota = max(quota, 8 * len(branch) * rows.size)
        state = ends, frames, len(branch) - 1, quota, found, keep
        if words == 1 and min_support <= 1:
            stack = np.empty(len(frames) * len(rows) + LANES, np.int64)
            depth, count, read = search_narrow(rows, stack, *state)
        else:
            stack = np.empty(((len(branch) + 4) * len(rows) + 1024, words + 1), np.int64)
            picked = np.empty(len(rows) + 1, np.int64)
            depth, count, read = search_wide(rows, stack, *state, picked, min_support)
        return count, read, frames[: depth + 1]

    def branches(self, left: Bitsets, *, split: bool) -> list[Bitsets]:
        """What is left to search. With `split`, two halves take the untried attributes in turn."""
        halves = [left]
        if split and len(left):
            untried = unpack(left[:, UNTRIED], 64 * left.shape[2])
            odd = pack(untried & (untried.cumsum().reshape(untried.shape) % 2 == 1))
            halves.append(left.copy())
            halves[0][:, UNTRIED] ^= odd
            halves[1][:, UNTRIED] = odd
        return [rest for half in halves if len(rest := half[half[:, UNTRIED].any(axis=1)])]


def _merged(rows: Bitsets) -> Bitsets:
    """The distinct rows, sorted by their last attributes first, each followed by its count."""
    rows = rows[np.lexsort(rows.T)]
    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    firsts = np.flatnonzero(is_first)
    return np.column_stack([rows[firsts], np.diff(firsts, append=len(rows))])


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


@kernel
def search_wide(
    table: Bitsets,
    stack: Bitsets,
    ends: Bitsets,
    frames: Bitsets,
    depth: int,
    quota: int,
    found: Bitsets,
    keep: bool,
    picked: Bitsets,
    min_support: int,
) -> tuple[int, int, int]:
    """As `search_narrow`. It also stops where `stack` or `frames` might overflow."""
    words = frames.shape[2]
    top = 0
    for level in range(depth + 1):
        for at in range(len(table)):
            lacking = 0
            for word in range(words):
                lacking |= frames[level, INTENT, word] & ~table[at, word]
            if lacking == 0:
                for word in range(words + 1):
                    stack[top, word] = table[at, word]
                top += 1
        ends[level + 1] = top
    count, read = 0, 0
    while depth >= 0 and read < quota and count * keep < len(found):
        home = words - 1
        while home >= 0 and frames[depth, UNTRIED, home] == 0:
            home -= 1
        if home < 0:
            depth -= 1
            continue
        start, stop = ends[depth], ends[depth + 1]
        if 2 * stop - start > len(stack) or depth + 1 == len(frames):
            break
        new = highest_bit(frames[depth, UNTRIED, home])
        frames[depth, UNTRIED, home] ^= 1 << new
        rows, support = 0, 0
        for source in range(np.uint64(start), np.uint64(stop)):
            has = stack[source, home] >> new & 1
            picked[np.uint64(rows)] = source
            rows += has
            support += stack[source, words] & -has
        read += 2 * (stop - start) + words
        ruled_out, failed, follows = support < min_support, False, 0
        for word in range(0 if ruled_out else words):
            meet, join = -1, 0
            for at in range(rows):
                row = stack[np.uint64(picked[at]), word]
                meet &= row
                join |= row
            read += rows + 4
            later = 0 if word < home else -1 << new if word == home else -1
            gained = meet & ~frames[depth, INTENT, word]
            if gained & ~later:
                ruled_out, failed = gained & ~frames[depth, OPEN, word] != 0, True
                break
            still_open = frames[depth, OPEN, word] & join & ~meet & later
            frames[depth + 1, INTENT, word] = meet
            frames[depth + 1, OPEN, word] = still_open
            frames[depth + 1, UNTRIED, word] = still_open
            follows |= still_open
        if ruled_out:
            frames[depth, OPEN, home] &= ~(1 << new)
        if ruled_out or failed:
            continue
        for word in range(words * keep):
            found[count, word] = frames[depth + 1, INTENT, word]
        count += 1
        if follows == 0:
            continue
        last = stop - 1
        for at in range(rows):
            taken = np.uint64(picked[at])
            differs = (stack[taken, home] ^ stack[last, home]) >> new | (at == 0)
            for word in range(home + 1, words):
                differs |= stack[taken, word] ^ stack[last, word]
            kept = -np.int64(differs == 0)
            last += 1 + kept
            for word in range(words):
                stack[last, word] = stack[taken, word] & (stack[last, word] | ~kept)
            stack[last, words] = stack[taken, words] + (stack[last, words] & kept)
        read += 2 * rows * words
        depth += 1
        ends[depth + 1] = last + 1
    return depth, count, read
