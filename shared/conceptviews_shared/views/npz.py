"""The `.npz` files that we write: versioned, repeatable to the byte, and mappable."""

import struct
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO
from warnings import catch_warnings, filterwarnings

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from conceptviews_shared.views.mapped import map_file, row_blocks

_LOCAL_HEADER = struct.Struct("<26xHH")
_ALIGNMENT = 64
_ZIP64_FIELD_BYTES = 20
_PADDING_FIELD = struct.Struct("<HH")
_PADDING_ID = 0xD935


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
        content.write(array[block].tobytes())


def map_array(path: Path, name: str) -> np.ndarray:
    """One array of a file from `write_npz`, read from disk only where it is used."""
    with path.open("rb") as file, zipfile.ZipFile(file) as archive:
        file.seek(archive.getinfo(f"{name}.npy").header_offset)
        file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        return map_file(path, dtype, shape, offset=file.tell())
