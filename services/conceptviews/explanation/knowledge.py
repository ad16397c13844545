"""Background knowledge: the attributes that users' tables give to a model's classes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

import numpy as np

from conceptviews.explanation.attributes import Attribute, read_column
from conceptviews.explanation.class_rows import class_rows
from conceptviews.explanation.results import KnowledgeTable, UnmatchedName
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.tables import Table
from conceptviews_shared.records import Notice
from conceptviews_shared.views.class_names import ClassNames, nearest

MAX_ATTRIBUTES = 5000
LISTED_NAMES = 50


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(f"“{name[:60]}”" for name in names[:3]) + more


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
