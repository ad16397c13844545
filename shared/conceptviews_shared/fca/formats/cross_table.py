"""A cross table: attributes in the header, objects in a column of their own."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.bitsets import Flags
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.formats.source import Source, quoted
from conceptviews_shared.fca.formats.spellings import (
    Codes,
    cells_with,
    crosses_in,
    factorize_rows,
)
from conceptviews_shared.files.cells import cross
from conceptviews_shared.files.tables import (
    CELL_END,
    Table,
    is_formula,
    read_table,
    read_top,
    split_cells,
    spreadsheet_csv,
    unquoted,
)
from conceptviews_shared.files.text import decode
from conceptviews_shared.records import some_of


def read(source: Source) -> FormalContext:
    with suppress(BadInput):  # Reading it row by row overcomes the cause, or names it.
        if context := _read_in_place(source):
            return context
    table = read_table(source.path, source.name)
    objects, columns = _objects(source, table)
    source.check_cells(len(objects), len(columns))
    wanted = np.isin(range(len(table.header.cells)), columns)
    read = factorize_rows(CELL_END.join(table.joined).encode(), CELL_END, CELL_END, wanted)
    assert read  # A table's rows are as long as its header.
    return _context(source, table, objects, columns, *read[:2])


def _read_in_place(source: Source) -> FormalContext | None:
    """Read a long file's rows from its bytes, or return None unless each line is a plain row.

    The top of the file tells the layout. With no string for each row, this is three times as quick.
    """
    if not (top := read_top(source.content(), source.name)):
        return None
    doubts: list[str] = []
    table, separator, body = top
    first, columns = _objects(replace(source, notify=doubts.append), table)
    wanted = np.isin(range(len(table.header.cells)), columns)
    if doubts or not (read := factorize_rows(body, separator, "\n", wanted)):
        return None
    codes, spellings, names = read
    source.check_cells(len(codes), len(columns))
    if wanted[0]:
        objects = list(map(str, range(1, len(codes) + 1)))
        plain = "" not in spellings or bool(cells_with(codes, spellings).any(axis=1).all())
    else:
        objects = list(map(unquoted, decode(names, source.name).split(separator)[:-1]))
        plain = all(objects) and not re.search(r'["\r]|\n#', "\n".join(objects))
    if not plain or objects[: len(first)] != first:
        return None
    lines = list(range(table.lines[0], table.lines[0] + len(codes)))
    return _context(source, replace(table, lines=lines), objects, columns, codes, spellings)


def _context(
    source: Source,
    table: Table,
    objects: list[str],
    columns: list[int],
    codes: Codes,
    spellings: list[str],
) -> FormalContext:
    header = table.header.cells

    def refusal(place: int, word: str) -> BadInput:
        row, column = divmod(place, len(columns))
        return source.error(
            f"{quoted(word)} under {quoted(header[columns[column]])} is neither a cross "
            "(x, 1, yes, true) nor a blank (empty, 0, no, false)",
            table.lines[row],
        )

    incidence = crosses_in(codes, spellings, refusal)
    if "" in spellings and any(word and not cross(word) for word in spellings):
        _refuse_short_rows(source, table, columns, cells_with(codes, spellings))
    attributes = (_unguarded(header[at]) for at in columns)
    return FormalContext(map(_unguarded, objects), attributes, incidence)


def _objects(source: Source, table: Table) -> tuple[list[str], list[int]]:
    """The objects' names, and the columns that are left for attributes."""
    header, file = table.header.cells, PurePath(source.name).name
    if _are_crosses(header[1:]) and len(header) > 2:
        raise source.error("expected the attributes' names, but found crosses", table.header.line)
    if not table.lines or len(header) < 2:
        cause = "expected a header of attributes, and under it a row for each object"
        raise source.error(cause, table.header.line)
    first = list(table.column(0))
    nameless = bool(header[0]) and _are_crosses(first)
    numbered = not header[0] and all(map(str.isdecimal, first))  # The index of pandas or R.
    columns = list(range(0 if nameless else 1, len(header)))
    naming = _name_columns(table, columns) if nameless or numbered else []
    if len(naming) == 1:
        source.notify(
            f"{file}: its column {quoted(header[naming[0]])} is taken to name the objects"
        )
        columns.remove(naming[0])
        first = list(table.column(naming[0]))
    elif nameless:
        if table.blank:
            source.notify(
                f"{file}: empty rows are left out (line {some_of(table.blank)}). "
                "For an object with no attribute, write 0 in a cell"
            )
        return [str(place) for place in range(1, len(first) + 1)], columns
    if lines := [line for line, name in zip(table.lines, first, strict=True) if not name]:
        source.notify(
            f"{file}: rows without a name count as objects (line {some_of(lines)}). "
            "Delete them if they are something else, such as units"
        )
    return first, columns


def _name_columns(table: Table, columns: list[int]) -> list[int]:
    """Those that hold distinct words. Numbers could be an attribute's values instead."""

    def is_word(cell: str) -> bool:
        return bool(re.search(r"[^\W\d]", cell)) and cross(cell) is None

    def are_names(cells: list[str]) -> bool:
        given = list(filter(None, cells))
        return len(set(given)) == len(given) and 2 * sum(map(is_word, given)) > len(cells)

    heads = list(map(set, zip(*map(split_cells, table.joined[:50]), strict=True)))
    worded = (at for at in columns if any(map(is_word, heads[at])))
    return [at for at in worded if are_names(list(table.column(at)))]


def _refuse_short_rows(source: Source, table: Table, columns: list[int], filled: Flags) -> None:
    """If a table spells out its blanks and only some rows' ends are empty, those were cut off."""
    used = np.flatnonzero(filled.any(axis=0))
    filled = filled[:, used]
    if (filled[:, :-1] >= filled[:, 1:]).all() and not filled.all():
        row, column = np.argwhere(~filled)[0]
        heading = table.header.cells[columns[used[column]]]
        raise source.error(f"the row ends before {quoted(heading)}", table.lines[row])


def _are_crosses(cells: Sequence[str]) -> bool:
    """Whether all cells are yes or no, and one repeats. Distinct ones such as x, y may be names."""
    return len(set(cells)) < len(cells) and all(cross(cell) is not None for cell in set(cells))


def _unguarded(name: str) -> str:
    """Without the apostrophe by which `write` keeps a name from being run as a formula."""
    return name[1:] if name.startswith("'") and is_formula(name[1:]) else name


def write(context: FormalContext) -> bytes:
    """The context as CSV of 0 and 1, since readers would skip a row of empty cells."""
    rows = zip(context.objects, context.incidence.view("u1"), strict=True)
    return spreadsheet_csv(
        [["", *context.attributes], *([name, *row.tolist()] for name, row in rows)]
    )
