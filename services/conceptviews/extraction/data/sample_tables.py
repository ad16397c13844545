"""A table of texts, or of the paths of images, as data."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from conceptviews.extraction.data.images import is_image_name
from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.joining import may_name_objects
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import MAX_CELL_LENGTH
from conceptviews_shared.files.samples import SampleTable
from conceptviews_shared.preprocessing import PAIR_COLUMNS, PAIR_SEPARATOR
from conceptviews_shared.records import notice_of, some_of
from conceptviews_shared.views.labels import LabelledObjects


def image_column(table: SampleTable) -> list[int]:
    """The column whose cells are mostly images or named like them, unless texts were asked for."""
    for place in range(0 if table.asked.text else len(table.titles)):
        first = [_image(cell) for cell in table.head(place) if not isinstance(cell, float)]
        images = [isinstance(each, bytes) or is_image_name(each) for each in first if each]
        if 2 * sum(images) > len(images):
            return [place]
    return []


def _image(cell: Any) -> bytes | str:
    """Hugging Face stores an image as its `bytes` and its `path`, of which either may be None."""
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    return content if content and isinstance(content, bytes) else _path(cell)


def _path(cell: Any) -> str:
    path = cell.get("path") if isinstance(cell, dict) else cell
    return path.strip() if isinstance(path, str) else ""


def _text_columns(table: SampleTable) -> list[int]:
    pairs = ([*table.named(first), *table.named(second)] for first, second in PAIR_COLUMNS)
    pair = None if table.asked.text else next((each for each in pairs if len(each) == 2), None)
    return pair or table.require("text")


def _label_columns(table: SampleTable, content: list[int]) -> list[int]:
    """Columns of 0 and 1 may be metadata, so two are labels only if there is nothing else."""
    if table.find("label") or len(label := table.label_columns()) > 2:
        return table.label_columns()
    return [] if table.others(content + label + table.find("object")) else label


def list_samples(table: SampleTable) -> tuple[list[Any], Inventory]:
    """Each object's text, path or image file, and what else its row says."""
    images = image_column(table)
    content = images or _text_columns(table)
    label = _label_columns(table, content)
    values: list[Any]
    if images:
        values = [_image(cell) for cell in table.cells[images[0]]]
    elif len(content) == 2:
        pairs = zip(*(table.values([place]) for place in content), strict=True)
        values = [PAIR_SEPARATOR.join(pair) if any(pair) else "" for pair in pairs]
    else:
        values = table.values(content)
    if not (rows := [row for row, value in enumerate(values) if value]):
        raise BadInput(f"{table.name}: its column {table.titles[content[0]]!r} is empty")
    naming = [place for place in table.find("object") if table.is_plain(place)]
    if not naming and 0 not in label and _first_column_names(table, rows):
        naming = [0]
    given = [*map(_path, table.cells[images[0]])] if images and not naming else table.values(naming)
    lines = [f"{table.name.rpartition('/')[2]}:{line}" for line in table.lines]
    names = [given[row] or lines[row] for row in rows]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    empty = [line for line, value in zip(lines, values, strict=True) if not value]
    unfilled = [table.titles[place] for place in label if table.is_empty(place)]
    notices = [
        *notice_of("empty", "Left out, as empty", empty),
        *notice_of("repeated_names", "Numbered, as several rows have the name", repeated),
        *notice_of("labels", "There are no labels, as their column is empty", unfilled),
    ]
    listed = Inventory(table.name, _numbered(names), LabelledObjects.unlabelled(len(rows)), notices)
    return [values[row] for row in rows], listed.with_rows(table, rows, label, content + naming)


def image_files(paths: Sequence[str], folders: Sequence[Path], name: str) -> list[Path]:
    """Where a table's images are: relative to the one of `folders` that has the most of them."""
    plain = [path.replace("\\", "/") for path in paths]
    sample = plain[:: len(plain) // 100 + 1]
    found = {folder: sum(_exists(folder / path) for path in sample) for folder in folders}
    if not found[best := max(found, key=found.__getitem__)]:
        raise BadInput(
            f"{name}: its images ({some_of(paths, 3)}) are not there, seen from the table's folder "
            "or the current one. Give their folder as --data, and this table as --labels"
        )
    return [best / path for path in plain]


def _exists(file: Path) -> bool:
    try:
        return file.is_file()
    except OSError:  # A name that is too long, or a folder that is not ours.
        return False


def _first_column_names(table: SampleTable, rows: list[int]) -> bool:
    if not may_name_objects(table, 0):
        return False
    cells = table.values([0])
    return len({cells[row] for row in rows if 0 < len(cells[row]) <= MAX_CELL_LENGTH}) == len(rows)


def _numbered(names: Sequence[str]) -> list[str]:
    uses = Counter[str]()
    unique = []
    for name in (name[:1024] for name in names):
        uses[name] += 1
        unique.append(f"{name} ({uses[name]})" if uses[name] > 1 else name)
    return unique
