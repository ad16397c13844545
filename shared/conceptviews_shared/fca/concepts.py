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
from conceptviews_shared.fca.context import FormalContext, named
from conceptviews_shared.fca.effort import (
    DEFAULT_EFFORT,
    READS_PER_UNIT,
    Effort,
    TooLarge,
    check_room,
    past_budget,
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
            raise past_budget(f"{self.concepts:,} concepts")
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

    def named(self) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
        """The names in each concept's extent, and in its intent."""
        table, context = self.table, self.table.context
        objects, attributes = (np.array(n, object) for n in (context.objects, context.attributes))
        for block in self.blocks():
            extents, intents = table.extents(block.keys), table.intents(block.keys)
            yield from zip(named(extents, objects), named(intents, attributes), strict=True)

    def blocks(self) -> Iterator["Concepts"]:
        """Split the concepts into at least one block, so that unpacking one takes little memory."""
        step = max(1, _BLOCK_WORDS // (sum(self.table.context.shape) // 64 + 1))
        return (self[start : start + step] for start in range(0, len(self) or 1, step))


def count_concepts(
    context: FormalContext, min_support: int = 0, effort: Effort = DEFAULT_EFFORT
) -> Count:
    """Count the concepts with at least `min_support` objects, in constant memory."""
    table, total = SearchTable.of(context, min_support), 0
    try:
        for count, _ in _search(table, effort, keep=False):
            total += count
    except TooLarge:
        return Count(total, complete=False)
    return Count(total, complete=True)


def stream_concepts(
    context: FormalContext, min_support: int = 0, effort: Effort = DEFAULT_EFFORT
) -> Iterator[Concepts]:
    """The concepts in at least one batch. Raises TooLarge when the budget is spent."""
    table = SearchTable.of(context, min_support)
    return (Concepts(table, keys) for _, keys in _search(table, effort, keep=True))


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
        check_room(count * 16 * (batch.table.words + 1), f"over {count:,} concepts")
    keys = np.concatenate(batches)
    batches.clear()
    order = np.argsort(sizes(keys).astype(np.min_scalar_type(64 * keys.shape[1])), kind="stable")
    return Concepts(batch.table, keys[order[::-1] if batch.table.transposed else order])


def lists_are_quicker(table: SearchTable) -> bool:
    """Whether to search on lists: the table is large, and a typical cross lies in a short row."""
    lengths = table.crosses.sizes
    short = lengths @ lengths <= CROSSES_PER_WORD * table.words * lengths.sum()
    return not table.crosses.packable or bool(short and len(lengths) * table.words > FEW_WORDS)


def _search(table: SearchTable, effort: Effort, *, keep: bool) -> Iterator[tuple[int, Bitsets]]:
    """How many concepts each turn finds, and with `keep` their keys. Raises TooLarge."""
    method: Any = (ListSearch if lists_are_quicker(table) else BitsetSearch)(table)

    def turn(branch: Any, quota: int) -> tuple[int, Bitsets, int, Any]:
        found = np.zeros((TURN_WORDS // table.words * keep + 128, table.words), np.int64)
        count, read, left = method.turn(branch, quota, found, keep)
        return count, found[: count * keep].copy(), read, left

    ends = _ends_of_lattice(table)
    yield len(ends), ends
    total, total_read, pool = len(ends), 0, ThreadPoolExecutor(effort.threads)
    try:
        queue = deque(pool.submit(turn, branch, SHORTEST_TURN) for branch in method.start)
        while queue:
            count, keys, read, left = queue.popleft().result()
            total, total_read = total + count, total_read + read
            work = total * method.units_per_concept + total_read // READS_PER_UNIT
            effort.progress(work, effort.budget)
            yield count, keys
            quota = min(max(total_read // 16, SHORTEST_TURN), LONGEST_TURN)
            for branch in method.branches(left, split=len(queue) + 1 < MAX_BRANCHES):
                queue.append(pool.submit(turn, branch, quota))
            if queue and work > effort.budget:
                raise past_budget(f"{total:,} concepts")
    finally:
        pool.shutdown(cancel_futures=True)


def _ends_of_lattice(table: SearchTable) -> Bitsets:
    """The concepts that the kernels skip: the top, and the bottom if it has no row."""
    rows, columns = table.crosses.shape
    intents = [table.top] if rows >= table.min_support else []
    if table.min_support == 0 and rows and table.crosses.sizes.max() < columns:
        intents.append(np.ones(columns, np.bool_))
    return pack(np.array(intents, np.bool_).reshape(len(intents), columns))
