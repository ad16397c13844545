"""Sharing the search for concepts among threads, with a result that does not depend on them.

A kernel works on a branch of the search for one turn. What is left goes to the back of a queue, in
two halves while the queue is short. Turns are counted in the queue's order, so the same turns fit
into a budget however many threads took them.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets, pack
from conceptviews_shared.fca.effort import READS_PER_UNIT, Effort
from conceptviews_shared.fca.search_bitsets import BitsetSearch
from conceptviews_shared.fca.search_lists import ListSearch
from conceptviews_shared.fca.table import SearchTable

MAX_BRANCHES = 32
# In words read. Turns start short, to occupy every thread early, and grow to about 10 ms.
SHORTEST_TURN, LONGEST_TURN = 2**21, 2**23
TURN_WORDS = 2**17
"""The room for one turn's keys."""
CROSSES_PER_WORD = 3
FEW_WORDS = 2**12


@dataclass(frozen=True, eq=False)
class Turn:
    count: int
    keys: Bitsets
    """Not filled where concepts are only counted."""
    read: int = 0
    left: Any = None
    """What is not finished of the branch."""


def lists_are_quicker(table: SearchTable) -> bool:
    """Where a table is not small, and the row of a typical cross is short."""
    lengths = table.crosses.sizes
    short = lengths @ lengths <= CROSSES_PER_WORD * table.words * lengths.sum()
    return not table.crosses.packable or bool(short and len(lengths) * table.words > FEW_WORDS)


class Search:
    """Iterating gives the concepts in batches, until all are found or the budget is spent."""

    def __init__(self, table: SearchTable, effort: Effort, *, keep_keys: bool) -> None:
        self.complete = False
        self._table, self._effort = table, effort
        self._keep_keys = keep_keys
        self._method: ListSearch | BitsetSearch = (
            ListSearch if lists_are_quicker(table) else BitsetSearch
        )(table)

    def __iter__(self) -> Iterator[Turn]:
        first = self._ends_of_lattice()
        yield first
        count, read, method = first.count, 0, self._method
        pool = ThreadPoolExecutor(self._effort.threads)
        try:
            queue = deque(pool.submit(self._turn, branch, SHORTEST_TURN) for branch in method.start)
            while queue:
                turn = queue.popleft().result()
                count, read = count + turn.count, read + turn.read
                work = count * method.units_per_concept + read // READS_PER_UNIT
                self._effort.progress(work, self._effort.budget)
                yield turn
                quota = min(max(read // 16, SHORTEST_TURN), LONGEST_TURN)
                for branch in method.branches(turn.left, split=len(queue) + 1 < MAX_BRANCHES):
                    queue.append(pool.submit(self._turn, branch, quota))
                if queue and work > self._effort.budget:
                    return
            self.complete = True
        finally:
            pool.shutdown(cancel_futures=True)

    def _ends_of_lattice(self) -> Turn:
        """The top, below which the kernels search, and a bottom with no row, which they skip."""
        table, (rows, columns) = self._table, self._table.crosses.shape
        intents = [table.top] if rows >= table.min_support else []
        if table.min_support == 0 and rows and table.crosses.sizes.max() < columns:
            intents.append(np.ones(columns, np.bool_))
        return Turn(len(intents), pack(np.array(intents, np.bool_).reshape(len(intents), columns)))

    def _turn(self, branch: Any, quota: int) -> Turn:
        words, keep = self._table.words, self._keep_keys
        found = np.zeros((TURN_WORDS // words * keep + 128, words), np.int64)
        count, read, left = self._method.turn(branch, quota, found, keep)
        return Turn(count, found[: count * keep].copy(), read, left)
