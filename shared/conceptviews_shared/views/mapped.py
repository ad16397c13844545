"""Arrays that stay in their files, so that a view may be larger than memory.

Each page that is read counts as this process's memory until it is given back. `row_blocks` gives
them all back between its blocks, and `take_rows` does so for rows that lie all over a file.

The `.npz` files that we write are repeatable to the byte, and aligned so that they can be mapped.
"""

import mmap
import struct
import threading
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Literal, cast
from warnings import catch_warnings, filterwarnings
from weakref import WeakSet

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, DTypeLike, NDArray

from conceptviews_shared.blocks import blocks_of

BLOCK_CELLS = 2**22
RESIDENT_BYTES = 2**26
"""An array of up to this size may stay in memory whole."""

_large: WeakSet[mmap.mmap] = WeakSet()
_lock = threading.Lock()
_LOCAL_HEADER = struct.Struct("<26xHH")
_ALIGNMENT = 64
_ZIP64_FIELD_BYTES = 20
_PADDING_FIELD = struct.Struct("<HH")
_PADDING_ID = 0xD935


def map_file(
    path: Path | IO[bytes],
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


def map_rows(
    blocks: Iterable[np.ndarray], shape: tuple[int, ...], folder: Path | None
) -> np.ndarray:
    """Blocks of rows as one float32 matrix, in a temporary file that lasts as long as it does."""
    with TemporaryFile(dir=folder) as file:
        file.writelines(np.ascontiguousarray(block, np.float32).data for block in blocks)
        file.flush()
        return map_file(file, np.float32, shape)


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
    for block in blocks_of(rows, width, BLOCK_CELLS):
        if block.start:
            release_pages()
        yield block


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


def write_npz(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    """Write arrays uncompressed and aligned, because BLAS copies a mapped array that is not."""
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            header = _LOCAL_HEADER.size + len(member.filename) + _ZIP64_FIELD_BYTES
            padding = -(file.tell() + header + _PADDING_FIELD.size) % _ALIGNMENT
            member.extra = _PADDING_FIELD.pack(_PADDING_ID, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as content, catch_warnings():
                filterwarnings("ignore", "Stored array in format")  # A table's columns, in UTF-8.
                _write_array(content, np.asarray(array, order="C"))


def _write_array(content: IO[bytes], array: np.ndarray) -> None:
    """A matrix goes in blocks, since it may be mapped."""
    if array.ndim != 2 or array.dtype.kind not in "biuf":
        npy.write_array(content, array, allow_pickle=False)
        return
    npy.write_array_header_1_0(content, npy.header_data_from_array_1_0(array))
    for block in row_blocks(*array.shape):
        content.write(array[block].data)


def map_array(path: Path, name: str) -> np.ndarray:
    """One array of a file from `write_npz`, read from disk only where it is used."""
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        file.seek(archive.getinfo(f"{name}.npy").header_offset)
        file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        return map_file(path, dtype, shape, offset=file.tell())
