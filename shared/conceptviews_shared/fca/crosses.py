"""Which object of a context has which attribute. A cell that says yes is a *cross*.

A table is stored either as a byte for each cell or as lists of its crosses. `best_layout` chooses
from the data, so the form in which a table was given has no effect on later work.
"""

import math
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca import bitsets
from conceptviews_shared.fca.bitsets import Bitsets, Flags, Indices
from conceptviews_shared.fca.effort import TooLarge
from conceptviews_shared.fca.kernels.words import kernel, lowest_bit

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

MAX_TABLE_BYTES = 2**29
"""For all cells, as bits or as bytes, where a task cannot do without them."""
_SMALL_CELLS = 2**18
_CELLS_PER_CROSS = 16


class DenseCrosses:
    """Rows × columns, with a byte for each cell. `SparseCrosses` has the same members."""

    packable = True
    """Whether there is room for `bits`."""

    def __init__(self, flags: Flags) -> None:
        self.flags, self.shape = flags, flags.shape

    @cached_property
    def bits(self) -> Bitsets:
        return bitsets.pack(self.flags)

    @cached_property
    def lists(self) -> "csr_array":
        """Each row's columns, in ascending order."""
        return _lists(*members(self.bits), self.shape[1])

    @cached_property
    def transposed(self) -> "DenseCrosses":
        return DenseCrosses(self.flags.T)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """Each row's number of crosses."""
        return bitsets.sizes(self.bits)

    def of_rows(self, rows: Indices) -> "DenseCrosses":
        return DenseCrosses(self.flags[rows])

    def of_columns(self, columns: Indices) -> "DenseCrosses":
        return DenseCrosses(self.flags.take(columns, axis=1))

    def first_of_each(self) -> Indices:
        """Where each distinct row occurs first, in ascending order."""
        return bitsets.first_of_each(self.bits)

    def common(self, rows: Flags | Indices) -> Flags:
        """The columns in which all these rows have a cross."""
        return np.asarray(self.flags[rows].all(axis=0))


class SparseCrosses:
    """From a Boolean matrix that stores no blank, no cell twice, and each line in order."""

    def __init__(self, matrix: "csr_array | csc_array", *, was_dense: bool = False) -> None:
        """A table that `was_dense` has fitted in memory once, so its cells have no limit."""
        self._matrix, self.shape, self._was_dense = matrix, matrix.shape, was_dense
        self.packable = was_dense or math.prod(self.shape) <= 8 * MAX_TABLE_BYTES

    @classmethod
    def of(cls, starts: NDArray, columns: NDArray, width: int) -> "SparseCrosses":
        """Row i has `columns[starts[i] : starts[i + 1]]`, in any order and perhaps repeated."""
        lists = _lists(starts, columns, width)
        lists.sum_duplicates()
        return cls(lists)

    @cached_property
    def lists(self) -> "csr_array":
        return self._matrix.tocsr()

    @cached_property
    def flags(self) -> Flags:
        self._check_room(MAX_TABLE_BYTES)
        return np.asarray(self._matrix.toarray("C"))

    @cached_property
    def bits(self) -> Bitsets:
        self._check_room(8 * MAX_TABLE_BYTES)
        rows, words, columns = self.shape[0], bitsets.words_for(self.shape[1]), self.lists.indices
        bits = np.zeros(rows * words, np.int64)
        places = np.repeat(words * np.arange(rows), self.sizes) + (columns >> 6)
        np.add.at(bits, places, np.int64(1) << (columns & 63))
        return bits.reshape(rows, words)

    def _check_room(self, cells: int) -> None:
        if math.prod(self.shape) > cells and not self._was_dense:
            more, fewer = sorted(self.shape, reverse=True)
            raise TooLarge(
                f"this needs a table of all {more:,} × {fewer:,} cells, "
                f"and at most {cells:,} are allowed",
                by_support=False,
            )

    @cached_property
    def transposed(self) -> "SparseCrosses":
        return SparseCrosses(self._matrix.T, was_dense=self._was_dense)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        if self._matrix.format == "csr":
            return np.diff(self._matrix.indptr).astype(np.int64)
        return np.bincount(self._matrix.indices, minlength=self.shape[0])

    def of_rows(self, rows: Indices) -> "SparseCrosses":
        return SparseCrosses(self.lists[rows], was_dense=self._was_dense)

    def of_columns(self, columns: Indices) -> "SparseCrosses":
        return self.transposed.of_rows(columns).transposed

    def first_of_each(self) -> Indices:
        first: dict[bytes, int] = {}
        for row, (start, stop) in enumerate(pairwise(self.lists.indptr.tolist())):
            first.setdefault(self.lists.indices[start:stop].tobytes(), row)
        return np.fromiter(first.values(), np.intp)

    def common(self, rows: Flags | Indices) -> Flags:
        chosen = self.lists[np.flatnonzero(rows) if rows.dtype == np.bool_ else rows]
        return np.bincount(chosen.indices, minlength=self.shape[1]) == chosen.shape[0]


Crosses = DenseCrosses | SparseCrosses


def best_layout(table: Crosses, *, copy: bool = False) -> Crosses:
    """Lists for a large table with few crosses, and otherwise cells where they fit.

    With `copy`, the result shares no memory with a dense `table`.
    """
    cells = math.prod(table.shape)
    if isinstance(table, SparseCrosses):
        few = cells > _SMALL_CELLS and table.lists.nnz * _CELLS_PER_CROSS < cells
        return table if few or cells > MAX_TABLE_BYTES else DenseCrosses(table.flags)
    if cells > _SMALL_CELLS:
        # A DataFrame lies column by column, and reading it by rows would take ten times as long.
        lines = table.transposed if table.flags.flags.f_contiguous else table
        if lines.sizes.sum() * _CELLS_PER_CROSS < cells:
            return SparseCrosses(lines.lists if lines is table else lines.lists.T, was_dense=True)
    return DenseCrosses(table.flags.copy()) if copy else table


def _lists(starts: NDArray, columns: NDArray, width: int) -> "csr_array":
    from scipy.sparse import csr_array

    kind = np.int32 if max(len(columns), width) < 2**31 else np.int64
    parts = np.ones(len(columns), np.bool_), columns.astype(kind), starts.astype(kind)
    return csr_array(parts, (len(starts) - 1, width))


def members(sets: Bitsets) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """Where each set's members start and the last set's end, and those members in order."""
    starts = np.append(0, bitsets.sizes(sets).cumsum())
    _list_members(sets, listed := np.empty(starts[-1], np.int32))
    return starts, listed


@kernel
def _list_members(sets: Bitsets, listed: NDArray[np.int32]) -> None:
    filled = 0
    for at in range(len(sets)):
        for word in range(sets.shape[1]):
            rest = sets[at, word]
            while rest:
                listed[filled] = 64 * word + lowest_bit(rest)
                rest &= rest - 1
                filled += 1
