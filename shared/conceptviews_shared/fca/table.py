"""A context arranged for the search.

The kernels' time grows with the width of a row, so a context with more attributes than objects is
searched transposed. A concept is known by its *key*: its intent in that table, over the distinct
columns that reach the minimum support, rarest first.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets, Flags, first_of_each, full_set, pack, sizes
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.kernels.derive import intersect


def derive(sets: Bitsets, table: Bitsets, elements: int) -> Bitsets:
    """For each set, the intersection of its members' rows of `table`, sets of `elements`."""
    common = np.tile(full_set(elements), (len(sets), 1))
    intersect(np.ascontiguousarray(sets), table, common)
    return common


@dataclass(frozen=True, eq=False)
class SearchTable:
    context: FormalContext
    min_support: int
    transposed: bool
    incidence: Flags
    """The table's rows × the bits of a key."""
    columns: Bitsets

    @classmethod
    def of(cls, context: FormalContext, min_support: int = 0) -> "SearchTable":
        objects, attributes = context.shape
        # Support can prune only where extents shrink as the search goes down.
        transposed = min_support == 0 and objects < attributes
        incidence = context.incidence.T if transposed else context.incidence
        columns = context.rows if transposed else context.columns
        supports = sizes(columns)
        kept = first_of_each(columns)
        kept = kept[supports[kept] >= min_support]
        kept = kept[np.argsort(supports[kept], kind="stable")]
        return cls(context, min_support, transposed, incidence.take(kept, axis=1), columns[kept])

    @cached_property
    def rows(self) -> Bitsets:
        return pack(self.incidence)

    @cached_property
    def columns_by_word(self) -> Bitsets:
        return np.ascontiguousarray(self.columns.T)

    @property
    def words(self) -> int:
        return self.rows.shape[1]

    def rows_with(self, keys: Bitsets) -> Bitsets:
        """The concepts' extents in this table: their intents, if it is transposed."""
        return derive(keys, self.columns, len(self.incidence))

    def extents(self, keys: Bitsets) -> Bitsets:
        if self.transposed:
            return derive(self.rows_with(keys), self.context.columns, len(self.context.objects))
        return self.rows_with(keys)

    def intents(self, keys: Bitsets) -> Bitsets:
        if self.transposed:
            return self.rows_with(keys)
        return derive(self.rows_with(keys), self.context.rows, len(self.context.attributes))
