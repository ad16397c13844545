"""Reading users' `.npz` files: within limits, never as pickles, and in blocks."""

import math
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np
from numpy.lib import format as npy

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import Archive

NUMERIC = "biuf"
# The header of a table names all its columns.
MAX_HEADER_BYTES = 2**20
_GATHERED_BYTES = 2**27


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype


class Npz:
    """The arrays of an archive, by name in any letter case."""

    def __init__(self, archive: Archive) -> None:
        self.name, self.archive = archive.name, archive
        self._paths = {path[:-4].lower(): path for path in archive.files if path.endswith(".npy")}

    def __contains__(self, key: str) -> bool:
        return key in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def require(self, key: str) -> Header:
        """The header of an array of numbers that must be there."""
        if key not in self:
            found = ", ".join(list(self._paths)[:10]) or "no arrays"
            raise BadInput(f"{self.name}: it has no array {key!r}; it holds {found}")
        with self._open(key) as (header, _):
            if header.dtype.kind not in NUMERIC:
                raise BadInput(f"{self.name}: {key!r} holds {header.dtype}, not real numbers")
            return header

    def read(self, key: str) -> np.ndarray:
        with self._open(key) as (header, content):
            values = np.frombuffer(content.read(_bytes(header.shape, header)), header.dtype)
        return values.reshape(header.shape, order="F" if header.fortran_order else "C")

    def texts(self, key: str) -> list[str]:
        return as_texts(self.read(key))

    def blocks(self, key: str, rows: int) -> Iterator[np.ndarray]:
        with self._open(key) as (header, content):
            if header.fortran_order:
                yield from _blocks_of_columns(content, header, rows)
                return
            for start in range(0, header.shape[0], rows):
                shape = (min(rows, header.shape[0] - start), *header.shape[1:])
                values = content.read(_bytes(shape, header))
                yield np.frombuffer(values, header.dtype).reshape(shape)

    @contextmanager
    def _open(self, key: str) -> Iterator[tuple[Header, IO[bytes]]]:
        with self.archive.open(self._paths[key]) as content:
            header = self._header(key, content)
            if header.dtype.hasobject:
                raise BadInput(
                    f"{self.name}: {key!r} is a pickled object array, which could run code and is "
                    "never read. Save numbers or text, such as np.array(values, dtype=str)"
                )
            stored = self.archive.files[self._paths[key]] - content.tell()
            if _bytes(header.shape, header) > stored or min(header.shape, default=0) < 0:
                raise BadInput(f"{self.name}: {key!r} is cut short of its shape {header.shape}")
            yield header, content

    def _header(self, key: str, content: IO[bytes]) -> Header:
        try:
            major, _ = npy.read_magic(content)
            read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
            header = Header(*read(content, max_header_size=MAX_HEADER_BYTES))
            if major == 3 and (names := header.dtype.names):  # NumPy offers no reader of UTF-8.
                header.dtype.names = tuple(name.encode("latin-1").decode() for name in names)
        except ValueError as error:
            raise BadInput(f"{self.name}: {key!r} is not a NumPy array") from error
        if not header.dtype.itemsize:
            raise BadInput(f"{self.name}: {key!r} is empty")
        return header


def _blocks_of_columns(content: IO[bytes], header: Header, rows: int) -> Iterator[np.ndarray]:
    """Of an array that is stored a column at a time, as the values of a DataFrame often are."""
    count, *others = header.shape
    columns = math.prod(others)
    at_once = rows * max(1, _GATHERED_BYTES // max(1, _bytes((rows, columns), header)))
    with SpooledTemporaryFile(_GATHERED_BYTES) as copy:
        shutil.copyfileobj(content, copy)
        for start in range(0, count, at_once):
            gathered = np.empty((columns, min(at_once, count - start)), header.dtype)
            for at, column in enumerate(gathered):
                copy.seek(_bytes((at * count + start,), header))
                copy.readinto(column.view(np.uint8))
            for block in np.split(gathered.T, range(rows, gathered.shape[1], rows)):
                yield np.ascontiguousarray(block.reshape(len(block), *others, order="F"))


def _bytes(shape: tuple[int, ...], header: Header) -> int:
    return math.prod(shape) * header.dtype.itemsize


def as_texts(values: np.ndarray) -> list[str]:
    listed = values.ravel().tolist()
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in listed]
