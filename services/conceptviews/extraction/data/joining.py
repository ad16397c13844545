"""Labels and metadata from a table, joined to objects by their names."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conceptviews.extraction.data.images import is_image_name
from conceptviews.extraction.data.inventory import Inventory, is_missing
from conceptviews.extraction.data.matching import NOWHERE, places_among
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.samples import SampleTable, label_key
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.labels import LabelledObjects
from conceptviews_shared.views.view import UNLABELLED


def with_tables(
    data: Inventory, labels: SampleTable | None, metadata: SampleTable | None
) -> Inventory:
    """`labels` replaces the data's own. All other columns of both tables become metadata."""
    if labels:
        data = _joined(data, labels, labels.require("label"))
    return _joined(data, metadata, []) if metadata else data


def labelled_by(values: Sequence[str]) -> LabelledObjects:
    """From a column. "Cat" and "cat" are one class, under its most usual spelling."""
    counts = Counter(filter(None, values))
    wholes = {value: re.fullmatch(r"(-?\d{1,18})([.,]0+)?(E\+0+)?", value) for value in counts}
    numbered = any(wholes.values()) and all(wholes[value] or is_missing(value) for value in counts)
    usual: dict[str, str] = {}
    class_of = {}
    for value, _ in counts.most_common():
        if whole := wholes[value]:
            class_of[value] = str(int(whole[1]))
        elif not numbered:
            class_of[value] = usual.setdefault(label_key(value), value)
    classes = sorted(set(class_of.values()))
    places = {name: place for place, name in enumerate(classes)}
    labels = [places[class_of[value]] if value in class_of else UNLABELLED for value in values]
    return LabelledObjects(classes, np.array(labels, np.int64), numbered)


def _joined(data: Inventory, table: SampleTable, label: list[int]) -> Inventory:
    if naming := _naming_column(data, table, label):
        rows, notices, unmatched = _by_name(data, table, naming)
    else:
        (rows, notices), unmatched = _by_order(data, table), []

    def by_object(values: list[str]) -> list[str]:
        return ["" if row == NOWHERE else values[row] for row in rows]

    others = {title: by_object(column) for title, column in table.others(naming + label).items()}
    return replace(
        data,
        labelled=labelled_by(by_object(table.values(label))) if label else data.labelled,
        notices=[n for n in data.notices if not (label and n.code in _OF_FOLDERS)] + notices,
        metadata={**data.metadata, **others},
        unmatched=[*data.unmatched, *unmatched],
    )


_OF_FOLDERS = ("labels", "empty_classes")


def _naming_column(data: Inventory, table: SampleTable, label: list[int]) -> list[int]:
    naming = table.find("object")
    if data.objects is None:
        # An `id` may count from 0 or from 1, but our own tables number such objects as `object`.
        return [place for place in naming if table.titles[place] == "object"]
    first = [place for place in range(len(table.titles)) if place not in label][:1]
    # A column in which most values repeat, such as a site, holds no names.
    return naming or (
        first if first and 2 * len(set(table.values(first))) > len(table.lines) else []
    )


def _by_order(data: Inventory, table: SampleTable) -> tuple[list[int], list[Notice]]:
    if len(table.lines) != len(data):
        raise BadInput(
            f"{table.name}: without names to go by, it needs a row for each of the {len(data):,} "
            f"objects of {data.name}, but it has {len(table.lines):,}"
        )
    # A table has an order of its own, but people rarely know that of a folder.
    files = data.objects if data.objects and is_image_name(data.objects[0]) else ()
    heading = "The table names no objects, so its rows are taken in this order"
    return list(range(len(data))), notice_of("matched_by_order", heading, files)


def _by_name(
    data: Inventory, table: SampleTable, naming: list[int]
) -> tuple[list[int], list[Notice], list[str]]:
    """Each object's row, and the names in the rows that are left over."""
    objects, names = data.objects or [*map(str, range(len(data)))], table.values(naming)
    claims = defaultdict(list)
    for row, place in enumerate(places_among(names, objects)):
        claims[place].append(row)
    left = claims.pop(NOWHERE, [])
    if not claims:
        raise BadInput(
            f"{table.name}: its column {table.titles[naming[0]]!r} ({some_of(names, 3)}) names no "
            f"object of {data.name} ({some_of(objects, 3)}). Name another with --object-column"
        )
    rows, disputed = [NOWHERE] * len(data), []
    for place, claimed in claims.items():
        best = [row for row in claimed if names[row] == objects[place]] or claimed
        if all(column[row] == column[best[0]] for row in best[1:] for column in table.cells):
            rows[place] = best[0]
            left += set(claimed) - set(best)
        else:
            disputed.append(objects[place])
            left += claimed
    unmatched = [names[row] or f"line {table.lines[row]}" for row in sorted(left)]
    file = table.name.rpartition("/")[2]
    without = [name for place, name in enumerate(objects) if place not in claims]
    notices = [
        *notice_of("unmatched_rows", f"Rows of {file} that match no single object", unmatched),
        *notice_of("unmatched_rows", f"Objects with rows in {file} that disagree", disputed),
        *notice_of("unmatched_objects", f"Objects with no row in {file}", without),
    ]
    return rows, notices, unmatched
