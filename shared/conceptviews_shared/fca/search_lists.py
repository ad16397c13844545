"""Close-by-One on rows that are lists, with the occurrence deliver of LCM (Uno et al. 2004).

`crosses` holds each row's attributes in order, between marks. An extent is a bucket with the places
of one attribute there. One pass from these places to their rows' ends deals the extents of all
children into the buckets of the later attributes. The last child goes first, so no bucket is needed
twice at a time, and the concepts that are waiting are just a set of attributes.

A child counts unless its rows share an earlier attribute that its parent lacks. Earlier attributes
are rarer, so two or three rows usually rule that out.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.crosses import Crosses
from conceptviews_shared.fca.kernels.words import highest_bit, inlined, kernel, prefetch
from conceptviews_shared.fca.table import SearchTable

Places = NDArray[np.uint32]
_AHEAD = 8
# What these take as long as, in words read by the other kernels.
_PER_CROSS, _PER_ROW = 2, 12

# A branch takes room for every cross, so a large table gets fewer.
_FEWEST_BRANCHES, _MOST_BRANCHES = 2, 8
_ROOM = 2**26


class Lists(NamedTuple):
    crosses: Places
    """The mark before and after each row is the number of attributes."""
    places: Places
    """Where each attribute stands in `crosses`, attribute by attribute."""
    starts: Places
    """Where each attribute starts in `places`, and its bucket in `Walk.buckets`."""


class Walk(NamedTuple):
    """How far a search has come. The arrays are by attribute unless they say otherwise."""

    firsts: NDArray[np.int64]
    """The attributes with which its concepts start."""
    intent: NDArray[np.int64]
    """The last concept's attributes, as they were added."""
    counters: NDArray[np.int64]
    """The `firsts` that are left, the size of `intent`, and the highest of `stamps`."""
    held: NDArray[np.bool_]
    inherited: NDArray[np.int64]
    """How much of `intent` is a waiting concept's parent's."""
    stamps: NDArray[np.int64]
    filled: Places
    buckets: Places
    dealt: Places
    waiting: Bitsets
    waiting_words: Bitsets
    """The words of `waiting` that are not 0."""


@inlined
def _take_last(waiting: Bitsets, words: Bitsets) -> int:
    for group in range(len(words) - 1, -1, -1):
        if words[group]:
            word = 64 * group + highest_bit(words[group])
            bit = highest_bit(waiting[word])
            waiting[word] ^= 1 << bit
            words[group] ^= np.int64(waiting[word] == 0) << (word & 63)
            return 64 * word + bit
    return -1


@kernel
def search_lists(
    lists: Lists, walk: Walk, min_support: int, quota: int, found: Bitsets, keep: bool
) -> tuple[bool, int, int]:
    """Carry on. Returns whether that was all, the concepts found, and the words read.

    The intents are added to `found`, which is all zeros, if `keep`.
    """
    crosses, places, starts = lists
    firsts, intent, counters, held, inherited, stamps, filled, buckets, dealt, waiting, words = walk
    left, size, stamp = counters[0], counters[1], counters[2]
    mark, one = np.uint32(len(starts) - 1), np.uint64(1)
    count, read = 0, 0
    while read < quota and count * keep < len(found):
        new = _take_last(waiting, words)
        if new < 0:
            if left == 0:
                return True, count, read
            left -= 1
            new = firsts[left]
            filled[new], inherited[new] = starts[new + 1] - starts[new], inherited[mark]
            for source in range(np.uint64(starts[new]), np.uint64(starts[new + 1])):
                buckets[source] = places[source]
        while size > inherited[new]:
            size -= 1
            held[intent[size]] = False
        start, support = np.uint64(starts[new]), np.int64(filled[new])
        stop, filled[new] = start + np.uint64(support), 0

        # An earlier attribute's stamp keeps pace with the rows for as long as they all have it.
        at, shared = start, 1
        stamp += 2
        while shared and at < stop:
            place, shared = np.uint64(buckets[at]) - one, 0
            while crosses[place] != mark:
                earlier = crosses[place]
                stays = (not held[earlier]) if at == start else stamps[earlier] == stamp
                stamps[earlier] = (stamp + 1) * stays
                shared += stays
                place -= one
                read += _PER_CROSS
            at, stamp, read = at + one, stamp + 1, read + _PER_ROW
        if shared:
            continue

        touched = np.uint64(0)
        for source in range(start, stop if new + 1 < mark else start):  # Nothing follows the last.
            prefetch(crosses, np.int64(buckets[source + np.uint64(_AHEAD)]))
            place = np.uint64(buckets[source]) + one
            while crosses[place] != mark:
                later = crosses[place]
                before = filled[later]
                buckets[np.uint64(starts[later] + before)] = place
                filled[later], dealt[touched] = before + 1, later
                touched += np.uint64(before == 0)
                place += one
                read += _PER_CROSS
        read += _PER_ROW * int(support)
        held[new], intent[size] = True, new
        size += 1
        for each in range(touched):
            later = dealt[each]
            if filled[later] == support and not held[later]:
                held[later], intent[size] = True, later
                size += 1
        for each in range(size * keep):
            found[count, intent[each] >> 6] |= 1 << (intent[each] & 63)
        count += 1

        for each in range(touched):
            later = dealt[each]
            waits = (filled[later] >= min_support) & (filled[later] < support)
            if waits and filled[later] == 1:  # Most children of one row fail, and at a glance.
                place = np.uint64(buckets[starts[later]]) - one
                while held[crosses[place]]:
                    place -= one
                waits = crosses[place] == mark
            if waits:
                inherited[later], word = size, np.int64(later) >> 6
                waiting[word] |= 1 << (np.int64(later) & 63)
                words[word >> 6] |= 1 << (word & 63)
            else:
                filled[later] = 0
    counters[0], counters[1], counters[2] = left, size, stamp
    return False, count, read


def lists_of(table: Crosses) -> Lists:
    columns, (rows, mark) = table.transposed.lists, table.shape
    crosses = np.full(columns.nnz + rows + 1, mark, np.uint32)
    lists = Lists(crosses, columns.indices.astype(np.uint32), columns.indptr.astype(np.uint32))
    _lay_out(lists, ((table.sizes + 1).cumsum() - table.sizes).astype(np.uint32))
    return lists


@kernel
def _lay_out(lists: Lists, free: Places) -> None:
    """`places` comes with rows, and `free` with where each row starts in `crosses`."""
    crosses, places, starts = lists
    for attribute in range(len(starts) - 1):
        for at in range(np.uint64(starts[attribute]), np.uint64(starts[attribute + 1])):
            row = places[at]
            crosses[free[row]], places[at] = attribute, free[row]
            free[row] += 1


def new_walk(lists: Lists, top: NDArray[np.intp], firsts: NDArray[np.intp]) -> Walk:
    """The search below the top concept, whose intent is `top`, and through one of `firsts`."""
    slots = len(lists.starts)
    walk = Walk(
        firsts=np.ascontiguousarray(firsts),
        intent=np.pad(top, (0, slots - len(top))),
        counters=np.array([len(firsts), len(top), 0]),
        held=np.zeros(slots, np.bool_),
        inherited=np.full(slots, len(top)),
        stamps=np.zeros(slots, np.int64),
        filled=np.zeros(slots, np.uint32),
        buckets=np.empty(len(lists.places) + _AHEAD, np.uint32),
        dealt=np.empty(slots, np.uint32),
        waiting=np.zeros(slots // 64 + 1, np.int64),
        waiting_words=np.zeros(slots // 64**2 + 1, np.int64),
    )
    walk.held[top] = True
    return walk


class ListSearch:
    """Each branch takes its share of the attributes with which a concept can start."""

    units_per_concept = 1

    def __init__(self, table: SearchTable) -> None:
        self._min_support = max(1, table.min_support)
        self._lists = lists = lists_of(table.crosses)
        count = np.clip(_ROOM // len(lists.crosses), _FEWEST_BRANCHES, _MOST_BRANCHES)
        top, below = np.flatnonzero(table.top), np.flatnonzero(table.below_top)
        self.start = [new_walk(lists, top, below[at::count]) for at in range(count)]

    def turn(
        self, branch: Walk, quota: int, found: Bitsets, keep: bool
    ) -> tuple[int, int, Walk | None]:
        finished, count, read = search_lists(
            self._lists, branch, self._min_support, quota, found, keep
        )
        return count, read, None if finished else branch

    def branches(self, left: Walk | None, *, split: bool) -> list[Walk]:
        return [] if left is None else [left]
