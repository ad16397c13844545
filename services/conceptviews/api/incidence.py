"""A table of yes and no as a caller gives it: an array, lists, a sparse matrix or a DataFrame."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array, issparse

from conceptviews_shared.blocks import blocks_of
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.bitsets import Flags
from conceptviews_shared.fca.crosses import Crosses, DenseCrosses, SparseCrosses, best_layout
from conceptviews_shared.fca.formats.spellings import crosses_in, factorize_texts

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_CELLS = 2**18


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
        place = row * shape[1] + int(cells.indices[at])
        raise _neither(objects, attributes, place, cells.data[at])
    return best_layout(SparseCrosses(cells.astype(np.bool_, copy=False)))


def frame_cells(table: "pd.DataFrame") -> NDArray:
    """A DataFrame's cells as numbers or Booleans, with 0 for a missing value."""
    first, *others = {getattr(each, "subtype", each) for each in set(table.dtypes)} or [None]
    if not others and isinstance(first, np.dtype) and first.kind in "biuf":
        cells = table.to_numpy()
        return cells if cells.dtype.kind in "biu" else np.where(table.isna(), 0, cells)
    # Column by column, since one array of them all would hold a Python object for each cell.
    flags = np.empty(table.shape, np.bool_, "F")
    for at, (title, column) in enumerate(table.items()):
        refusal = partial(_neither, table.index, [title])
        flags[:, at] = crosses_in(*_factorize(column, gaps=True), refusal)
    return flags


def _factorize(cells: Any, *, gaps: bool) -> tuple[NDArray, Iterable[object]]:
    """With `gaps`, a missing cell has the code -1, and otherwise a spelling."""
    import pandas as pd

    if isinstance(cells.dtype, pd.CategoricalDtype):
        return cells.array.codes, cells.dtype.categories
    if isinstance(cells.dtype, pd.StringDtype) and cells.dtype.storage != "python":
        return factorize_texts(cells)
    try:
        return pd.factorize(cells, use_na_sentinel=gaps)
    except TypeError as error:
        raise BadInput(f"a cell of the incidence is neither yes nor no ({error})") from None


def _as_flags(table: ArrayLike, objects: Sequence[object], attributes: Sequence[object]) -> Flags:
    cells, shape = _as_array(table), (len(objects), len(attributes))
    if cells.shape != shape and (cells.size or all(shape)):
        raise _misfit(cells.shape, shape)
    cells = cells.reshape(shape)
    if cells.dtype == np.bool_:
        return cells
    refusal = partial(_neither, objects, attributes)
    if cells.dtype.kind not in "iuf":
        return crosses_in(*_factorize(cells.ravel(), gaps=False), refusal).reshape(shape)
    flags = np.empty_like(cells, np.bool_)
    # In blocks as they lie in memory, so that the second look at a cell finds it in the cache.
    lines, yes = (cells.T, flags.T) if cells.flags.f_contiguous else (cells, flags)
    for at in blocks_of(len(lines), lines.shape[1], _BLOCK_CELLS):
        block = lines[at]
        crosses = np.count_nonzero(np.equal(block, 1, out=yes[at]))
        if crosses + np.count_nonzero(block == 0) < block.size:
            place = int(np.argmin((cells == 0) | (cells == 1)))
            raise refusal(place, cells.flat[place])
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


def _neither(
    objects: Sequence[object], attributes: Sequence[object], place: int, cell: object
) -> BadInput:
    row, column = divmod(place, len(attributes))
    owner, value, title = map(str, (objects[row], cell, attributes[column]))
    return BadInput(f"{owner!r} has {value!r} under {title!r}, which is neither yes nor no")
