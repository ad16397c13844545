"""Tables with a row for each text, image or prediction: CSV, a workbook, JSON Lines or Parquet."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain, compress
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic_core import from_json

from conceptviews_shared.blocks import blocks_of
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import (
    LABEL_SEPARATOR,
    TEXT,
    as_flag,
    decimal_mark,
    factorize,
    hold_several_labels,
    plain_column,
    read_numbers,
    split_labels,
    typed_column,
)
from conceptviews_shared.files.columns import USUAL_TITLES, Columns
from conceptviews_shared.files.tables import (
    CELL_END,
    MAX_CELLS,
    MAX_TABLE_BYTES,
    Table,
    check_size,
    plain_title,
    read_table,
    split_cells,
)
from conceptviews_shared.files.text import decode, split_lines
from conceptviews_shared.records import some_of

if TYPE_CHECKING:
    import pandas as pd

    from conceptviews_shared.files.cells import Cells

_BLOCK_CELLS = 2**21
_LISTS = list | tuple | set | np.ndarray
_NESTED = _LISTS | dict | bytes


@dataclass(frozen=True)
class SampleTable:
    name: str
    titles: Sequence[str]
    lines: Sequence[int]
    cells: Sequence["pd.Series"]
    asked: Columns
    origin: Literal["spreadsheet", "json", "frame"]
    """A spreadsheet's cells are stripped texts, JSON's are objects, and a frame's have any type."""
    has_index: bool = False
    """Whether the first column was the index of a DataFrame, and so names the rows."""
    blank: Sequence[int] = ()
    """The lines of a spreadsheet that hold only separators, and are left out."""
    _read: dict[int, np.ndarray] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if not self.lines:
            raise BadInput(f"{self.name}: the table has no documents or other rows")

    @cached_property
    def point(self) -> str:
        """The decimal mark of a spreadsheet, where its numbers show it."""
        return decimal_mark(map(self.head, range(len(self.cells))))

    def find(self, role: str) -> list[int]:
        """The places of the columns for a role of `USUAL_TITLES`: those asked for, or the usual."""
        if (whole := getattr(self.asked, role, "")) and whole in self.titles:
            return [self.place(whole, role)]
        if asked := self.asked.asked(role):
            return [self.place(title, role) for title in asked]
        if role == "object" and self.has_index:
            return [0]
        return next(filter(None, map(self.named, USUAL_TITLES[role])), [])

    def require(self, role: str) -> list[int]:
        if places := self.find(role):
            return places
        first, *others = USUAL_TITLES[role]
        raise self._lacks(f"{first!r} (or {some_of(others)})", role)

    def named(self, title: str) -> list[int]:
        """The place of the column of this name in any spelling, or else of its plural, if any."""
        for spelling in _spellings(title):
            places = [at for at, each in enumerate(self.titles) if plain_title(each) == spelling]
            if places[1:]:
                raise BadInput(f"{self.name}: two columns are named {title!r}")
            if places:
                return places
        return []

    def place(self, title: str, role: str) -> int:
        """The column that the option `--ROLE-column` asks for, by name or by number."""
        exact = [at for at, each in enumerate(self.titles) if each == title]
        if places := exact or self.named(title):
            return places[0]
        if title.isdecimal() and 1 <= int(title) <= len(self.titles):
            return int(title) - 1
        raise self._lacks(repr(title), role)

    def is_plain(self, place: int) -> bool:
        """Whether the column holds only strings and numbers."""
        cells = self.cells[place]
        kinds = {*map(type, cells.to_numpy())} if cells.dtype == object else ()
        return not any(issubclass(kind, _NESTED) for kind in kinds)

    def values(self, places: Sequence[int], between: str = " ") -> list[str]:
        """A text for each row, of these columns joined. It is empty where they are."""
        columns = [self._texts(place).tolist() for place in places] or [[""] * len(self.lines)]
        if len(columns) == 1:
            return columns[0]
        return [between.join(filter(None, row)) for row in zip(*columns, strict=True)]

    def column(self, place: int) -> np.ndarray:
        """The column as a view's metadata holds it."""
        if self.origin == "frame" or self.cells[place].dtype == float:
            return plain_column(self.cells[place])
        if self.origin == "spreadsheet":
            return typed_column(self.cells[place], self.point)
        typed = typed_column(texts := self._texts(place))
        # JSON says itself which cells are numbers.
        is_text = all(isinstance(cell, str | None) for cell in self.cells[place])
        return np.array(texts, object) if typed.dtype.kind in "if" and is_text else typed

    def numbers(self, place: int) -> np.ndarray:
        """A column of scores, with NaN for its gaps. They may be percentages."""
        if (cells := self.cells[place]).dtype.kind in "biuf":
            # As a wider number, float32's 0.7 would lie below a threshold of 0.7.
            return cells.to_numpy("f4" if cells.dtype == "f4" else "f8", na_value=np.nan)
        # Telling which columns are the scores takes several looks at each.
        if place in self._read:
            return self._read[place]
        if (values := _scores(texts := self._texts(place))) is not None:
            return self._read.setdefault(place, values)
        cells, first, last = texts.tolist(), 0, len(texts) - 1
        while first < last:  # Halving finds the first cell that is no number in few calls.
            middle = (first + last) // 2
            is_before = _scores(["0", *cells[first : middle + 1]]) is None
            first, last = (first, middle) if is_before else (middle + 1, last)
        row = first if _scores(["0", cells[first]]) is None else 0  # As in an empty column.
        line, odd = self.lines[row], cells[row]
        title = self.titles[place]
        raise BadInput(f"{self.name}, line {line}: {title!r} must be a number, not {odd[:40]!r}")

    def holds_numbers(self, place: int) -> bool:
        """Whether the column begins as `numbers` needs it."""
        if self.cells[place].dtype.kind in "iuf":
            return bool(np.isfinite(self.numbers(place)[:200]).any())
        return _scores([*map(_as_text, self.head(place))]) is not None

    def flags(self, place: int) -> np.ndarray | None:
        """A column of yes and no as 1 and 0, with -1 for an empty cell. None for any other."""
        if not self.is_plain(place):
            return None
        if any(cell and as_flag(cell) is None for cell in map(_as_text, self.head(place))):
            return None
        codes, distinct = factorize(self._texts(place))
        flags = [as_flag(cell) if cell else -1 for cell in distinct]
        return None if None in flags or not any(distinct) else np.array(flags)[codes]

    def flag_matrix(self, places: Sequence[int]) -> np.ndarray:
        """Rows × these columns of labels. An empty cell is -1 beside zeros, and otherwise 0."""
        columns = [self.flags(place) for place in places]
        if odd := [self.titles[at] for at, c in zip(places, columns, strict=True) if c is None]:
            raise BadInput(f"{self.name}: as one of several labels, {odd[0]!r} must be 0 or 1")
        flags = np.array(columns).T
        return np.where((flags == 0).any(axis=0), flags, flags.clip(0))

    def head(self, place: int) -> list[Any]:
        """The first cells of a column, which are enough to tell its kind."""
        return self.cells[place].iloc[:200].tolist()

    def label_columns(self) -> list[int]:
        """The column of labels, or else the longest run of columns with one 1 in every row."""
        if found := self.find("label"):
            return found
        flags = [self.flags(place) for place in range(len(self.titles))]
        runs: list[list[int]] = [[]]
        for start in range(len(flags)):
            ones = np.zeros(len(self.lines), int)
            for end, column in enumerate(flags[start:], start + 1):
                if column is None or (ones := ones + (column == 1)).max() > 1:
                    break
                if end > start + 1 and ones.min() == 1:
                    runs.append(list(range(start, end)))
        return max(runs, key=len)

    def require_labels(self, found: Sequence[int] = ()) -> list[int]:
        """The columns that were `found`, or else `label_columns`, which must not be empty."""
        places = list(found) or self.label_columns() or self.require("label")
        if self.is_empty(places[0]):
            title = self.titles[places[0]]
            raise BadInput(f"{self.name}: its column of labels, {title!r}, is empty")
        return places

    def labels(self, places: Sequence[int], known: Sequence[str] = ()) -> list[str]:
        """Each row's class, from one column or from a column of 0 and 1 for each class.

        Where some row has several or none, each row's end in a semicolon, so that ";" is none and
        the empty text stays unknown. `known` are labels that may never stand alone.
        """
        if len(places) > 1:
            titles, flags = [self.titles[at] for at in places], self.flag_matrix(places)
            filled, ones = (flags >= 0).any(axis=1), flags == 1
            ends = np.where(filled & (ones[filled].sum(axis=1) != 1).any(), LABEL_SEPARATOR, "")
            rows = zip(ones.tolist(), ends.tolist(), strict=True)
            return [LABEL_SEPARATOR.join(compress(titles, row)) + end for row, end in rows]
        if places and any(isinstance(cell, _LISTS) for cell in self.head(places[0])):
            cells = self.cells[places[0]]
            return _label_cells(
                [[*map(_as_text, c)] if isinstance(c, _LISTS) else None for c in cells]
            )
        if not hold_several_labels(set(values := self.values(places)), known):
            return values
        return _label_cells([split_labels(cell) for cell in values])

    def others(self, used: Sequence[int]) -> dict[str, int]:
        """The places of the other columns that have a title, and strings or numbers below it."""
        found: dict[str, int] = {}
        for place, title in enumerate(self.titles):
            if title and place not in used and self.is_plain(place) and not self.is_empty(place):
                found[f"{title} ({place + 1})" if title in found else title] = place
        return found

    def with_blank_rows(self) -> "SampleTable":
        """The table with a row of empty cells for each of its `blank` lines."""
        before = np.searchsorted(self.lines, self.blank)
        if (last := int(np.sum(before == len(self.lines)))) > len(before) - last + 3:
            raise BadInput(
                f"{self.name}: its last {last:,} rows are empty, and may or may not be inputs "
                "with no label. Delete them, or add a column that names the rows"
            )
        lines = sorted([*self.lines, *self.blank])
        cells = [each.set_axis(self.lines).reindex(lines, fill_value="") for each in self.cells]
        return replace(self, lines=lines, cells=cells, blank=())

    def is_empty(self, place: int) -> bool:
        return not any(map(_as_text, self.cells[place]))

    def _texts(self, place: int) -> "pd.Series":
        cells = self.cells[place]
        if self.origin == "spreadsheet":
            return cells
        if not self.is_plain(place):
            line = next(compress(self.lines, (isinstance(cell, _NESTED) for cell in cells)))
            where = f"{self.name}, line {line}"
            raise BadInput(f"{where}: {self.titles[place]!r} must be one string or number")
        return cells.astype(object).map(_as_text).astype(TEXT)

    def _lacks(self, wanted: str, role: str) -> BadInput:
        if any(re.fullmatch(r"[-+.\d]+|(\S+\s+){5}.*|.*\w\.\w{3,4}", t) for t in self.titles):
            advice = "Its header seems to be missing: number the columns from 1, as in"
            advice += f" --{role}-column 1"
        else:
            advice = f"Name one with --{role}-column"
        titles = some_of(title[:40] for title in self.titles)
        return BadInput(f"{self.name}: no column is named {wanted}; there are: {titles}. {advice}")


def read_samples(path: Path, name: str, asked: Columns, titles: Sequence[str] = ()) -> SampleTable:
    """The suffix of `name` tells the format. `titles` are further columns that are expected."""
    check_size(path, name)
    if name.lower().endswith(".parquet"):
        return frame_samples(_parquet(path, name), name, asked)
    if name.lower().endswith((".jsonl", ".ndjson", ".json")):
        return SampleTable(name, *_json(path, name), asked, "json")
    table = _spreadsheet(path, name, asked, titles)
    header = table.header.cells
    # Joined exports repeat their header.
    kept = [header[-1] not in row or split_cells(row) != header for row in table.joined]
    lines = list(compress(table.lines, kept))
    cells = _text_columns(list(compress(table.joined, kept)), len(header))
    return SampleTable(name, header, lines, cells, asked, "spreadsheet", blank=table.blank)


def _text_columns(rows: list[str], width: int) -> list["pd.Series"]:
    """Split the rows of a `Table`, a block at a time to save memory."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    blocks: list[list[pa.Array]] = [[] for _ in range(width)]
    for block in blocks_of(len(rows), width, _BLOCK_CELLS):
        split = pc.split_pattern(pa.array(rows[block]), CELL_END)
        cells = pc.utf8_trim_whitespace(split.flatten())
        for at, column in enumerate(blocks):
            column.append(cells.take(np.arange(at, len(cells), width)))
    return [pd.Series(pa.chunked_array(each, pa.string()), dtype=TEXT) for each in blocks]


def frame_samples(frame: "pd.DataFrame", name: str, asked: Columns) -> SampleTable:
    """An index that has a name, or is not of integers, becomes the first column."""
    titles, cells = [str(title).strip() for title in frame.columns], [c for _, c in frame.items()]
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    levels = [each for each in levels if each.name or each.dtype.kind not in "iu"]
    titles = [str(each.name or "object") for each in levels] + titles
    cells = [each.to_series() for each in levels] + cells
    has_index = len(levels) == 1 and levels[0].is_unique and levels[0].dtype.kind not in "fM"
    return SampleTable(name, titles, range(1, len(frame) + 1), cells, asked, "frame", has_index)


def _spreadsheet(path: Path, name: str, asked: Columns, titles: Sequence[str]) -> Table:
    wanted = [title for role in USUAL_TITLES for title in asked.asked(role)]
    named = [title for title in [*wanted, *titles] if not title.isdecimal()]
    usual = [title for each in USUAL_TITLES.values() for title in each]
    known = {spelling for title in [*usual, *named] for spelling in _spellings(title)}
    spaces = name.lower().endswith((".txt", ".lst")) and not asked.text
    if wanted and not named:
        table = read_table(path, name, header=False, spaces=spaces)
        if not _starts_with_header(table, known):
            return table
    return read_table(path, name, known, spaces=spaces)


def _starts_with_header(table: Table, known: set[str]) -> bool:
    """Whether the first row holds a usual title. As a label, "y" or "review" would come again."""
    first = split_cells(table.joined[0])
    titled = [at for at, cell in enumerate(first) if plain_title(cell) in known]
    others = (cells for cells in map(split_cells, table.joined) if cells != first)
    return bool(titled) and not any(cells[at] == first[at] for cells in others for at in titled)


def _parquet(path: Path, name: str) -> "pd.DataFrame":
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            about = file.metadata
            size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
            if size > MAX_TABLE_BYTES or about.num_rows * about.num_columns > MAX_CELLS:
                raise BadInput(f"{name}: the table is too large; keep only the columns you need")
            return file.read(use_threads=False).to_pandas(
                use_threads=False, integer_object_nulls=True
            )
    except (ArrowException, OSError) as error:
        raise BadInput(f"{name}: this is not a readable Parquet file ({error})") from error


def _json(path: Path, name: str) -> tuple[list[str], list[int], list["pd.Series"]]:
    entries = dict(_json_objects(decode(path.read_bytes(), name), name))
    titles = list(dict.fromkeys(chain.from_iterable(entries.values())))
    if len(titles) * len(entries) > MAX_CELLS / 2 + 2 * sum(map(len, entries.values())):
        raise BadInput(f"{name}: its lines have too few fields in common to make a table")
    cells = [_json_column([entry.get(title) for entry in entries.values()]) for title in titles]
    return titles, list(entries), cells


def _json_column(cells: list[Any]) -> "pd.Series":
    """Fractions become floats at once. Whole numbers may be codes, and so stay as they are."""
    import pandas as pd

    if {*map(type, cells)} <= {float, int, NoneType}:
        with suppress(OverflowError):
            numbers = np.array(cells, float)
            numbers[np.isinf(numbers)] = np.nan  # A gap, as in a spreadsheet.
            if (numbers % 1 > 0).any():
                return pd.Series(numbers)
    return pd.Series(cells, dtype=object)


def _json_objects(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """One object a line, or one array of objects, whose places then serve as lines."""
    if text.lstrip().startswith("["):
        values = list(enumerate(_parse(text, name), 1))
    else:
        lines = enumerate(split_lines(text), 1)
        values = [(at, _parse(line, f"{name}, line {at}")) for at, line in lines if line.strip()]
    spelled: dict[str, str] = {}
    title_of = cache(lambda key: spelled.setdefault(key.strip().casefold(), key.strip()))
    for line, value in values:
        if not isinstance(value, dict):
            raise BadInput(f'{name}, line {line}: expected {{"text": ..., "label": ...}}')
        yield line, dict(zip(map(title_of, value), value.values(), strict=True))


def _parse(text: str, place: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise BadInput(f"{place}: this is not JSON ({error})") from error


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    # pandas writes a column of integers that has a gap as 1.0 and NaN.
    text = str(value).removesuffix(".0")
    return "" if text in ("None", "nan", "<NA>", "NaT") else text


def _scores(cells: "Cells") -> np.ndarray | None:
    import pyarrow as pa
    import pyarrow.compute as pc

    texts = pa.array(cells, pa.large_string())
    point = "," if pc.any(pc.match_substring(texts, ",")).as_py() else "."
    if (values := read_numbers(texts, point)) is not None:
        return values
    values = read_numbers(pc.ascii_rtrim(texts, "% "), point)
    return None if values is None else values / np.where(pc.match_substring(texts, "%"), 100, 1)


def _label_cells(rows: Sequence[list[str] | None]) -> list[str]:
    """From each row's list of labels, or its list of a 0 or 1 for each label. None is unknown."""
    known, end = [row for row in rows if row is not None], LABEL_SEPARATOR
    flags = {cell: as_flag(cell.removesuffix(".")) for cell in set().union(*known)}
    if None not in flags.values() and len({*map(len, known)}) == 1 and len(known[0]) > 1:
        rows = [row and [str(at) for at, cell in enumerate(row) if flags[cell]] for row in rows]
        end *= any(row is not None and len(row) != 1 for row in rows)
    return ["" if row is None else LABEL_SEPARATOR.join(row) + end for row in rows]


def _spellings(title: str) -> list[str]:
    return [plain_title(title), f"{plain_title(title)}s"]
