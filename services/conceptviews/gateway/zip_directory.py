"""What a zip file declares, read an entry at a time.

`zipfile` loads a whole directory before it gives the first entry, which for a data set of a million
images is more memory than a gateway has. The layouts are those of PKWARE's APPNOTE, section 4.3.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

_ENTRY = struct.Struct("<4s20xL3H12x")  # Unpacked size; lengths of name, extra fields and comment.
_END = struct.Struct("<12xL6x")  # The directory's length.
_END_64 = struct.Struct("<4s36xQ8x4s16x")  # The same, with the locator that follows it.
_EXTRA_FIELD = struct.Struct("<2H")
_LONGEST_COMMENT = 0xFFFF
_SEE_ZIP64 = 0xFFFFFFFF


def unpacked_sizes(file: BinaryIO) -> Iterator[int]:
    """Each entry's size. It stops where the file is damaged or no zip, which its job will say."""
    with suppress(struct.error):
        if file.read(4) != b"PK\x03\x04" or (start := _directory_start(file)) < 0:
            return
        file.seek(start)
        while True:
            signature, size, name, extra, comment = _ENTRY.unpack(file.read(_ENTRY.size))
            if signature != b"PK\x01\x02":
                return
            rest = file.read(name + extra + comment)
            yield _zip64_size(rest[name : name + extra]) if size == _SEE_ZIP64 else size


def _directory_start(file: BinaryIO) -> int:
    """Negative if there is none."""
    file_size = file.seek(0, os.SEEK_END)
    offset = file.seek(max(0, file_size - _END_64.size - _END.size - _LONGEST_COMMENT))
    tail = file.read()
    if (end := tail.rfind(b"PK\x05\x06", 0, len(tail) - _END.size + 4)) < 0:
        return -1
    if (end_64 := end - _END_64.size) >= 0:
        signature, length, locator = _END_64.unpack_from(tail, end_64)
        if (signature, locator) == (b"PK\x06\x06", b"PK\x06\x07"):
            return offset + end_64 - length
    return offset + end - _END.unpack_from(tail, end)[0]


def _zip64_size(extra: bytes) -> int:
    at = 0
    while True:
        tag, length = _EXTRA_FIELD.unpack_from(extra, at)
        at += _EXTRA_FIELD.size
        if tag == 1:
            return struct.unpack_from("<Q", extra, at)[0]
        at += length
