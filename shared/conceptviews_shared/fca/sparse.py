"""A relation that takes room for its crosses alone."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from conceptviews_shared.fca.bitsets import Bitsets, Flags, Indices, words_for
from conceptviews_shared.fca.crosses import Crosses
from conceptviews_shared.fca.effort import TooLarge

MAX_TABLE_BYTES = 2**29
"""For all cells, as bits or as bytes, where a task cannot do without them."""


class SparseCrosses(Crosses):
    """From a Boolean matrix that stores no blank, no cell twice, and each line in order."""

    def __init__(self, matrix: csr_array | csc_array) -> None:
        self._matrix, self.shape = matrix, matrix.shape
        self.packable = self.shape[0] * self.shape[1] <= 8 * MAX_TABLE_BYTES

    @classmethod
    def of(cls, starts: NDArray, columns: NDArray, width: int) -> "SparseCrosses":
        """Row i has `columns[starts[i] : starts[i + 1]]`, in any order and perhaps repeated."""
        kind = np.int32 if max(len(columns), width) < 2**31 else np.int64
        parts = np.ones(len(columns), np.bool_), columns.astype(kind), starts.astype(kind)
        lists = csr_array(parts, (len(starts) - 1, width))
        lists.sum_duplicates()
        return cls(lists)

    @cached_property
    def lists(self) -> csr_array:
        return self._matrix.tocsr()

    @cached_property
    def flags(self) -> Flags:
        self._check_room(MAX_TABLE_BYTES)
        return np.asarray(self._matrix.toarray("C"))

    @cached_property
    def bits(self) -> Bitsets:
        self._check_room(8 * MAX_TABLE_BYTES)
        rows, words, columns = self.shape[0], words_for(self.shape[1]), self.lists.indices
        bits = np.zeros(rows * words, np.int64)
        places = np.repeat(words * np.arange(rows), self.sizes) + (columns >> 6)
        np.add.at(bits, places, np.int64(1) << (columns & 63))
        return bits.reshape(rows, words)

    def _check_room(self, cells: int) -> None:
        if self.shape[0] * self.shape[1] > cells:
            more, fewer = sorted(self.shape, reverse=True)
            raise TooLarge(
                f"this needs a table of all {more:,} × {fewer:,} cells, "
                f"and at most {cells:,} are allowed",
                by_support=False,
            )

    @cached_property
    def turned(self) -> "SparseCrosses":
        return SparseCrosses(self._matrix.T)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        if self._matrix.format == "csr":
            return np.diff(self._matrix.indptr).astype(np.int64)
        return np.bincount(self._matrix.indices, minlength=self.shape[0])

    def of_rows(self, rows: Indices) -> "SparseCrosses":
        return SparseCrosses(self.lists[rows])

    def of_columns(self, columns: Indices) -> "SparseCrosses":
        return self.turned.of_rows(columns).turned

    def first_of_each(self) -> Indices:
        first: dict[bytes, int] = {}
        for row, (start, stop) in enumerate(pairwise(self.lists.indptr.tolist())):
            first.setdefault(self.lists.indices[start:stop].tobytes(), row)
        return np.fromiter(first.values(), np.intp)

    def common(self, rows: Flags | Indices) -> Flags:
        chosen = self.lists[np.flatnonzero(rows) if rows.dtype == np.bool_ else rows]
        return np.bincount(chosen.indices, minlength=self.shape[1]) == chosen.shape[0]
