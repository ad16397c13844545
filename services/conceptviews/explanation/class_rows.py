"""Which rows of a knowledge table speak of which of a model's classes."""

from collections.abc import Sequence
from dataclasses import dataclass

from conceptviews_shared.fca.formats.cross_table import cross
from conceptviews_shared.files.tables import Table
from conceptviews_shared.views.class_names import ClassNames, loosely


@dataclass(frozen=True)
class ClassRows:
    """A table with a row a class, and its column of names taken out."""

    headings: list[str]
    rows: list[tuple[list[int], list[str]]]
    """The classes that a row names, and its cells. Classes that share a name share the row."""
    unmatched: list[str]
    headless: bool
    """Whether the header is really the row of a class."""
    doubt: str | None
    """How row numbers were read, where they could have been read otherwise."""


def class_rows(table: Table, classes: ClassNames) -> ClassRows:
    """The names are in the column that matches most classes, or else in the header."""

    def matches(names: Sequence[str], first: bool) -> int:
        """Values that repeat, or that say yes and no, are no names even of classes 0, 1, 2..."""
        distinct = set(names)
        found = len({at for name in distinct for at in classes.find(name)})
        repeating = 2 * len(distinct) <= len(names) and found < len(classes.names)
        answers = not first and set(map(loosely, distinct)) <= {"", "0", "1"}
        return 0 if repeating or answers else found

    grid: list[Sequence[str]] = [table.header.cells, *(row.cells for row in table.rows)]
    columns = list(zip(*grid, strict=True))
    scores = [matches(column[1:], at == 0) for at, column in enumerate(columns)]
    key, doubt = scores.index(max(scores)), None
    if _numbers_rows(columns[0]):
        key, doubt = _beside_row_numbers(columns, scores, classes)
        if key:
            columns, scores, key = columns[1:], scores[1:], key - 1
            grid = [cells[1:] for cells in grid]
    if matches(grid[0][1:], True) > max(scores[key], 1):
        grid, key = list(columns), 0

    def without_key(cells: Sequence[str]) -> list[str]:
        return [*cells[:key], *cells[key + 1 :]]

    rows, unmatched = [], []
    for cells in grid[1:]:
        if named := classes.find(cells[key]):
            rows.append((named, without_key(cells)))
        elif cells[key]:
            unmatched.append(cells[key])
    headings = [" ".join(name.split()) or f"column {at}" for at, name in enumerate(grid[0], 1)]
    on_top = set(classes.find(grid[0][key])).difference(*(named for named, _ in rows))
    headless = bool(on_top) and all(cross(cell) is not None for cell in without_key(grid[0]))
    return ClassRows(without_key(headings), rows, unmatched, headless, doubt)


def _numbers_rows(column: Sequence[str]) -> bool:
    """As the index of a DataFrame does, which may also hold the classes 0, 1, 2..."""
    title, *cells = column
    return title.casefold() in ("", "index", "unnamed: 0") and all(map(str.isdecimal, cells))


def _beside_row_numbers(
    columns: Sequence[Sequence[str]], scores: Sequence[int], classes: ClassNames
) -> tuple[int, str | None]:
    """The column of names. The row numbers are, only where no other column could be."""
    numbers = list(columns[0][1:])
    rivals = [
        at
        for at in range(1, len(columns))
        if scores[at] > scores[0] or (2 * scores[at] > len(numbers) == len(set(columns[at][1:])))
    ]
    if rivals:
        key = max(rivals, key=scores.__getitem__)
        differ = scores[0] and list(columns[key][1:]) != numbers
        text = f"names its classes by the column “{columns[key][0]}”, not by its row numbers."
        return key, text if differ else None
    counting = sorted(map(int, numbers)) == list(range(len(numbers)))
    if counting and list(classes.names) != [str(at) for at in range(len(numbers))]:
        return 0, (
            "has no column of class names, so row 0 is taken for the class that is called “0”, "
            "and so on. If the numbers only count the rows, add a column of names."
        )
    return 0, None
