"""FIMI transactions: a line is an object, and its numbers are its attributes."""

import re

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.crosses import SparseCrosses, best_layout
from conceptviews_shared.fca.formats.source import Source, quoted
from conceptviews_shared.fca.kernels.words import kernel

_SEPARATORS = str.maketrans(",;\t", "   ")
_ITEM_LIMIT = 10**18
_ZERO, _NINE, _COMMENT, _COMMA, _SEMICOLON, _LINE_FEED, _RETURN = b"09#,;\n\r"


def read(source: Source) -> FormalContext:
    """Objects are named by their place, from 1. Empty lines and `#` comments are not objects."""
    text = source.text()
    if not text.isascii():
        text = re.sub(r"[^\S\r\n]", " ", text)
    raw = np.frombuffer(f"{text}\n".encode(), np.uint8)
    items, starts = np.empty(len(raw) // 2, np.int64), np.zeros(len(raw) // 2 + 1, np.int64)
    objects = _parse(raw, items, starts)
    if objects < 0:
        raise _stray_item(source)
    if objects == 0:
        raise source.error("the file has no transactions")
    items = items[: starts[objects]]
    if items.max(initial=0) < len(raw):  # Then counting is quicker than sorting.
        occurs = np.bincount(items) > 0
        attributes, columns = np.flatnonzero(occurs), (occurs.cumsum(dtype=np.int32) - 1)[items]
    else:
        attributes, columns = np.unique(items, return_inverse=True)
    crosses = SparseCrosses.of(starts[: objects + 1], columns, len(attributes))
    return FormalContext(range(1, objects + 1), attributes.tolist(), best_layout(crosses))


@kernel
def _parse(raw: NDArray[np.uint8], items: NDArray[np.int64], starts: NDArray[np.int64]) -> int:
    """Fill in the items, and where each object's start. Returns the number of objects, or -1."""
    objects, filled, item, is_object, is_comment = 0, 0, -1, False, False
    for byte in raw:
        if _ZERO <= byte <= _NINE and not is_comment:
            if item >= _ITEM_LIMIT // 10:
                return -1
            item, is_object = 10 * max(item, 0) + byte - _ZERO, True
            continue
        if item >= 0:
            items[filled], filled, item = item, filled + 1, -1
        if byte in (_LINE_FEED, _RETURN):
            objects += is_object
            starts[objects], is_object, is_comment = filled, False, False
        elif is_comment or (byte == _COMMENT and not is_object):
            is_comment = True
        elif byte in (_COMMA, _SEMICOLON):
            is_object = True
        elif not (9 <= byte <= 12 or 28 <= byte <= 32):  # What `str.split` takes for a space.
            return -1
    return objects


def _stray_item(source: Source) -> BadInput:
    line, stray = next(
        (number, item)
        for text, number in zip(*source.lines(), strict=True)
        if not text.startswith("#")
        for item in text.translate(_SEPARATORS).split()
        if not re.fullmatch(r"[0-9]{1,18}", item)
    )
    return source.error(f"an item is a whole number, but found {quoted(stray)}", line)
