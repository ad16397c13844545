"""Labels and metadata from tables, and data for a view, joined to objects by their names."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from conceptviews.extraction.data.images import is_image_name
from conceptviews.extraction.data.inventory import Inventory
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import class_of_cells
from conceptviews_shared.files.samples import SampleTable
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.class_names import loosely
from conceptviews_shared.views.labels import LabelledObjects, with_labels
from conceptviews_shared.views.view import UNLABELLED, View

NOWHERE = -1
_OF_FOLDERS = ("labels", "empty_classes")
_FILE_TITLE = re.compile(r"object|path|file|image|img|photo", re.IGNORECASE)
_NAMING_TITLE = re.compile(
    rf"{_FILE_TITLE.pattern}|name|(\b|_)id\b|(?-i:[a-z]I[dD])$", re.IGNORECASE
)


def with_tables(
    data: Inventory, labels: SampleTable | None, metadata: SampleTable | None
) -> Inventory:
    """`labels` replaces the data's own. All other columns of both tables become metadata."""
    if labels:
        data = _joined(data, labels, labels.require_labels())
    return _joined(data, metadata, []) if metadata else data


def labelled_by(values: Sequence[str], titles: Sequence[str] = ()) -> LabelledObjects:
    """From each row's class. Classes that had a column each keep the order of their `titles`."""
    class_of = class_of_cells(Counter(values))
    first = list(titles) if len(titles) > 1 else []
    classes = first + sorted(set(class_of.values()).difference(first))
    places = {name: place for place, name in enumerate(classes)}
    labels = [places[class_of[value]] if value in class_of else UNLABELLED for value in values]
    numbered = bool(classes) and all(re.fullmatch(r"-?\d{1,18}", name) for name in classes)
    return LabelledObjects(classes, np.array(labels, np.int64), numbered)


def _joined(data: Inventory, table: SampleTable, label: list[int]) -> Inventory:
    if naming := _naming_column(data, table, label):
        rows, notices, unmatched = _by_name(data, table, naming)
    else:
        (rows, notices), unmatched = _by_order(data, table), []

    def by_object(values: list[str]) -> list[str]:
        return ["" if row == NOWHERE else values[row] for row in rows]

    others = {
        title: by_object(table.values([at])) for title, at in table.others(naming + label).items()
    }
    titles = [table.titles[place] for place in label]
    return replace(
        data,
        labelled=labelled_by(by_object(table.labels(label)), titles) if label else data.labelled,
        notices=[n for n in data.notices if not (label and n.code in _OF_FOLDERS)] + notices,
        metadata={**data.metadata, **others},
        unmatched=[*data.unmatched, *unmatched],
    )


def may_name_objects(table: SampleTable, place: int) -> bool:
    """Whether a column is of distinct texts, or of numbers under a title such as `image_id`.

    Other numbers, such as weights or the numbers of the rows, can only fit names by accident.
    """
    if not table.is_plain(place):
        return False
    if table.holds_numbers(place):
        return bool(_NAMING_TITLE.search(table.titles[place]))
    return 2 * len(set(table.values([place]))) > len(table.lines)


def _naming_column(data: Inventory, table: SampleTable, label: list[int]) -> list[int]:
    """The column that names the most objects. Without one, the rows are taken in order."""
    usual = table.find("object")
    if table.asked.object:
        return usual
    if data.objects is None:
        # An `id` may count from 0 or from 1, but our own tables number such objects as `object`.
        return [at for at in usual if table.titles[at] == "object" and table.holds_numbers(at)]
    objects, free = data.objects, [at for at in range(len(table.titles)) if at not in label]

    def fit(place: int) -> int:
        found = len(set(places_among(table.values([place]), objects)) - {NOWHERE})
        # An id that only counts the rows may fit numbered files as well as their true names do.
        return found if table.holds_numbers(place) else 2 * found

    candidates = dict.fromkeys([*usual, *(at for at in free if may_name_objects(table, at))])
    fits = {place: fit(place) for place in candidates}
    if any(fits.values()):
        return [_best_of(table, [at for at in fits if fits[at] == max(fits.values())], data.name)]
    counted = list(map(str, range(len(objects))))
    for place in (at for at in free if not table.titles[at]):
        # The index of a DataFrame that was cut as the data was, if it is no mere count.
        if (index := table.values([place])) != counted and sorted(index) == sorted(objects):
            return [place]
    first = free[0] if free else None
    if first is not None and first not in fits and table.is_plain(first):
        places = places_among(table.values([first]), objects)
        if len(set(places) - {NOWHERE}) == len(objects) and places != sorted(places):
            raise BadInput(
                f"{table.name}: the numbers in its first column may or may not name the objects of "
                f"{data.name}. If they do, give --object-column 1. If not, delete that column"
            )
    return usual or [place for place in fits if place == first]


def _best_of(table: SampleTable, places: list[int], data_name: str) -> int:
    """Of columns that fit equally well. Any numbers from 1 fit numbered files, in any order."""
    if not table.holds_numbers(places[0]):
        return places[0]
    places = [at for at in places if _FILE_TITLE.search(table.titles[at])] or places
    if any(table.values([at]) != table.values(places[:1]) for at in places):
        raise BadInput(
            f"{table.name}: its columns {some_of(repr(table.titles[at]) for at in places)} could "
            f"each name the objects of {data_name}. Name one with --object-column"
        )
    return places[0]


def _by_order(data: Inventory, table: SampleTable) -> tuple[list[int], list[Notice]]:
    if not data.has_order:
        raise BadInput(
            f"{table.name}: its rows may follow the data set's order, or the indices of the Subset "
            "or sampler. Sort those indices, or give the table a column 'object' that names each "
            f"row ({some_of(data.objects or range(len(data)), 3)})"
        )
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
    if len(names) == len(objects) and len(left) == 1 and _end_of_a_count(names, left[0]):
        raise BadInput(
            f"{table.name}: its column {table.titles[naming[0]]!r} and the objects of {data.name} "
            "seem to be counted from different numbers, so every row would be off by one. "
            "Renumber that column, or delete it to take the rows in order"
        )
    columns = [table.values([at]) for at in range(len(table.titles)) if table.is_plain(at)]
    rows, disputed = [NOWHERE] * len(data), []
    for place, claimed in claims.items():
        best = [row for row in claimed if names[row] == objects[place]] or claimed
        if all(column[row] == column[best[0]] for row in best[1:] for column in columns):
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


def _end_of_a_count(names: Sequence[str], row: int) -> bool:
    """Whether the names count from 0 or from 1, and this row has the 0 or the highest."""
    if not all(map(str.isdecimal, names)):
        return False
    numbers = sorted(map(int, names))
    counts = numbers[0] < 2 and numbers == list(range(numbers[0], numbers[0] + len(names)))
    return counts and int(names[row]) == (numbers[-1] if numbers[0] else 0)


def places_among(names: Sequence[str], objects: Sequence[str]) -> list[int]:
    """Each name's place among the objects, or NOWHERE if it fits none or several.

    A name may lack its suffix, and either may lack the other's leading folders.

    >>> places_among(["b/1.png", "2", "/data/a/1.png", "1"], ["a/1.png", "a/2.png", "b/1.png"])
    [2, 1, 0, -1]
    """
    exact = {name: place for place, name in enumerate(objects)}
    if all(name in exact for name in names):
        return [exact[name] for name in names]
    wholes, tails = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
    for place, name in enumerate(objects):
        for form in {name, re.sub(r"\.[^\W\d_]\w{1,3}$", "", name)}:
            for depth, tail in enumerate(_tails(form)):
                (tails if depth else wholes)[tail].add(place)

    def find(name: str) -> int:
        whole, *shorter = _tails(name)
        fits = [wholes.get(whole), tails.get(whole), *map(wholes.get, shorter)]
        best = next(filter(None, fits), ())
        return min(best) if len(best) == 1 else NOWHERE

    return [exact[name] if name in exact else find(name) for name in names]


def _tails(name: str) -> Iterator[str]:
    """The path, and then without each of its leading folders in turn."""
    *folders, file = re.split(r"[/\\]+", unicodedata.normalize("NFC", name).casefold())
    # A spreadsheet turns the id 007 into 7.
    parts = [
        *(each for each in folders[-8:] if each != "."),
        loosely(file) if file[:1].isdigit() else file,
    ]
    return ("/".join(parts[start:]) for start in range(len(parts)))


def places_in_data(view: View, data: Inventory) -> tuple[np.ndarray, list[Notice]]:
    """Where each row's object is in the data, or NOWHERE: by name, or else by order."""
    if view.objects and data.objects:
        places = np.array(places_among(view.objects, data.objects))
        if (places != NOWHERE).any():
            absent = (view.objects[row] for row in np.flatnonzero(places == NOWHERE))
            return places, notice_of("unmatched_objects", "Objects that the data lacks", absent)
    if len(view) != len(data):
        cause = f"it has {len(data):,} objects for {len(view):,} rows"
    elif not _labels_agree(view.labels, data.labelled.labels):
        cause = "their labels show that the two are in different orders"
    else:
        message = "No name links the view's rows to the data, so they are taken to be in its order."
        return np.arange(len(view)), [Notice(code="matched_by_order", message=message)]
    raise BadInput(
        f"{data.name}: no name links it to the view {view.name!r}, and {cause}. Name the view's "
        f"'objects' as the data does ({some_of(data.objects or ['none'], 3)})"
    )


def described(view: View, data: Inventory, places: np.ndarray) -> tuple[View, list[Notice]]:
    """The view, with those of the data's names, labels and metadata that it lacks."""
    view = view.replace(columns={**data.columns(places), **(view.columns or {})} or None)
    if view.objects is None and data.objects:
        view = view.replace(objects=tuple(data.objects))
    has_labels = view.labels is not None and (view.labels != UNLABELLED).any()
    if has_labels or not data.labelled.classes:
        return view, []
    labels = np.append(data.labelled.labels, UNLABELLED)[places]
    return with_labels(view, LabelledObjects(data.labelled.classes, labels, data.labelled.numbered))


def view_with_tables(
    view: View, labels: SampleTable | None, metadata: SampleTable | None
) -> tuple[View, Inventory]:
    """`with_tables`, for a view. What did not match is in the inventory."""
    bare = Inventory(view.name, view.objects, LabelledObjects([], np.full(len(view), UNLABELLED)))
    data = with_tables(bare, labels, metadata)
    own = {title: c for title, c in (view.columns or {}).items() if title not in data.metadata}
    view = view.replace(columns=own, labels=None if labels else view.labels)
    view, notices = described(view, data, np.arange(len(view)))
    return view, replace(data, notices=[*data.notices, *notices])


def _labels_agree(own: np.ndarray | None, others: np.ndarray) -> bool:
    """Whether most of each class of the data falls in one class of the view, beyond chance."""
    if (
        own is None
        or own.ndim > 1
        or not (both := (own != UNLABELLED) & (others != UNLABELLED)).any()
    ):
        return True
    pairs, counts = np.unique(np.stack([others[both], own[both]]), axis=1, return_counts=True)
    np.maximum.at(largest := np.zeros(others.max() + 1), pairs[0], counts)
    return largest.sum() >= (both.sum() + np.bincount(own[both]).max()) / 2
