"""Checking what a caller hands to a `Context`."""

import difflib
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.bitsets import Flags, Indices
from conceptviews_shared.fca.crosses import Crosses, DenseCrosses
from conceptviews_shared.fca.formats.cross_table import cross
from conceptviews_shared.fca.limits import MAX_SUPPORT
from conceptviews_shared.fca.sparse import SparseCrosses

Names = str | int | Iterable[str | int]
"""Numbers too, as in the default index of pandas."""


def as_crosses(table: Any, objects: Sequence[str], attributes: Sequence[str]) -> Crosses:
    """A copy in Booleans. A cell such as 2 or 0.5 is refused, since it would pass for yes."""
    if not issparse(table):
        return DenseCrosses(_as_flags(table, objects, attributes))
    if table.shape != (shape := (len(objects), len(attributes))):
        raise _misfit(table.shape, shape)
    cells = csr_array(table, copy=True)
    cells.sum_duplicates()
    cells.eliminate_zeros()
    if (cells.data != 1).any():
        at = int(np.argmax(cells.data != 1))
        row = int(cells.indptr.searchsorted(at, "right")) - 1
        raise _neither(objects[row], cells.data[at], attributes[cells.indices[at]])
    return SparseCrosses(cells.astype(np.bool_))


def _as_flags(table: ArrayLike, objects: Sequence[str], attributes: Sequence[str]) -> Flags:
    shape = len(objects), len(attributes)
    try:
        cells = np.asarray(table)
    except ValueError as error:
        raise BadInput("the rows of the incidence differ in length") from error
    if cells.shape != shape and (cells.size or all(shape)):
        raise _misfit(cells.shape, shape)
    if cells.dtype.kind in "biuf":
        yes, no = cells == 1, cells == 0
    else:
        said = np.frompyfunc(lambda cell: cross(str(cell).strip()), 1, 1)(cells)
        yes, no = np.equal(said, True), np.equal(said, False)
    if not (yes | no).all():
        row, column = divmod(int(np.argmin(yes | no)), len(attributes))
        raise _neither(objects[row], cells[row, column], attributes[column])
    return np.asarray(yes, np.bool_).reshape(shape)


def _misfit(given: tuple[int, ...], named: tuple[int, int]) -> BadInput:
    return BadInput(f"the incidence has the shape {given}, but the names give {named}")


def _neither(row: str, cell: object, column: str) -> BadInput:
    return BadInput(f"{row!r} has {str(cell)!r} under {column!r}, which is neither yes nor no")


def positions(names: Names, among: Sequence[str], kind: str) -> Indices:
    """One name stands for a set of one, and not for its letters."""
    found, places = [], {name: at for at, name in enumerate(among)}
    if isinstance(names, str) or not isinstance(names, Iterable):
        names = [names]
    for name in map(str, names):
        if name not in places:
            nearest = difflib.get_close_matches(name, among, n=1, cutoff=0)
            hint = f"; the nearest is {nearest[0]!r}" if nearest else ""
            raise BadInput(f"no {kind} is named {name!r}{hint}")
        found.append(places[name])
    return np.array(found, np.intp)


def as_support(min_support: object) -> int:
    if not isinstance(min_support, Integral) or not 0 <= int(min_support) <= MAX_SUPPORT:
        raise BadInput(f"min_support is a number of objects, not {min_support!r}")
    return int(min_support)


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """Such as 1e9, too."""
    if isinstance(value, int | float | np.integer) and least <= value <= most and value % 1 == 0:
        return int(value)
    raise BadInput(f"{name}: expected a whole number from {least} to {most:,}, but got {value!r}")
