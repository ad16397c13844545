"""Reading users' `.npz` files: within limits, never as pickles, and in blocks."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import numpy as np
from numpy.lib import format as npy

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import Archive

NUMERIC = "biuf"


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype


class Npz:
    """The arrays of an archive, by name in any letter case."""

    def __init__(self, archive: Archive) -> None:
        self.name, self._archive = archive.name, archive
        self._paths = {path[:-4].lower(): path for path in archive.files if path.endswith(".npy")}

    def __contains__(self, key: str) -> bool:
        return key in self._paths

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
        values = self.read(key).ravel().tolist()
        return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]

    def blocks(self, key: str, rows: int) -> Iterator[np.ndarray]:
        with self._open(key) as (header, content):
            whole = self.read(key) if header.fortran_order else None
            for start in range(0, header.shape[0], rows):
                shape = (min(rows, header.shape[0] - start), *header.shape[1:])
                if whole is not None:
                    yield np.ascontiguousarray(whole[start : start + rows])
                else:
                    values = content.read(_bytes(shape, header))
                    yield np.frombuffer(values, header.dtype).reshape(shape)

    @contextmanager
    def _open(self, key: str) -> Iterator[tuple[Header, IO[bytes]]]:
        with self._archive.open(self._paths[key]) as content:
            header = self._header(key, content)
            if header.dtype.hasobject:
                raise BadInput(
                    f"{self.name}: {key!r} is a pickled object array, which could run code and is "
                    "never read. Save numbers or text, such as np.array(values, dtype=str)"
                )
            stored = self._archive.files[self._paths[key]] - content.tell()
            if _bytes(header.shape, header) > stored or min(header.shape, default=0) < 0:
                raise BadInput(f"{self.name}: {key!r} is cut short of its shape {header.shape}")
            yield header, content

    def _header(self, key: str, content: IO[bytes]) -> Header:
        try:
            old = npy.read_magic(content) == (1, 0)
            header = Header(
                *(npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(content)
            )
        except ValueError as error:
            raise BadInput(f"{self.name}: {key!r} is not a NumPy array") from error
        if not header.dtype.itemsize:
            raise BadInput(f"{self.name}: {key!r} is empty")
        return header


def _bytes(shape: tuple[int, ...], header: Header) -> int:
    return math.prod(shape) * header.dtype.itemsize


def read_labels(file: Npz, key: str, objects: int) -> np.ndarray:
    """One integer or one text an object, from those, a column of them or one-hot rows."""
    labels = file.read(key)
    if labels.shape[:1] != (objects,) or labels.ndim > 2 or not labels.size:
        raise BadInput(
            f"{file.name}: {key!r} has shape {labels.shape}, but there are {objects:,} objects"
        )
    if labels.dtype.kind in "SU" and labels.size == objects:
        return np.array(file.texts(key))
    if labels.dtype.kind not in NUMERIC:
        raise BadInput(f"{file.name}: {key!r} must hold one class number or name an object")
    if not np.isfinite(labels).all():
        raise BadInput(f"{file.name}: {key!r} holds NaN or infinity; mark no label with -1")
    if labels.size > objects:
        if not np.allclose(labels.sum(axis=1), 1, atol=1e-2):
            raise BadInput(f"{file.name}: the rows of {key!r} are not one-hot, one class an object")
        return labels.argmax(axis=1)
    if labels.dtype.kind == "f" and (labels != labels.round()).any():
        raise BadInput(f"{file.name}: {key!r} holds fractions, which are no classes")
    return labels.ravel().astype(np.int64)
