"""What is known of a data set's objects before any model has seen them.

Their classes come from the folders that hold them, or from the rows of a table.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from posixpath import commonpath, dirname

import numpy as np

from conceptviews.extraction.data.images import is_image_name
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import class_of_cells, decimal_mark, typed_column
from conceptviews_shared.files.samples import SampleTable
from conceptviews_shared.files.splits import (
    doubts_about_classes,
    split_folders,
    splits_among,
    top_folders,
)
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.labels import LabelledObjects, are_label_sets
from conceptviews_shared.views.view import UNLABELLED

NOWHERE = -1


@dataclass(frozen=True)
class Inventory:
    """A data set's objects, in its own order."""

    name: str
    objects: list[str] | None
    labelled: LabelledObjects
    notices: list[Notice] = field(default_factory=list)
    metadata: dict[str, list[str]] = field(default_factory=dict)
    """By column, as the tables spell it."""
    text_columns: list[str] = field(default_factory=list)
    """The columns that their table marks as text or as categories, which never become numbers."""
    unmatched: list[str] = field(default_factory=list)
    """The names in the rows of joined tables that stand for no object."""
    empty_classes: list[str] = field(default_factory=list)
    """The class folders that hold nothing."""
    has_order: bool = True
    """Whether the user knows this order, so that a table without names may follow it."""

    def __len__(self) -> int:
        return len(self.labelled.labels)

    def require_order(self, what: str) -> None:
        """Refuse rows without names, such as a table's, where two orders would fit them."""
        if not self.has_order:
            raise BadInput(
                f"{what}: its rows may follow the data set's order, or the indices of the Subset "
                "or sampler. Sort those indices, or give a table with a column 'object' that "
                f"names each row ({some_of(self.objects or range(len(self)), 3)})"
            )

    def with_notices(self, notices: Iterable[Notice]) -> "Inventory":
        return replace(self, notices=[*self.notices, *notices])

    def columns(self, places: np.ndarray) -> dict[str, np.ndarray]:
        """The metadata of these objects as a view holds it. The place NOWHERE has none."""
        point = decimal_mark(cells[:200] for cells in self.metadata.values())
        columns = {}
        for title, cells in self.metadata.items():
            typed = typed_column(texts := _cells_at(cells, places.tolist()), point)
            are_codes = title in self.text_columns and typed.dtype.kind in "if"
            columns[title] = np.array(texts, object) if are_codes else typed
        return columns

    def with_rows(
        self, table: SampleTable, rows: list[int], label: list[int], used: list[int]
    ) -> "Inventory":
        """Add each object's row of a table. Columns besides `label` and `used` become metadata."""
        others, labelled = table.others(used + label), self.labelled
        if label:
            titles = [table.titles[place] for place in label]
            classes = table.labels(label)
            if label[1:] and are_label_sets(classes):  # A set cannot leave one of its labels open.
                classes = np.where((table.flag_matrix(label) < 0).any(axis=1), "", classes).tolist()
            labelled = labelled_by(_cells_at(classes, rows), titles)
        cells = {title: _cells_at(table.values([at]), rows) for title, at in others.items()}
        texts = [title for title in self.text_columns if title not in others]
        texts += [title for title, at in others.items() if _is_marked_as_text(table, at)]
        return replace(self, labelled=labelled, metadata=self.metadata | cells, text_columns=texts)


def _cells_at(cells: list[str], rows: list[int]) -> list[str]:
    return ["" if row == NOWHERE else cells[row] for row in rows]


def _is_marked_as_text(table: SampleTable, place: int) -> bool:
    """JSON and Parquet have types of their own. A spreadsheet's cells are all text."""
    if table.origin == "spreadsheet":
        return False
    is_category = (cells := table.cells[place]).dtype == "category"
    return is_category or all(isinstance(cell, str | None) for cell in cells)


def labelled_by(values: Sequence[str], titles: Sequence[str] = ()) -> LabelledObjects:
    """From each row's class. Classes that had a column each keep the order of their `titles`."""
    class_of = class_of_cells(Counter(values))
    first = list(titles) if len(titles) > 1 else []
    classes = first + sorted(set(class_of.values()).difference(first))
    places = {name: place for place, name in enumerate(classes)}
    labels = [places[class_of[value]] if value in class_of else UNLABELLED for value in values]
    numbered = bool(classes) and all(re.fullmatch(r"-?\d{1,18}", name) for name in classes)
    return LabelledObjects(classes, np.array(labels, np.int64), numbered)


def list_image_files(
    files: Iterable[str], folders: Iterable[str], name: str
) -> tuple[list[str], Inventory]:
    """The files that are named like images, sorted, and their classes."""
    images: list[str] = []
    others: list[str] = []
    for file in sorted(files):
        (images if is_image_name(file) else others).append(file)
    if not images:
        held = f"it holds only {some_of(others)}" if others else "it is empty"
        raise BadInput(f"{name}: no images (JPEG, PNG, WebP, BMP, GIF, TIFF, ...); {held}")
    listed = in_class_folders(images, folders, name)
    ignored = notice_of("ignored_files", "Ignored, as they are not named like images", others)
    return images, listed.with_notices(ignored)


def in_class_folders(files: list[str], folders: Iterable[str], name: str) -> Inventory:
    """Name and label sorted files by their paths. `folders` includes those that are empty."""
    root = _root(files)
    objects = [file.removeprefix(root) for file in files]
    below = [f"{folder.removeprefix(root)}/" for folder in folders if folder.startswith(root)]
    splits = split_folders(objects)
    holders = _holders_of_classes(objects, splits) if splits else [""]
    named = {
        name
        for holder in holders
        for name in top_folders(
            p.removeprefix(holder) for p in objects + below if p.startswith(holder)
        )
    }
    start = int(bool(splits))
    of_object = [next((f for f in path.split("/")[start:-1] if f in named), "") for path in objects]
    held = set(filter(None, of_object))
    filled = {folder for path in set(map(dirname, objects)) for folder in path.split("/")[start:]}
    empty = sorted(named - filled) if held else []
    classes = sorted([*held, *empty])
    places = {each: place for place, each in enumerate(classes)}
    loose = [path for path, each in zip(objects, of_object, strict=True) if held and not each]
    notices = [
        *notice_of("splits", "These folders are analysed together", splits if splits[1:] else []),
        *doubts_about_classes([] if splits else objects),
        *notice_of("labels", "Left unlabelled, as they lie in no class folder", loose),
        *notice_of("empty_classes", "Class folders that are empty", empty),
    ]
    labels = np.array([places.get(each, UNLABELLED) for each in of_object], np.int64)
    return Inventory(name, objects, LabelledObjects(classes, labels), notices, empty_classes=empty)


def _holders_of_classes(objects: list[str], splits: list[str]) -> list[str]:
    """Where each split first branches: `train/train/` may wrap the classes, `test/images/` none."""
    known = splits_among(splits)
    holders = []
    for top, run in groupby(objects, lambda path: path.partition("/")[0]):
        if top in known and len(inside := set(map(dirname, run))) > 1:
            holders.append(f"{commonpath(inside)}/")
    return holders or [f"{split}/" for split in known]


def _root(files: list[str]) -> str:
    """The folders that wrap all the rest, ending in `/` unless there are none."""
    shared = commonpath([dirname(files[0]), dirname(files[-1])])
    if shared and all(file.count("/") == shared.count("/") + 1 for file in files):
        # All lie in one folder, which may be their class.
        shared = dirname(shared)
    return f"{shared}/" if shared else ""
