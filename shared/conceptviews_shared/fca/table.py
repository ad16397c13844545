"""A context arranged for the search.

The kernels' time grows with the width of a row, so a context with more attributes than objects is
searched transposed, unless it is too large for rows of bits. A concept is known by its *key*: its
intent in that table, over the distinct columns that reach the minimum support, rarest first.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import (
    Bitsets,
    Flags,
    Indices,
    full_set,
    pack,
    unpack,
    words_for,
)
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.crosses import Crosses
from conceptviews_shared.fca.kernels.words import kernel, lowest_bit


def derive(sets: Bitsets, table: Bitsets, elements: int) -> Bitsets:
    """For each set, the intersection of its members' rows of `table`, sets of `elements`."""
    common = np.tile(full_set(elements), (len(sets), 1))
    intersect(np.ascontiguousarray(sets), table, common)
    return common


def _derive_in(crosses: Crosses, sets: Bitsets) -> Bitsets:
    rows, columns = crosses.shape
    if crosses.packable:
        return derive(sets, crosses.bits, columns)
    common = [crosses.common(members) for members in unpack(sets, rows)]
    return pack(np.array(common, np.bool_).reshape(len(sets), columns))


@dataclass(frozen=True, eq=False)
class SearchTable:
    context: FormalContext
    min_support: int
    transposed: bool
    crosses: Crosses
    """The table's rows × the bits of a key."""
    kept: Indices
    """The attribute, or if transposed the object, that each of those bits stands for."""
    supports: NDArray[np.int64]
    """How many rows have each of those bits."""

    @classmethod
    def of(cls, context: FormalContext, min_support: int = 0) -> "SearchTable":
        objects, attributes = context.shape
        # Support can prune only where extents shrink as the search goes down.
        transposed = min_support == 0 and objects < attributes and context.crosses.packable
        rows, columns = context.crosses, context.crosses.transposed
        if transposed:
            rows, columns = columns, rows
        kept = columns.first_of_each()
        kept = kept[columns.sizes[kept] >= min_support]
        kept = kept[np.argsort(columns.sizes[kept], kind="stable")]
        return cls(
            context, min_support, transposed, rows.of_columns(kept), kept, columns.sizes[kept]
        )

    @property
    def rows(self) -> Bitsets:
        return self.crosses.bits

    @property
    def columns(self) -> Bitsets:
        return self.crosses.transposed.bits

    @cached_property
    def columns_by_word(self) -> Bitsets:
        return np.ascontiguousarray(self.columns.T)

    @property
    def words(self) -> int:
        return words_for(len(self.supports))

    @property
    def top(self) -> Flags:
        """The columns that every row has."""
        return self.supports == self.crosses.shape[0]

    @property
    def below_top(self) -> Flags:
        """The columns that only some rows have."""
        return (self.supports > 0) & ~self.top

    def rows_with(self, keys: Bitsets) -> Bitsets:
        """The concepts' extents in this table: their intents, if it is transposed."""
        return _derive_in(self.crosses.transposed, keys)

    def extents(self, keys: Bitsets) -> Bitsets:
        rows = self.rows_with(keys)
        return _derive_in(self.context.crosses.transposed, rows) if self.transposed else rows

    def intents(self, keys: Bitsets) -> Bitsets:
        rows = self.rows_with(keys)
        return rows if self.transposed else _derive_in(self.context.crosses, rows)


@kernel
def intersect(sets: Bitsets, table: Bitsets, common: Bitsets) -> None:
    """common[i] &= table[e] for each element e of sets[i], over the words that `common` has."""
    for at in range(len(sets)):
        for word in range(sets.shape[1]):
            rest = sets[at, word]
            while rest:
                element = 64 * word + lowest_bit(rest)
                rest &= rest - 1
                for other in range(common.shape[1]):
                    common[at, other] &= table[element, other]
