"""The incidence relation of a context, without its names."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets, Flags, Indices, first_of_each, pack, sizes

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Crosses(ABC):
    """Rows × columns. Each row is the set of the columns in which it has a cross."""

    shape: tuple[int, int]
    packable = True
    """Whether there is room for `bits`."""

    @property
    @abstractmethod
    def flags(self) -> Flags: ...

    @property
    @abstractmethod
    def bits(self) -> Bitsets: ...

    @property
    @abstractmethod
    def lists(self) -> "csr_array":
        """Each row's columns, in ascending order."""

    @property
    @abstractmethod
    def turned(self) -> "Crosses":
        """Columns × rows."""

    @property
    @abstractmethod
    def sizes(self) -> NDArray[np.int64]:
        """Each row's number of crosses."""

    @abstractmethod
    def of_rows(self, rows: Indices) -> "Crosses": ...

    @abstractmethod
    def of_columns(self, columns: Indices) -> "Crosses": ...

    @abstractmethod
    def first_of_each(self) -> Indices:
        """Where each distinct row occurs first, in ascending order."""

    @abstractmethod
    def common(self, rows: Flags | Indices) -> Flags:
        """The columns in which all these rows have a cross."""


class DenseCrosses(Crosses):
    """A byte for each cell."""

    def __init__(self, flags: Flags) -> None:
        self._flags, self.shape = flags, flags.shape

    @property
    def flags(self) -> Flags:
        return self._flags

    @cached_property
    def bits(self) -> Bitsets:
        return pack(self.flags)

    @cached_property
    def lists(self) -> "csr_array":
        from scipy.sparse import csr_array

        columns = np.flatnonzero(self.flags) % max(1, self.shape[1])
        starts = np.append(0, self.sizes.cumsum())
        return csr_array((np.ones(len(columns), np.bool_), columns, starts), self.shape)

    @cached_property
    def turned(self) -> "DenseCrosses":
        return DenseCrosses(self.flags.T)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        return sizes(self.bits)

    def of_rows(self, rows: Indices) -> "DenseCrosses":
        return DenseCrosses(self.flags[rows])

    def of_columns(self, columns: Indices) -> "DenseCrosses":
        return DenseCrosses(self.flags.take(columns, axis=1))

    def first_of_each(self) -> Indices:
        return first_of_each(self.bits)

    def common(self, rows: Flags | Indices) -> Flags:
        return np.asarray(self.flags[rows].all(axis=0))
