"""Which rows of a knowledge table speak of which of a model's classes."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from conceptviews_shared.files.tables import Table


def loosely(name: str) -> str:
    """A name without what people vary: letter case, spacing, and the form of a whole number."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_-]+", " ", re.sub(r"^0*(\d+)(\.0+)?$", r"\1", name)).strip()


def nearest(name: str, among: Sequence[str]) -> str | None:
    by_loose_name = {loosely(other[:100]): other for other in among}
    close = difflib.get_close_matches(loosely(name[:100]), by_loose_name, n=1)
    return by_loose_name[close[0]] if close else None


@dataclass(frozen=True)
class ClassRows:
    """A table with a row a class, and its column of names taken out."""

    headings: list[str]
    rows: list[tuple[list[int], list[str]]]
    """The classes that a row names, and its cells. Classes that share a name share the row."""
    unmatched: list[str]


def class_rows(table: Table, classes: Sequence[str]) -> ClassRows:
    """The names are in the column that matches most classes, or else in the header."""
    exact, loose = defaultdict(list), defaultdict(list)
    for index, name in enumerate(classes):
        exact[name].append(index)
        loose[loosely(name)].append(index)

    def matches(names: Sequence[str], first: bool) -> int:
        """Values that repeat, or that say yes and no, are no names even of classes 0, 1, 2..."""
        distinct = {loosely(name) for name in set(names)}
        repeating = 2 * len(distinct) <= len(names) and not distinct >= loose.keys()
        answers = not first and distinct <= {"", "0", "1"}
        return 0 if repeating or answers else len(distinct & loose.keys())

    grid: list[Sequence[str]] = [table.header.cells, *(row.cells for row in table.rows)]
    columns = list(zip(*grid, strict=True))
    scores = [matches(column[1:], at == 0) for at, column in enumerate(columns)]
    key = scores.index(max(scores))
    if matches(grid[0][1:], True) > max(scores[key], 1):
        grid, key = list(columns), 0

    def without_key(cells: Sequence[str]) -> list[str]:
        return [*cells[:key], *cells[key + 1 :]]

    rows, unmatched = [], []
    for cells in grid[1:]:
        if named := exact.get(cells[key]) or loose.get(loosely(cells[key])):
            rows.append((named, without_key(cells)))
        elif cells[key]:
            unmatched.append(cells[key])
    headings = [" ".join(name.split()) or f"column {at}" for at, name in enumerate(grid[0], 1)]
    return ClassRows(without_key(headings), rows, unmatched)
