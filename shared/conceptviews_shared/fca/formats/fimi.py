"""FIMI transactions: a line is an object, and its numbers are its attributes."""

import re

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.crosses import SparseCrosses
from conceptviews_shared.fca.formats.source import Source, quoted

_LINES_AT_ONCE = 2**14
_SEPARATORS = str.maketrans(",;\t", "   ")
_ITEM_LIMIT = 10**18
_END_OF_LINE = -1


def read(source: Source) -> FormalContext:
    """Objects are named by their place, from 1. Empty lines and `#` comments are not objects."""
    stripped = map(str.strip, source.text().replace("\r", "\n").split("\n"))
    lines = [line for line in stripped if line and not line.startswith("#")]
    if not lines:
        raise source.error("the file has no transactions")
    lengths, pieces = [], []
    for start in range(0, len(lines), _LINES_AT_ONCE):
        numbers = _numbers(lines[start : start + _LINES_AT_ONCE], source)
        lengths.append(np.diff(np.flatnonzero(numbers == _END_OF_LINE), prepend=-1) - 1)
        items, places = np.unique(numbers[numbers != _END_OF_LINE], return_inverse=True)
        pieces.append((items, places.astype(np.int32)))
    attributes = np.unique(np.concatenate([items for items, _ in pieces]))
    columns = [attributes.searchsorted(items).astype(np.int32)[places] for items, places in pieces]
    starts = np.append(0, np.concatenate(lengths).cumsum())
    crosses = SparseCrosses.of(starts, np.concatenate(columns), len(attributes))
    return FormalContext(map(str, range(1, len(lines) + 1)), map(str, attributes), crosses)


def _numbers(lines: list[str], source: Source) -> NDArray[np.int64]:
    """Each line's items, and then _END_OF_LINE."""
    text = "\n".join([*lines, ""]).translate(_SEPARATORS)
    if text.encode().translate(None, b"0123456789 \n"):
        if re.search(r"[^0-9\s]", text):
            raise _stray_item(source)
        text = re.sub(r"[^\S\n]", " ", text)
    numbers = np.fromstring(text.replace("\n", f" {_END_OF_LINE} "), np.int64, sep=" ")
    if numbers.max() >= _ITEM_LIMIT:  # Also one that is too long to be read.
        raise _stray_item(source)
    return numbers


def _stray_item(source: Source) -> BadInput:
    line, stray = next(
        (line.number, item)
        for line in source.lines()
        if not line.text.startswith("#")
        for item in line.text.translate(_SEPARATORS).split()
        if not re.fullmatch(r"[0-9]{1,18}", item)
    )
    return source.error(f"an item is a whole number, but found {quoted(stray)}", line)
