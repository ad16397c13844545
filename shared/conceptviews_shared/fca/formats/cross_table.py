"""A cross table: attributes in the header, objects in a column of their own."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.formats.source import Source, quoted
from conceptviews_shared.files.cells import factorize
from conceptviews_shared.files.tables import Table, read_table, spreadsheet_csv
from conceptviews_shared.records import some_of

YES = {"1", "x", "×", "✓", "✔", "+", "y", "t", "yes", "true", "ja", "j", "wahr", "oui", "vrai"}
NO = {"0", "-", "–", ".", "✗", "✘", "n", "f", "no", "false", "nein", "falsch", "non", "faux"}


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
    incidence = source.empty_table(len(objects), len(columns))
    # Most cells are 0, 1 or empty, which NumPy finds without making a Python string of each.
    incidence[:], zeros, empty = ((table.cells == cell)[:, columns] for cell in ("1", "0", ""))
    spelled = ~(incidence | zeros | empty)
    is_spelled = np.zeros(table.cells.shape, np.bool_)
    is_spelled[:, columns] = spelled
    codes, words = factorize(table.cells[is_spelled].tolist())
    meanings = list(map(cross, words))
    if None in meanings:
        row, column = np.argwhere(is_spelled)[np.argmax(codes == meanings.index(None))]
        raise source.error(
            f"{quoted(table.cells[row, column])} under {quoted(header[column])} is neither a cross "
            "(x, 1, yes, true) nor a blank (empty, 0, no, false)",
            table.lines[row],
        )
    incidence[spelled] = np.array(meanings, np.bool_)[codes]
    if empty.any() and not (incidence | empty).all():
        _refuse_short_rows(source, table)
    return FormalContext(
        map(_unguarded, objects), (_unguarded(header[c]) for c in columns), incidence
    )


def _objects(source: Source, table: Table) -> tuple[list[str], list[int]]:
    """The objects' names, and the columns that are left for attributes."""
    header, file = table.header.cells, PurePath(source.name).name
    first = table.cells[:, 0].tolist()
    nameless = bool(header[0]) and _are_crosses(first)
    numbered = not header[0] and all(map(str.isdecimal, first))  # The index of pandas or R.
    columns = list(range(0 if nameless else 1, len(header)))
    naming = [at for at in columns if _are_names(table, at)] if nameless or numbered else []
    if len(naming) == 1:
        source.notify(
            f"{file}: its column {quoted(header[naming[0]])} is taken to name the objects"
        )
        columns.remove(naming[0])
        first = table.cells[:, naming[0]].tolist()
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


def _are_names(table: Table, column: int) -> bool:
    """Whether a column holds distinct words. Numbers could be an attribute's values instead."""
    seen = set()
    for name in filter(None, table.cells[:, column]):
        if name in seen:
            return False
        seen.add(name)
    words = [name for name in seen if cross(name) is None and re.search(r"[^\W\d]", name)]
    return 2 * len(words) > len(table.lines)


def _refuse_short_rows(source: Source, table: Table) -> None:
    """If a table spells out its blanks and only some rows' ends are empty, those were cut off."""
    used = np.flatnonzero((filled := table.cells != "").any(axis=0))
    filled = filled[:, used]
    if (filled[:, :-1] >= filled[:, 1:]).all() and not filled.all():
        row, column = np.argwhere(~filled)[0]
        heading = table.header.cells[used[column]]
        raise source.error(f"the row ends before {quoted(heading)}", table.lines[row])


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
