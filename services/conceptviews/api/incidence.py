"""A table of yes and no as a caller gives it: an array, lists, a sparse matrix or a DataFrame."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, issparse

from conceptviews_shared.blocks import blocks_of
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.bitsets import Flags
from conceptviews_shared.fca.crosses import Crosses, DenseCrosses, SparseCrosses, best_layout
from conceptviews_shared.fca.formats.cross_table import cross

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_CELLS = 2**18
_NEITHER = 2


def as_crosses(table: Any, objects: Sequence[object], attributes: Sequence[object]) -> Crosses:
    """A copy in Booleans. A cell such as 2 or 0.5 is refused, since it would pass for yes."""
    if not issparse(table):
        return best_layout(DenseCrosses(_as_flags(table, objects, attributes)), copy=True)
    if table.shape != (shape := (len(objects), len(attributes))):
        raise _misfit(table.shape, shape)
    cells = csr_array(table, copy=True)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    if (cells.data != 1).any():
        at = int(np.argmax(cells.data != 1))
        row = int(cells.indptr.searchsorted(at, "right")) - 1
        raise _neither(objects[row], cells.data[at], attributes[cells.indices[at]])
    return best_layout(SparseCrosses(cells.astype(np.bool_, copy=False)))


def frame_cells(table: "pd.DataFrame") -> NDArray:
    """A DataFrame's cells as numbers, with 0 for a missing value."""
    first, *others = {getattr(each, "subtype", each) for each in set(table.dtypes)} or [None]
    if not others and isinstance(first, np.dtype) and first.kind in "biuf":
        cells = table.to_numpy()
        return cells if cells.dtype.kind in "biu" else np.where(table.isna(), 0, cells)
    # Column by column, since one array of them all would hold a Python object for each cell.
    said = np.empty(table.shape, np.int8, "F")
    for at, (title, column) in enumerate(table.items()):
        said[:, at] = _meanings(column, missing=0)
        if len(rows := np.flatnonzero(said[:, at] == _NEITHER)):
            raise _neither(table.index[rows[0]], column.iloc[rows[0]], title)
    return said


def _meanings(cells: "NDArray | pd.Series", missing: int) -> NDArray[np.int8]:
    """1, 0 or `_NEITHER` for each cell. Each distinct one is read once."""
    import pandas as pd

    try:
        codes, distinct = pd.factorize(cells)
    except TypeError as error:
        raise BadInput(f"a cell of the incidence is neither yes nor no ({error})") from None
    said = (cross(str(cell).strip()) for cell in distinct)
    meanings = [_NEITHER if each is None else each for each in said]
    return np.array([*meanings, missing], np.int8)[codes]


def _as_flags(table: ArrayLike, objects: Sequence[object], attributes: Sequence[object]) -> Flags:
    cells, shape = _as_array(table), (len(objects), len(attributes))
    if cells.shape != shape and (cells.size or all(shape)):
        raise _misfit(cells.shape, shape)
    cells = cells.reshape(shape)
    if cells.dtype == np.bool_:
        return cells
    said = cells
    if cells.dtype.kind not in "iuf":
        said = _meanings(cells.ravel(), missing=_NEITHER).reshape(shape)
    flags = np.empty_like(said, np.bool_)
    # In blocks as they lie in memory, so that the second look at a cell finds it in the cache.
    lines, yes = (said.T, flags.T) if said.flags.f_contiguous else (said, flags)
    for at in blocks_of(len(lines), lines.shape[1], _BLOCK_CELLS):
        block = lines[at]
        crosses = np.count_nonzero(np.equal(block, 1, out=yes[at]))
        if crosses + np.count_nonzero(block == 0) < block.size:
            row, column = divmod(int(np.argmin((said == 0) | (said == 1))), len(attributes))
            raise _neither(objects[row], cells[row, column], attributes[column])
    return flags


def _as_array(table: Any) -> NDArray:
    if isinstance(table, list) and {*map(type, table)} == {list} and len({*map(len, table)}) == 1:
        with suppress(TypeError, ValueError):  # For small integers, this is ten times as quick.
            cells = b"".join(map(bytearray, table))
            return np.frombuffer(cells, np.uint8).reshape(len(table), len(table[0]))
    try:
        return np.asarray(table)
    except ValueError as error:
        raise BadInput("the rows of the incidence differ in length") from error


def _misfit(given: tuple[int, ...], named: tuple[int, int]) -> BadInput:
    return BadInput(f"the incidence has the shape {given}, but the names give {named}")


def _neither(*place: object) -> BadInput:
    row, cell, column = map(str, place)
    return BadInput(f"{row!r} has {cell!r} under {column!r}, which is neither yes nor no")
