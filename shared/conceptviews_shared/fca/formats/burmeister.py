"""Burmeister's format: `B`, perhaps a name, two counts, the names, and rows of `X` and `.`."""

import re

import numpy as np

from conceptviews_shared.blocks import blocks_of
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.formats.source import Source, quoted
from conceptviews_shared.files.text import decode, split_lines

_COUNT = re.compile(r"[0-9]{1,12}")
_USUAL_START = re.compile(rb"B(\r?\n)[^\d\r\n]*\1([1-9]\d{0,11})\1([1-9]\d{0,11})\1")
_BLOCK_CELLS = 2**18
_AS_BYTES = bytes.maketrans(b"Xx1.0", b"\1\1\1\0\0")


def read(source: Source) -> FormalContext:
    if context := _read_as_programs_write(source):
        return context
    lines, numbers = source.lines()
    if lines[0].upper() != "B":
        raise source.error(f"expected 'B', but found {quoted(lines[0])}", numbers[0])
    objects, attributes, start = _header(source, lines, numbers)
    names = lines[start : (first_row := start + objects + attributes)]
    source.check_cells(objects, attributes)
    rows = ["".join(row.split()) for row in lines[first_row:]]
    for name, row, number in zip(names, rows, numbers[first_row:], strict=False):
        if stray := row.encode().translate(None, b"Xx1.0").decode():
            cause = f"has {quoted(stray[0])}, but a cell is 'X' or '.'"
        elif len(row) != attributes:
            cause = f"has {len(row)} cells, but there are {attributes} attributes"
        else:
            continue
        raise source.error(f"the row of {quoted(name)} {cause}", number)
    cells = np.frombuffer("".join(rows).encode().translate(_AS_BYTES), np.bool_)
    return FormalContext(names[:objects], names[objects:], cells)


def _read_as_programs_write(source: Source) -> FormalContext | None:
    """Take the file's end for an array of `X`, `.` and line ends, or return None if it is not.

    That needs no string for each row, and is five times as quick.
    """
    if not (start := _USUAL_START.match(content := source.content())):
        return None
    line_end, objects, attributes = list(start[1]), int(start[2]), int(start[3])
    if (first_row := len(content) - objects * (attributes + len(line_end))) < start.end():
        return None
    grid = np.frombuffer(content, np.uint8, offset=first_row).reshape(objects, -1)
    source.check_cells(objects, attributes)
    cells = np.empty((objects, attributes), np.bool_)
    for block in blocks_of(objects, attributes, _BLOCK_CELLS):
        marks = grid[block, :attributes]
        if not (np.equal(marks, ord("X"), out=cells[block]) | (marks == ord("."))).all():
            return None
    head = decode(content[start.end() : first_row], source.name)
    names = list(filter(None, map(str.strip, split_lines(head))))
    fits = len(names) == objects + attributes and head.endswith("\n")
    if not fits or (grid[:, attributes:] != line_end).any():
        return None
    return FormalContext(names[:objects], names[objects:], cells)


def _header(source: Source, lines: list[str], numbers: list[int]) -> tuple[int, int, int]:
    """The two counts, and where the names start.

    The context's own name is optional and may be a number, so the file's length decides.
    """
    misfits = []
    for start in (3, 4):
        counts = lines[start - 2 : start]
        if len(counts) == 2 and all(map(_COUNT.fullmatch, counts)):
            objects, attributes = map(int, counts)
            needed = objects + attributes + (objects if attributes else 0)
            given = len(lines) - start
            if needed == given:
                return objects, attributes, start
            cause = (
                f"the file {'goes on' if needed < given else 'ends'} here, but the {objects} "
                f"objects and {attributes} attributes of lines {numbers[start - 2]} and "
                f"{numbers[start - 1]} take {needed} lines of names and rows, not {given}"
            )
            misfits.append(source.error(cause, numbers[min(start + needed, len(lines) - 1)]))
    if misfits:
        raise misfits[0]
    cause = "expected the numbers of objects and of attributes, one a line"
    for at in range(1, min(4, len(lines))):
        is_name = at == 1 and numbers[at] <= 2
        if not is_name and not _COUNT.fullmatch(lines[at]):
            raise source.error(f"{cause}, but found {quoted(lines[at])}", numbers[at])
    raise source.error(f"{cause}, but the file ends", numbers[-1])


def write(context: FormalContext) -> bytes:
    """A name takes one line, so breaks within it become spaces."""
    names = (re.sub(r"[\r\n]+", " ", name).strip() for name in context.objects + context.attributes)
    head = ["B", "", *map(str, context.shape), "", *(name or "?" for name in names), ""]
    cells = ord(".") + context.incidence * np.uint8(ord("X") - ord("."))
    rows = np.pad(cells, [(0, 0), (0, 1)], constant_values=ord("\n"))
    return "\n".join(head).encode() + rows.tobytes()
