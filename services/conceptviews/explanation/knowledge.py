"""Background knowledge: the attributes that users' tables give to a model's classes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import numpy as np

from conceptviews.explanation.attributes import Attribute, read_column
from conceptviews.explanation.results import KnowledgeTable, UnmatchedName
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import cross
from conceptviews_shared.files.tables import Table
from conceptviews_shared.records import Notice, some_of
from conceptviews_shared.views.class_names import ClassNames, loosely, nearest

MAX_ATTRIBUTES = 5000
LISTED_NAMES = 50


def _some(names: Sequence[str]) -> str:
    return some_of((f"“{name[:60]}”" for name in names), 3)


def check_table(table: Table, name: str, models: Sequence[ClassNames]) -> None:
    """Refuse a table that can say nothing, or that fits the classes of none of the `models`."""
    if len(table.header.cells) < 2 or not table.rows:
        raise BadInput(
            f"{name}: a knowledge table needs a header, a column of class names "
            "and at least one column of attributes"
        )
    if len(table.header.cells) > MAX_ATTRIBUTES + 1:
        raise BadInput(f"{name}: a knowledge table may have at most {MAX_ATTRIBUTES:,} attributes")
    matched = [class_rows(table, classes) for classes in models]
    if any(each.headless for each in matched):
        raise BadInput(
            f"{name}, line {table.header.line}: expected a header that names the attributes, "
            f"but found {_some(table.header.cells)}"
        )
    if matched and not any(each.rows for each in matched):
        names = matched[0].unmatched
        close = ((each, nearest(each, models[0].names)) for each in names[:3])
        hint = next((f" The nearest class to “{a}” is “{b}”." for a, b in close if b), "")
        raise BadInput(
            f"{name}: no row matches a class. Its names are {_some(names) or 'empty'}, "
            f"and the classes are {_some(models[0].names)}.{hint}"
        )


@dataclass
class Knowledge:
    """The distinct attributes of the tables that have been added."""

    classes: ClassNames
    attributes: list[Attribute] = field(default_factory=list)
    tables: list[KnowledgeTable] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    _name_of: dict[bytes, str] = field(default_factory=dict)
    _names: set[str] = field(default_factory=set)

    def add(self, content: Table, path: str) -> None:
        """`path` is for errors. Results hold only its last part."""
        table, classes = class_rows(content, self.classes), self.classes.names
        name, before = PurePosixPath(path).name, len(self.attributes)
        owners = np.array([owner for named, _ in table.rows for owner in named], np.int64)
        columns = zip(*(cells for named, cells in table.rows for _ in named), strict=True)
        left_out, duplicates = defaultdict(list), {}
        conflicts: set[int] = set()
        strays: list[str] = []
        for heading, cells in zip(table.headings, columns, strict=False):
            column = read_column(heading, cells, owners, len(classes))
            conflicts.update(column.conflicts)
            strays += [f"{heading}: {value}" for value in column.strays]
            if column.left_out:
                left_out[column.left_out].append(heading)
            for attribute in column.attributes:
                if twin := self._keep(attribute, name):
                    duplicates[attribute.name] = twin
            if len(self.attributes) > MAX_ATTRIBUTES:
                raise BadInput(f"{path}: the tables give more than {MAX_ATTRIBUTES:,} attributes")

        missing = [classes[at] for at in np.setdiff1d(range(len(classes)), owners)]
        unmatched = [
            UnmatchedName(name=each, nearest=nearest(each, missing) or nearest(each, classes))
            for each in table.unmatched[:LISTED_NAMES]
        ]
        summary = KnowledgeTable(
            name=name,
            classes=len(classes) - len(missing),
            attributes=len(self.attributes) - before,
            unmatched_rows=len(table.unmatched),
            unmatched=unmatched,
            missing=missing[:LISTED_NAMES],
            left_out=left_out,
            duplicates=duplicates,
        )
        self.tables.append(summary)
        self._note_gaps(summary, missing)
        if table.doubt and table.rows:
            self._note("knowledge_row_numbers", name, table.doubt)
        if conflicts:
            named = _some([classes[at] for at in sorted(conflicts)])
            text = f"has rows that disagree about {named}. Those cells count as unknown."
            self._note("knowledge_conflict", name, text)
        if strays:
            text = f"has values beside yes and no ({_some(strays)}), read as categories."
            self._note("knowledge_stray_values", name, text)

    def _keep(self, attribute: Attribute, table: str) -> str | None:
        """Keep an attribute under a name of its own, or name the one that it repeats."""
        content = np.packbits([attribute.has, attribute.lacks]).tobytes()
        if content in self._name_of:
            return self._name_of[content]
        name = attribute.name
        if name in self._names:
            name = f"{attribute.name} ({table})"
        if name in self._names:
            name = f"{attribute.name} ({table}, {len(self.attributes) + 1})"
        self._name_of[content] = name
        self._names.add(name)
        self.attributes.append(replace(attribute, name=name))
        return None

    def _note_gaps(self, table: KnowledgeTable, missing: Sequence[str]) -> None:
        if not table.classes:
            self._note("knowledge_unused", table.name, "names none of this model's classes.")
            return
        if not table.attributes and not table.duplicates:
            self._note("knowledge_unused", table.name, "has no column that tells classes apart.")
        if missing:
            text = f"has no row for {_some(missing)}. Missing classes count as unknown."
            if guess := next((each for each in table.unmatched if each.nearest in missing), None):
                text += f" Is its “{guess.name}” meant to be “{guess.nearest}”?"
            self._note("knowledge_missing_classes", table.name, text)

    def _note(self, code: str, table: str, text: str) -> None:
        self.notices.append(Notice(code=code, message=f"{table} {text}"))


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
