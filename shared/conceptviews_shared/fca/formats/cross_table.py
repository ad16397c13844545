"""A cross table: attributes in the header, objects in a column of their own."""

import re
from collections.abc import Sequence
from itertools import compress
from pathlib import PurePath

import numpy as np

from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.formats.source import Source, quoted
from conceptviews_shared.files.tables import Table, read_table, spreadsheet_csv
from conceptviews_shared.records import some_of

YES = {"1", "x", "×", "✓", "✔", "+", "y", "t", "yes", "true", "ja", "j", "wahr", "oui", "vrai"}
NO = {"0", "-", "–", ".", "✗", "✘", "n", "f", "no", "false", "nein", "falsch", "non", "faux"}
_NEITHER = 2


def cross(cell: str) -> bool | None:
    """Whether a cell says yes or no, or None if it says neither.

    >>> [cross(cell) for cell in ("X", "1,0E+00", "", "FALSE", "2")]
    [True, True, False, False, None]
    """
    word = re.sub(r"^([01])([.,]0*)?(e[-+]?0+)?$", r"\1", cell.casefold()) or "0"
    return True if word in YES else False if word in NO else None


class _Meanings(dict[str, int]):
    """What each cell that has been looked up says: 0, 1 or _NEITHER."""

    def __missing__(self, cell: str) -> int:
        meaning = cross(cell)
        return self.setdefault(cell, _NEITHER if meaning is None else int(meaning))


def read(source: Source) -> FormalContext:
    table = read_table(source.path, source.name)
    header = table.header.cells
    if _are_crosses(header[1:]) and len(header) > 2:
        raise source.error("expected the attributes' names, but found crosses", table.header.line)
    if not table.rows or len(header) < 2:
        cause = "expected a header of attributes, and under it a row for each object"
        raise source.error(cause, table.header.line)
    objects, columns = _objects(source, table)
    incidence = source.empty_table(len(objects), len(columns))
    meanings = _Meanings()
    is_attribute = np.isin(range(len(header)), columns).tolist()
    for at, row in enumerate(table.rows):
        said = bytes(map(meanings.__getitem__, compress(row.cells, is_attribute)))
        if _NEITHER in said:
            column = columns[said.index(_NEITHER)]
            raise source.error(
                f"{quoted(row.cells[column])} under {quoted(header[column])} is neither a cross "
                "(x, 1, yes, true) nor a blank (empty, 0, no, false)",
                row.line,
            )
        incidence[at] = np.frombuffer(said, np.bool_)
    if "" in meanings and any(cell and not meaning for cell, meaning in meanings.items()):
        _refuse_short_rows(source, table)
    return FormalContext(
        map(_unguarded, objects), (_unguarded(header[c]) for c in columns), incidence
    )


def _objects(source: Source, table: Table) -> tuple[list[str], list[int]]:
    """The objects' names, and the columns that are left for attributes."""
    header, file = table.header.cells, PurePath(source.name).name
    first = [row.cells[0] for row in table.rows]
    nameless = bool(header[0]) and _are_crosses(first)
    numbered = not header[0] and all(map(str.isdecimal, first))  # The index of pandas or R.
    columns = list(range(0 if nameless else 1, len(header)))
    naming = [at for at in columns if _are_names(table, at)] if nameless or numbered else []
    if len(naming) == 1:
        source.notify(
            f"{file}: its column {quoted(header[naming[0]])} is taken to name the objects"
        )
        columns.remove(naming[0])
        first = [row.cells[naming[0]] for row in table.rows]
    elif nameless:
        if table.blank:
            source.notify(
                f"{file}: empty rows are left out (line {some_of(table.blank)}). "
                "For an object with no attribute, write 0 in a cell"
            )
        return [str(place) for place in range(1, len(first) + 1)], columns
    if lines := [row.line for row, name in zip(table.rows, first, strict=True) if not name]:
        source.notify(
            f"{file}: rows without a name count as objects (line {some_of(lines)}). "
            "Delete them if they are something else, such as units"
        )
    return first, columns


def _are_names(table: Table, column: int) -> bool:
    """Whether a column holds distinct words. Numbers could be an attribute's values instead."""
    seen = set()
    for name in filter(None, (row.cells[column] for row in table.rows)):
        if name in seen:
            return False
        seen.add(name)
    words = [name for name in seen if cross(name) is None and re.search(r"[^\W\d]", name)]
    return 2 * len(words) > len(table.rows)


def _refuse_short_rows(source: Source, table: Table) -> None:
    """If a table spells out its blanks and only some rows' ends are empty, those were cut off."""
    used = [at for at in range(len(table.header.cells)) if any(r.cells[at] for r in table.rows)]
    filled = [[bool(row.cells[at]) for at in used] for row in table.rows]
    if all(flags == sorted(flags, reverse=True) for flags in filled):
        for row, flags in zip(table.rows, filled, strict=True):
            if not all(flags):
                heading = table.header.cells[used[flags.index(False)]]
                raise source.error(f"the row ends before {quoted(heading)}", row.line)


def _are_crosses(cells: Sequence[str]) -> bool:
    """Whether all cells are yes or no, and one repeats. Distinct ones such as x, y may be names."""
    return len(set(cells)) < len(cells) and all(cross(cell) is not None for cell in set(cells))


def _unguarded(name: str) -> str:
    """Without the apostrophe by which `write` keeps a name from being run as a formula."""
    return re.sub(r"^'(?=\s*[=+\-@])", "", name)


def write(context: FormalContext) -> bytes:
    """The context as CSV of 0 and 1, since readers would skip a row of empty cells."""
    rows = zip(context.objects, context.incidence.view("u1"), strict=True)
    return spreadsheet_csv(
        [["", *context.attributes], *([name, *row.tolist()] for name, row in rows)]
    )
