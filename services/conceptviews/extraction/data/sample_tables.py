"""A table of texts, or of the paths of images, as data."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from conceptviews.extraction.data.images import is_image_name
from conceptviews.extraction.data.inventory import MAX_CELL_LENGTH, Inventory
from conceptviews.extraction.data.joining import labelled_by
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.samples import SampleTable
from conceptviews_shared.records import notice_of, some_of


def path_column(table: SampleTable) -> list[int]:
    """The column in which most cells are named like images, unless texts were asked for."""
    for place, cells in enumerate(() if table.asked.text else table.cells):
        first = [str(cell) for cell in cells[:200] if cell]
        if 2 * sum(map(is_image_name, first)) > len(first):
            return [place]
    return []


def list_samples(table: SampleTable) -> tuple[list[str], Inventory]:
    """Each object's text or path, and what else its row says."""
    content, label = path_column(table) or table.require("text"), table.find("label")
    file = table.name.rpartition("/")[2]
    values, lines = table.values(content), [f"{file}:{line}" for line in table.lines]
    if not (rows := [row for row, value in enumerate(values) if value]):
        raise BadInput(f"{table.name}: its column {table.titles[content[0]]!r} is empty")

    def kept(column: Sequence[str]) -> list[str]:
        return [column[row] for row in rows]

    naming = table.find("object")
    if not naming and label != [0] and _are_names(kept(table.values([0]))):
        naming = [0]
    naming = naming or path_column(table)
    given = zip(kept(table.values(naming)), kept(lines), strict=True)
    names = [name or line for name, line in given]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    empty = [line for line, value in zip(lines, values, strict=True) if not value]
    notices = [
        *notice_of("empty", "Left out, as empty", empty),
        *notice_of("repeated_names", "Numbered, as several rows have the name", repeated),
    ]
    others = {title: kept(cells) for title, cells in table.others(content + label + naming).items()}
    labelled = labelled_by(kept(table.values(label)))
    return kept(values), Inventory(table.name, _numbered(names), labelled, notices, others)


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


def _are_names(values: Sequence[str]) -> bool:
    return len(set(values)) == len(values) and all(0 < len(v) <= MAX_CELL_LENGTH for v in values)


def _numbered(names: Sequence[str]) -> list[str]:
    uses = Counter[str]()
    unique = []
    for name in (name[:1024] for name in names):
        uses[name] += 1
        unique.append(f"{name} ({uses[name]})" if uses[name] > 1 else name)
    return unique
