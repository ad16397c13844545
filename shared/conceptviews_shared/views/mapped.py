"""Arrays that stay in their files, so that a view may be larger than memory.

Each page that is read counts as this process's memory until it is given back. `row_blocks` gives
them all back between its blocks, and `take_rows` does so for rows that lie all over a file.
"""

import mmap
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, cast
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike, NDArray

BLOCK_CELLS = 2**22
RESIDENT_BYTES = 2**26
"""An array of up to this size may stay in memory whole."""

_large: WeakSet[mmap.mmap] = WeakSet()
_lock = threading.Lock()


def map_file(
    path: Path,
    dtype: DTypeLike,
    shape: tuple[int, ...],
    mode: Literal["r", "w+"] = "r",
    offset: int = 0,
) -> np.ndarray:
    """As `np.memmap`, and known to `release_pages`."""
    array = np.memmap(path, dtype, mode, offset, shape)
    if array.nbytes > RESIDENT_BYTES:
        with _lock:
            _large.add(cast(mmap.mmap, array.base))
    return np.asarray(array)


def release_pages() -> None:
    """Nothing is lost: what was read or written stays in the system's cache, or in the file."""
    with _lock:
        mappings = list(_large)
    for mapping in mappings:
        mapping.madvise(mmap.MADV_DONTNEED)


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Cut `rows` into runs of a few million cells, so that temporaries stay small.

    What one run has read of a mapped view leaves memory before the next.
    """
    step = max(1, BLOCK_CELLS // max(1, width))
    for start in range(0, rows, step):
        if start:
            release_pages()
        yield slice(start, min(start + step, rows))


def take_rows(matrix: np.ndarray, rows: slice | NDArray[np.integer]) -> np.ndarray:
    """`matrix[rows]`, a stretch of the file at a time, since a row brings its neighbours along."""
    if isinstance(rows, slice) or matrix.nbytes <= RESIDENT_BYTES or not _large:
        return matrix[rows]
    taken = np.empty((len(rows), *matrix.shape[1:]), matrix.dtype)
    stretches = rows // max(1, RESIDENT_BYTES // matrix[0].nbytes)
    order = np.argsort(stretches, kind="stable")
    for places in np.split(order, 1 + np.flatnonzero(np.diff(stretches[order]))):
        taken[places] = matrix[rows[places]]
        release_pages()
    return taken
