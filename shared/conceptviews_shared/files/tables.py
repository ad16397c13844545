"""Tables as spreadsheets save them, and CSV that is safe to open in one."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.text import decode

SEPARATORS = ",;\t|"
MAX_TABLE_BYTES = 512 * 2**20
MAX_SHEET_CELLS = 20_000_000
_SAMPLE_ROWS = 200
# A last line of our own, which an unclosed quote swallows along with every row before it.
_END_MARK = "\0end"

csv.field_size_limit(MAX_TABLE_BYTES)  # A cell may be a whole document.


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Stripped cells, as many in each row as in the header."""

    header: Row
    rows: list[Row]


def read_table(path: Path, name: str) -> Table:
    """Read CSV with any usual separator, or the first sheet of an `.xlsx` file.

    Titles and group names above the header, comment lines, empty rows and empty unnamed columns
    are left out.
    """
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise BadInput(f"{name}: a table may have at most {MAX_TABLE_BYTES >> 20} MB")
    if zipfile.is_zipfile(path):
        return _table(_sheet_rows(path, name), name)
    return parse_table(decode(path.read_bytes(), name), name)


def parse_table(text: str, name: str) -> Table:
    """`read_table`, for CSV that is text already."""
    try:
        separator = max(SEPARATORS, key=lambda each: _regularity(_csv_rows(text, each)))
        *rows, last = _csv_rows(f"{text}\n{_END_MARK}", separator)
    except csv.Error as error:
        raise BadInput(f"{name}: this is not a CSV table ({error})") from error
    if last.cells != [_END_MARK]:
        line = rows[-1].line + 1 if rows else 1
        raise BadInput(f"{name}, line {line}: a quotation mark opens a cell and is never closed")
    return _table(rows, name)


def _csv_rows(text: str, separator: str) -> Iterable[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)


def _regularity(rows: Iterable[Row]) -> tuple[int, int]:
    """How many rows agree on a width above one, and that width. The true separator wins."""
    widths = Counter(len(row.cells) for row in islice(rows, _SAMPLE_ROWS) if len(row.cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _sheet_rows(path: Path, name: str) -> Iterable[Row]:
    import openpyxl

    too_large = BadInput(f"{name}: the workbook is too large; save the table as CSV")
    rows, cells = [], 0
    try:
        with path.open("rb") as file:
            if sum(member.file_size for member in zipfile.ZipFile(file).filelist) > MAX_TABLE_BYTES:
                raise too_large
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
            sheet.reset_dimensions()  # Many programs write wrong ones.
            for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                if (cells := cells + len(values) + 1) > MAX_SHEET_CELLS:
                    raise too_large
                rows.append(Row(line, ["" if v is None else str(v).strip() for v in values]))
    except BadInput:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
        raise BadInput(f"{name}: this is not a readable .xlsx workbook ({error})") from error
    return rows


def _table(all_rows: Iterable[Row], name: str) -> Table:
    rows = [row for row in all_rows if any(row.cells)]
    _, usual = _regularity(rows)
    rows = [row for row in rows if not _is_remark(row, usual)]
    if not rows:
        raise BadInput(f"{name}: the table is empty")
    header, *body = rows[_header_index(rows, usual) :]
    width = max(_last_filled(header), 1)
    for row in body:
        if _last_filled(row) > len(header.cells):
            raise BadInput(
                f"{name}, line {row.line}: {_last_filled(row)} cells, "
                f"but the header on line {header.line} has {len(header.cells)}"
            )
        width = max(width, _last_filled(row))
    if width * len(body) > MAX_SHEET_CELLS + 2 * sum(len(row.cells) for row in body):
        raise BadInput(f"{name}: most rows are far shorter than the header on line {header.line}")
    padded = [Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in [header, *body]]
    used = [column for column in range(width) if any(row.cells[column] for row in padded)]
    header, *body = (Row(row.line, [row.cells[column] for column in used]) for row in padded)
    return Table(header, body)


def _last_filled(row: Row) -> int:
    return next((end for end in range(len(row.cells), 0, -1) if row.cells[end - 1]), 0)


def _is_remark(row: Row, usual_width: int) -> bool:
    """A comment line, a Markdown fence, or Excel's `sep=;` hint."""
    out_of_shape = _last_filled(row) == 1 or len(row.cells) != usual_width
    return out_of_shape and bool(re.match(r"# |```|sep=.?$", row.cells[0]))


def _header_index(rows: Sequence[Row], usual_width: int) -> int:
    """The first row that is no title. A title fills few columns, or is short and set apart."""
    width = max(map(_last_filled, rows))
    margin = min(next(at for at, cell in enumerate(row.cells) if cell) for row in rows)
    for index, (row, below) in enumerate(pairwise([*rows, rows[-1]])):
        wide = _last_filled(row) > margin + 1 and 2 * sum(map(bool, row.cells)) >= width - margin
        set_apart = len(row.cells) < usual_width and below.line > row.line + 1
        groups = _groups_columns(row.cells[margin:], below.cells[margin:])
        if wide and not set_apart and not groups:
            return index
    return 0


def _groups_columns(upper: Sequence[str], lower: Sequence[str]) -> bool:
    """Merged cells above the header leave gaps, and the row below names every column."""
    names = lower[1:]
    gaps = [at for at, cell in enumerate(upper[: len(lower)]) if at and not cell]
    is_header = len(set(names)) == len(names) and all(re.search(r"[^\W\d]", n) for n in names)
    return is_header and len(gaps) > 1 and any(upper[gaps[0] :])


def spreadsheet_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """CSV in which no text cell is taken for a formula. Excel needs the mark to read UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell
