"""A cross table: attributes in the header, objects in a column of their own."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.blocks import blocks_of
from conceptviews_shared.fca.bitsets import Flags
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.formats.source import Source, quoted
from conceptviews_shared.fca.kernels.words import kernel
from conceptviews_shared.files.tables import (
    CELL_END,
    Table,
    is_formula,
    read_table,
    split_cells,
    spreadsheet_csv,
)
from conceptviews_shared.records import some_of

YES = {"1", "x", "×", "✓", "✔", "+", "y", "t", "yes", "true", "ja", "j", "wahr", "oui", "vrai"}
NO = {"0", "-", "–", ".", "✗", "✘", "n", "f", "no", "false", "nein", "falsch", "non", "faux"}
_SPACE = ord(" ")
_BLOCK_CELLS = 2**19
_MOST_SPELLINGS = 256


def cross(cell: str) -> bool | None:
    """Whether a cell says yes or no, or None if it says neither.

    >>> [cross(cell) for cell in ("X", "1,0E+00", "", "FALSE", "2")]
    [True, True, False, False, None]
    """
    word = re.sub(r"^([01])([.,]0*)?(e[-+]?0+)?$", r"\1", cell.casefold()) or "0"
    return True if word in YES else False if word in NO else None


def read(source: Source) -> FormalContext:
    table = read_table(source.path, source.name)
    header = table.header.cells
    if _are_crosses(header[1:]) and len(header) > 2:
        raise source.error("expected the attributes' names, but found crosses", table.header.line)
    if not table.lines or len(header) < 2:
        cause = "expected a header of attributes, and under it a row for each object"
        raise source.error(cause, table.header.line)
    objects, columns = _objects(source, table)
    incidence, empty = (source.empty_table(len(objects), len(columns)) for _ in range(2))
    wanted = np.isin(range(len(header)), columns)
    for block in blocks_of(len(objects), len(header), _BLOCK_CELLS):
        codes, words = _spellings(table.joined[block], wanted)
        for code, word in enumerate(words):
            if cross(word) is None or code == _MOST_SPELLINGS - 1:
                row, column = np.argwhere(codes == code)[0]
                raise source.error(
                    f"{quoted(word)} under {quoted(header[columns[column]])} is neither a cross "
                    "(x, 1, yes, true) nor a blank (empty, 0, no, false)",
                    table.lines[block.start + row],
                )
            if cross(word) or not word:
                (incidence if word else empty)[block] |= codes == code
    if empty.any() and not (incidence | empty).all():
        _refuse_short_rows(source, table, columns, ~empty)
    return FormalContext(
        map(_unguarded, objects), (_unguarded(header[c]) for c in columns), incidence
    )


def _spellings(rows: list[str], wanted: Flags) -> tuple[NDArray[np.uint8], list[str]]:
    """The place of each cell of the `wanted` columns among the distinct cells, and those cells."""
    raw, columns = CELL_END.join([*rows, ""]).encode(), np.flatnonzero(wanted)
    codes, firsts = np.zeros((len(rows), len(columns)), np.uint8), np.empty(_MOST_SPELLINGS, int)
    count = _number_spellings(np.frombuffer(raw, np.uint8), wanted, codes.ravel(), firsts)
    places = (divmod(first, len(columns)) for first in firsts[:count].tolist())
    return codes, [split_cells(rows[row])[columns[column]] for row, column in places]


@kernel
def _number_spellings(
    raw: NDArray[np.uint8], wanted: Flags, codes: NDArray[np.uint8], firsts: NDArray[np.int64]
) -> int:
    """Give each cell the number of its spelling, and each spelling its first cell. Count those.

    A 0 ends each cell of `raw`. Only the `wanted` columns count. It stops if `firsts` is full.
    """
    hashes = np.empty(len(firsts), np.int64)
    spellings, cell, column, mixed = 0, 0, 0, 0
    for byte in raw:
        if byte:
            mixed = mixed if byte == _SPACE else 257 * mixed + byte
            continue
        if wanted[np.uint64(column)]:
            code = 0
            while code < spellings and hashes[np.uint64(code)] != mixed:
                code += 1
            if code == spellings:
                hashes[code], firsts[code], spellings = mixed, cell, spellings + 1
                if spellings == len(firsts):
                    break
            codes[np.uint64(cell)], cell = code, cell + 1
        column, mixed = 0 if column + 1 == len(wanted) else column + 1, 0
    return spellings


def _objects(source: Source, table: Table) -> tuple[list[str], list[int]]:
    """The objects' names, and the columns that are left for attributes."""
    header, file = table.header.cells, PurePath(source.name).name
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
