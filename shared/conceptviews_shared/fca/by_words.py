"""The search's branches where a row is a bitset."""

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets, pack, unpack
from conceptviews_shared.fca.kernels.lanes import LANES
from conceptviews_shared.fca.kernels.narrow import UNTRIED, search_narrow
from conceptviews_shared.fca.kernels.wide import search_wide
from conceptviews_shared.fca.table import SearchTable

_DEPTH_PER_TURN = 64


class ByWords:
    """A branch is a stack of frames."""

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
        """Splitting deals the untried attributes out in turn."""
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
