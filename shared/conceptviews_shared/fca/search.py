"""Sharing the search for concepts among threads, with a result that does not depend on them.

A branch is a stack of frames, and a kernel works on it for one turn. What is left goes to the back
of a queue, in two halves while the queue is short. Turns are counted in the queue's order, so the
same turns fit into a budget however many threads took them.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets, full_set, pack, unpack
from conceptviews_shared.fca.effort import READS_PER_UNIT, Effort
from conceptviews_shared.fca.kernels.lanes import LANES
from conceptviews_shared.fca.kernels.narrow import UNTRIED, search_narrow
from conceptviews_shared.fca.kernels.wide import search_wide
from conceptviews_shared.fca.table import SearchTable

MAX_BRANCHES = 32
# In words read. Turns start short, to occupy every thread early, and grow to about 10 ms.
SHORTEST_TURN, LONGEST_TURN = 2**21, 2**23
TURN_WORDS = 2**17
"""The room for one turn's keys."""
_DEPTH_PER_TURN = 64


@dataclass(frozen=True, eq=False)
class Turn:
    count: int
    keys: Bitsets
    """Not filled where concepts are only counted."""
    read: int
    left: Bitsets
    """The frames that are not finished."""


class Search:
    """Iterating gives the concepts in batches, until all are found or the budget is spent."""

    def __init__(self, table: SearchTable, effort: Effort, *, keep_keys: bool) -> None:
        self.complete = False
        self._table, self._effort = table, effort
        self._keep_keys = keep_keys
        self._rows = _merged(table.rows)

    def __iter__(self) -> Iterator[Turn]:
        first = self._ends_of_lattice()
        yield first
        count, read = first.count, 0
        pool = ThreadPoolExecutor(self._effort.threads)
        try:
            queue = deque([pool.submit(self._turn, first.left, SHORTEST_TURN)])
            while queue:
                turn = queue.popleft().result()
                count, read = count + turn.count, read + turn.read
                work = count * self._table.words + read // READS_PER_UNIT
                self._effort.progress(work, self._effort.budget)
                yield turn
                quota = min(max(read // 16, SHORTEST_TURN), LONGEST_TURN)
                for branch in _branches(turn.left, split=len(queue) + 1 < MAX_BRANCHES):
                    queue.append(pool.submit(self._turn, branch, quota))
                if queue and work > self._effort.budget:
                    return
            self.complete = True
        finally:
            pool.shutdown(cancel_futures=True)

    def _ends_of_lattice(self) -> Turn:
        """The top, below which the kernels search, and a bottom with no row, which they skip."""
        table = self._table
        everything = full_set(len(table.columns))
        top = np.bitwise_and.reduce(table.rows, axis=0) & everything
        below = np.bitwise_or.reduce(table.rows, axis=0) & ~top
        keys = [top] if len(table.rows) >= table.min_support else []
        if table.min_support == 0 and not (np.vstack([table.rows, top]) == everything).all(1).any():
            keys.append(everything)
        found = np.array(keys, np.int64).reshape(-1, table.words)
        return Turn(len(found), found, 0, np.array([[top, below, below]]))

    def _turn(self, branch: Bitsets, quota: int) -> Turn:
        rows, words, min_support = self._rows, self._table.words, self._table.min_support
        frames = np.empty((len(branch) + _DEPTH_PER_TURN + 1, 3, words), np.int64)
        frames[: len(branch)] = branch
        ends = np.zeros(len(frames) + 1, np.int64)
        found = np.empty((TURN_WORDS // words * self._keep_keys + 128, words), np.int64)
        # A kernel first lists each frame's rows again, which must stay a small part of its turn.
        quota = max(quota, 8 * len(branch) * rows.size)
        state = ends, frames, len(branch) - 1, quota, found, self._keep_keys
        if words == 1 and min_support <= 1:
            stack = np.empty(len(frames) * len(rows) + LANES, np.int64)
            depth, count, read = search_narrow(rows, stack, *state)
        else:
            stack = np.empty(((len(branch) + 4) * len(rows) + 1024, words + 1), np.int64)
            picked = np.empty(len(rows) + 1, np.int64)
            depth, count, read = search_wide(rows, stack, *state, picked, min_support)
        return Turn(count, found[: count * self._keep_keys].copy(), read, frames[: depth + 1])


def _merged(rows: Bitsets) -> Bitsets:
    """The distinct rows, sorted by their last attributes first, each followed by its count."""
    rows = rows[np.lexsort(rows.T)]
    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = (rows[1:] != rows[:-1]).any(axis=1)
    firsts = np.flatnonzero(is_first)
    return np.column_stack([rows[firsts], np.diff(firsts, append=len(rows))])


def _branches(frames: Bitsets, *, split: bool) -> list[Bitsets]:
    """What is left of a branch. Splitting deals its untried attributes out in turn."""
    halves = [frames]
    if split and len(frames):
        untried = unpack(frames[:, UNTRIED], 64 * frames.shape[2])
        odd = pack(untried & (untried.cumsum().reshape(untried.shape) % 2 == 1))
        halves.append(frames.copy())
        halves[0][:, UNTRIED] ^= odd
        halves[1][:, UNTRIED] = odd
    return [left for half in halves if len(left := half[half[:, UNTRIED].any(axis=1)])]
