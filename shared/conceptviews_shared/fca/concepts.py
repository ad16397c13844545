"""Counting, streaming and storing the concepts of a context."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets, Flags, Indices, sizes, unpack
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.effort import (
    DEFAULT_EFFORT,
    MAX_STORED_BYTES,
    Effort,
    TooLarge,
    out_of_memory,
)
from conceptviews_shared.fca.search import Search
from conceptviews_shared.fca.table import SearchTable

_BLOCK_WORDS = 2**16


@dataclass(frozen=True)
class Count:
    concepts: int
    complete: bool
    """If not, the budget stopped the count, and `concepts` is a lower bound."""

    def exactly(self) -> int:
        """Raises TooLarge where there is only a lower bound."""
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
        """At least one run of these concepts, each so short that its extents and intents fit."""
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
