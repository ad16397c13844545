"""Counting, streaming and storing the concepts of a context.

Threads share the search, and the result does not depend on them. A kernel works on a branch of the
search for one turn. What is left goes to the back of a queue, in two halves while the queue is
short. Turns are counted in the queue's order, so the same turns fit into a budget however many
threads took them.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets, Flags, Indices, pack, sizes, unpack
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.effort import (
    DEFAULT_EFFORT,
    MAX_STORED_BYTES,
    READS_PER_UNIT,
    Effort,
    TooLarge,
    out_of_memory,
)
from conceptviews_shared.fca.search_bitsets import BitsetSearch
from conceptviews_shared.fca.search_lists import ListSearch
from conceptviews_shared.fca.table import SearchTable

_BLOCK_WORDS = 2**16

MAX_BRANCHES = 32
# In words read. Turns start short, to occupy every thread early, and grow to about 10 ms.
SHORTEST_TURN, LONGEST_TURN = 2**21, 2**23
TURN_WORDS = 2**17
"""The room for one turn's keys."""
CROSSES_PER_WORD = 3
FEW_WORDS = 2**12


@dataclass(frozen=True)
class Count:
    concepts: int
    complete: bool
    """If not, the budget stopped the count, and `concepts` is a lower bound."""

    def exactly(self) -> int:
        """The number of concepts. Raises TooLarge if there is only a lower bound."""
        if not self.complete:
            raise TooLarge(f"the budget was spent after {self.concepts:,} concepts", by_budget=True)
        return self.concepts


@dataclass(frozen=True, eq=False)
class Concepts:
    """Some concepts of one context, each stored as a few words."""

    table: SearchTable
    keys: Bitsets

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, which: slice | Indices | Flags) -> "Concepts":
        return Concepts(self.table, self.keys[which])

    def extents(self) -> Flags:
        """concepts × objects."""
        return unpack(self.table.extents(self.keys), len(self.table.context.objects))

    def intents(self) -> Flags:
        """concepts × attributes."""
        return unpack(self.table.intents(self.keys), len(self.table.context.attributes))

    @cached_property
    def supports(self) -> NDArray[np.int64]:
        """The size of each extent."""
        return np.concatenate([sizes(self.table.extents(block.keys)) for block in self.blocks()])

    def blocks(self) -> Iterator["Concepts"]:
        """Split the concepts into at least one block, so that unpacking one takes little memory."""
        step = max(1, _BLOCK_WORDS // (sum(self.table.context.shape) // 64 + 1))
        return (self[start : start + step] for start in range(0, len(self) or 1, step))


def count_concepts(
    context: FormalContext, min_support: int = 0, effort: Effort = DEFAULT_EFFORT
) -> Count:
    """Count the concepts with at least `min_support` objects, in constant memory."""
    search = Search(SearchTable.of(context, min_support), effort, keep_keys=False)
    return Count(sum(turn.count for turn in search), search.complete)


def stream_concepts(
    context: FormalContext, min_support: int = 0, effort: Effort = DEFAULT_EFFORT
) -> Iterator[Concepts]:
    """The concepts in at least one batch. Raises TooLarge when the budget is spent."""
    table = SearchTable.of(context, min_support)
    search, count = Search(table, effort, keep_keys=True), 0
    for turn in search:
        count += turn.count
        yield Concepts(table, turn.keys)
    Count(count, search.complete).exactly()


def find_concepts(
    context: FormalContext, min_support: int = 0, effort: Effort = DEFAULT_EFFORT
) -> Concepts:
    """All concepts with at least `min_support` objects, each before those below it.

    Raises TooLarge past the budget or the limit on memory.
    """
    batches, count = [], 0
    for batch in stream_concepts(context, min_support, effort):
        batches.append(batch.keys)
        count += len(batch)
        # Sorting takes a second copy of the keys, and two words a concept.
        if count * 16 * (batch.table.words + 1) > MAX_STORED_BYTES:
            raise out_of_memory(f"over {count:,} concepts")
    keys = np.concatenate(batches)
    batches.clear()
    order = np.argsort(sizes(keys).astype(np.min_scalar_type(64 * keys.shape[1])), kind="stable")
    return Concepts(batch.table, keys[order[::-1] if batch.table.transposed else order])


@dataclass(frozen=True, eq=False)
class Turn:
    count: int
    keys: Bitsets
    """Not filled where concepts are only counted."""
    read: int = 0
    left: Any = None
    """What is not finished of the branch."""


def lists_are_quicker(table: SearchTable) -> bool:
    """Whether to search on lists: the table is large, and a typical cross lies in a short row."""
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
        """The concepts that the kernels skip: the top, and the bottom if it has no row."""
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
