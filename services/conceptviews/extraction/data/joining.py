"""Labels and metadata from tables, joined to a data set's objects by their names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from conceptviews.extraction.data.images import is_image_name
from conceptviews.extraction.data.inventory import NOWHERE, Inventory
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.samples import SampleTable
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.class_names import loosely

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


def _joined(data: Inventory, table: SampleTable, label: list[int]) -> Inventory:
    if naming := _naming_column(data, table, label):
        rows, notices, unmatched = _by_name(data, table, naming)
    else:
        (rows, notices), unmatched = _by_order(data, table), []
    # What was said of the class folders no longer holds once a table gives the labels.
    earlier = [each for each in data.notices if not (label and each.code in _OF_FOLDERS)]
    data = replace(data, notices=earlier + notices, unmatched=data.unmatched + unmatched)
    return data.with_rows(table, rows, label, naming)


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
    data.require_order(table.name)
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
