"""Burmeister's format: `B`, perhaps a name, two counts, the names, and rows of `X` and `.`."""

import re
from collections.abc import Sequence

import numpy as np

from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.formats.source import Line, Source, quoted

_COUNT = re.compile(r"[0-9]{1,12}")
_NO_MARK = 2
_MEANINGS = bytes(1 if byte in b"Xx1" else 0 if byte in b".0" else _NO_MARK for byte in range(256))


def read(source: Source) -> FormalContext:
    first, *lines = source.lines()
    if first.text.upper() != "B":
        raise source.error(f"expected 'B', but found {quoted(first.text)}", first.number)
    objects, attributes, body = _header(source, lines)
    names, rows = body[: objects + attributes], body[objects + attributes :]
    incidence = source.empty_table(objects, attributes)
    for at, row in enumerate(rows):
        marks = "".join(row.text.split())
        cells = marks.encode().translate(_MEANINGS)
        if _NO_MARK in cells:
            cause = f"has {quoted(marks[cells.index(_NO_MARK)])}, but a cell is 'X' or '.'"
        elif len(cells) != attributes:
            cause = f"has {len(cells)} cells, but there are {attributes} attributes"
        else:
            incidence[at] = np.frombuffer(cells, np.bool_)
            continue
        raise source.error(f"the row of {quoted(names[at].text)} {cause}", row.number)
    texts = [line.text for line in names]
    return FormalContext(texts[:objects], texts[objects:], incidence)


def _header(source: Source, lines: Sequence[Line]) -> tuple[int, int, Sequence[Line]]:
    """The counts and what follows. A name may be a number, so the file's length decides."""
    misfits = []
    for start in (0, 1):
        counts, body = lines[start : start + 2], lines[start + 2 :]
        if len(counts) == 2 and all(_COUNT.fullmatch(line.text) for line in counts):
            objects, attributes = (int(line.text) for line in counts)
            needed = objects + attributes + (objects if attributes else 0)
            if needed == len(body):
                return objects, attributes, body
            where = body[needed] if needed < len(body) else lines[-1]
            cause = (
                f"the file {'goes on' if needed < len(body) else 'ends'} here, but the {objects} "
                f"objects and {attributes} attributes of lines {counts[0].number} and "
                f"{counts[1].number} take {needed} lines of names and rows, not {len(body)}"
            )
            misfits.append(source.error(cause, where.number))
    if misfits:
        raise misfits[0]
    stray = next((line for line in lines[1:3] if not _COUNT.fullmatch(line.text)), None)
    if lines and lines[0].number > 2 and not _COUNT.fullmatch(lines[0].text):
        stray = lines[0]
    cause = "expected the numbers of objects and of attributes, one a line"
    if stray is None:
        raise source.error(f"{cause}, but the file ends", lines[-1].number if lines else 1)
    raise source.error(f"{cause}, but found {quoted(stray.text)}", stray.number)


def write(context: FormalContext) -> bytes:
    """A name takes one line, so breaks within it become spaces."""
    names = (re.sub(r"[\r\n]+", " ", name).strip() for name in context.objects + context.attributes)
    head = ["B", "", *map(str, context.shape), "", *(name or "?" for name in names), ""]
    cells = ord(".") + context.incidence * np.uint8(ord("X") - ord("."))
    rows = np.pad(cells, [(0, 0), (0, 1)], constant_values=ord("\n"))
    return "\n".join(head).encode() + rows.tobytes()
