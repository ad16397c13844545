"""Tables with a row for each text or image: CSV, a workbook, JSON Lines or Parquet."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from conceptviews_shared.errors import BadInput, require_extra
from conceptviews_shared.files.columns import USUAL_TITLES, Columns
from conceptviews_shared.files.tables import (
    MAX_SHEET_CELLS,
    MAX_TABLE_BYTES,
    Row,
    check_size,
    read_rows,
    read_table,
)
from conceptviews_shared.files.text import decode
from conceptviews_shared.records import some_of


@dataclass(frozen=True)
class SampleTable:
    name: str
    titles: Sequence[str]
    lines: Sequence[int]
    cells: Sequence[Sequence[Any]]
    """By column."""
    asked: Columns

    def find(self, role: str) -> list[int]:
        """The places of the columns for "text", "label" or "object". None, if it has no such."""
        if asked := self.asked.asked(role):
            return [self._asked_place(title, role) for title in asked]
        return next(filter(None, map(self._named, USUAL_TITLES[role])), [])

    def require(self, role: str) -> list[int]:
        if places := self.find(role):
            return places
        first, *others = USUAL_TITLES[role]
        raise self._lacks(f"{first!r} (or {some_of(others)})", role)

    def values(self, places: Sequence[int]) -> list[str]:
        """A text for each row, of these columns joined. It is empty where they are."""
        for place in places:
            for line, value in zip(self.lines, self.cells[place], strict=True):
                if isinstance(value, _NESTED):
                    where = f"{self.name}, line {line}"
                    raise BadInput(f"{where}: {self.titles[place]!r} must be one string or number")
        rows = zip(self.lines, *(self.cells[place] for place in places), strict=True)
        return [" ".join(filter(None, map(_as_text, row))) for _, *row in rows]

    def others(self, used: Sequence[int]) -> dict[str, list[str]]:
        """The other columns that have a title, and strings or numbers below it."""
        found: dict[str, list[str]] = {}
        for place, (title, cells) in enumerate(zip(self.titles, self.cells, strict=True)):
            plain = not any(isinstance(cell, _NESTED) for cell in cells)
            if title and plain and place not in used and any(values := self.values([place])):
                found[f"{title} ({place + 1})" if title in found else title] = values
        return found

    def _named(self, title: str) -> list[int]:
        places = [at for at, each in enumerate(self.titles) if _plain(each) in _spellings(title)]
        if places[1:]:
            raise BadInput(f"{self.name}: two columns are named {title!r}")
        return places

    def _asked_place(self, title: str, role: str) -> int:
        exact = [at for at, each in enumerate(self.titles) if each == title]
        if places := exact or self._named(title):
            return places[0]
        if title.isdecimal() and 1 <= int(title) <= len(self.titles):
            return int(title) - 1
        raise self._lacks(repr(title), role)

    def _lacks(self, wanted: str, role: str) -> BadInput:
        if any(re.fullmatch(r"[-+.\d]+|(\S+\s+){5}.*|.*\w\.\w{3,4}", t) for t in self.titles):
            advice = "Its header seems to be missing: number the columns from 1, as in"
            advice += f" --{role}-column 1"
        else:
            advice = f"Name one with --{role}-column"
        titles = some_of(title[:40] for title in self.titles)
        return BadInput(f"{self.name}: no column is named {wanted}; there are: {titles}. {advice}")


_NESTED = list | dict | bytes


def read_samples(path: Path, name: str, asked: Columns) -> SampleTable:
    """The suffix of `name` tells the format."""
    check_size(path, name)
    if name.lower().endswith(".parquet"):
        titles, lines, cells = _parquet(path, name)
    elif name.lower().endswith((".jsonl", ".ndjson", ".json")):
        titles, lines, cells = _json(path, name)
    else:
        titles, lines, cells = _spreadsheet(path, name, asked)
    if not lines:
        raise BadInput(f"{name}: the table has no documents or other rows")
    return SampleTable(name, titles, lines, cells, asked)


_Content = tuple[Sequence[str], Sequence[int], Sequence[Sequence[Any]]]


def _spreadsheet(path: Path, name: str, asked: Columns) -> _Content:
    wanted = [title for role in USUAL_TITLES for title in asked.asked(role)]
    named = [title for title in wanted if not title.isdecimal()]
    usual = [title for titles in USUAL_TITLES.values() for title in titles]
    known = {spelling for title in [*usual, *named] for spelling in _spellings(title)}
    if wanted and not named:
        rows = [row for row in read_rows(path, name) if any(row.cells)]
        if rows and not _is_header(rows, known):
            if odd := next((row for row in rows if len(row.cells) != len(rows[0].cells)), None):
                raise BadInput(
                    f"{name}, line {odd.line}: {len(odd.cells)} cells, "
                    f"but line {rows[0].line} has {len(rows[0].cells)}"
                )
            titles = [f"column {at}" for at, _ in enumerate(rows[0].cells, 1)]
            return titles, [row.line for row in rows], [*zip(*(r.cells for r in rows), strict=True)]
    table = read_table(path, name, known)
    # Joined exports repeat their header.
    rows = [row for row in table.rows if row.cells != table.header.cells]
    cells = [*zip(*(row.cells for row in rows), strict=True)]
    return table.header.cells, [row.line for row in rows], cells


def _is_header(rows: Sequence[Row], known: set[str]) -> bool:
    """Whether the first row holds a usual title. As a label, "y" or "review" would come again."""
    titles = {(at, cell) for at, cell in enumerate(rows[0].cells) if cell.casefold() in known}
    others = (row for row in rows if row.cells != rows[0].cells)
    return bool(titles) and not any(titles.intersection(enumerate(row.cells)) for row in others)


def _parquet(path: Path, name: str) -> _Content:
    require_extra("parquet", "pyarrow", f"{name}: reading Parquet")
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            about = file.metadata
            size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
            if size > MAX_TABLE_BYTES or about.num_rows * about.num_columns > MAX_SHEET_CELLS:
                raise BadInput(f"{name}: the table is too large; keep only the columns you need")
            columns = file.read(use_threads=False).to_pydict()
    except (ArrowException, OSError) as error:
        raise BadInput(f"{name}: this is not a readable Parquet file ({error})") from error
    columns.pop("__index_level_0__", None)  # pandas's row numbers.
    return list(columns), range(1, about.num_rows + 1), list(columns.values())


def _json(path: Path, name: str) -> _Content:
    entries = dict(_json_objects(decode(path.read_bytes(), name), name))
    titles = list(dict.fromkeys(field for entry in entries.values() for field in entry))
    if len(titles) * len(entries) > MAX_SHEET_CELLS + 2 * sum(map(len, entries.values())):
        raise BadInput(f"{name}: its lines have too few fields in common to make a table")
    return titles, list(entries), [[e.get(title) for e in entries.values()] for title in titles]


def _json_objects(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """One object a line, or one array of objects, whose places then serve as lines."""
    if text.lstrip().startswith("["):
        values = list(enumerate(_parse(text, name), 1))
    else:
        lines = enumerate(re.split(r"\r\n?|\n", text), 1)
        values = [(at, _parse(line, f"{name}, line {at}")) for at, line in lines if line.strip()]
    spelled: dict[str, str] = {}
    for line, value in values:
        if not isinstance(value, dict):
            raise BadInput(f'{name}, line {line}: expected {{"text": ..., "label": ...}}')
        yield line, {spelled.setdefault(_plain(key), key.strip()): v for key, v in value.items()}


def _parse(text: str, place: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise BadInput(f"{place}: this is not JSON ({error})") from error


def label_key(label: str) -> str:
    """Equal for the spellings of one class, such as "Sport" and "sport."."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")


def _as_text(value: Any) -> str:
    # pandas writes a column of integers that has a gap as 1.0 and NaN.
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()


def _plain(title: str) -> str:
    return title.strip().casefold()


def _spellings(title: str) -> set[str]:
    return {_plain(title), f"{_plain(title)}s"}
