"""The search's branches where a row is the list of its attributes."""

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.lists import Walk, lists_of, new_walk, search_lists
from conceptviews_shared.fca.table import SearchTable

# A branch takes room for every cross, so a large table gets fewer.
_FEWEST_BRANCHES, _MOST_BRANCHES = 2, 8
_ROOM = 2**26


class ByLists:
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
