"""Tables as spreadsheets save them, and CSV that is safe to open in one."""

import codecs
import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, islice, pairwise
from pathlib import Path

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.text import decode

SEPARATORS = ",;\t|"
MAX_TABLE_BYTES = 512 * 2**20
MAX_SHEET_CELLS = 20_000_000
_SAMPLE_ROWS = 200
_NO_SEPARATOR = "\x1f"
_WRAPPING = re.compile(r'```\w*|"?sep=.?"?')  # A Markdown fence, or Excel's hint.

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
    blank: Sequence[int] = ()
    """The lines below the header that hold only separators."""


def read_table(path: Path, name: str, titles: Container[str] = ()) -> Table:
    """Read CSV with any usual separator, or the first sheet of an `.xlsx` file.

    Titles and group names above the header, comment lines, empty rows and empty unnamed columns
    are left out. Cells that are free text need `titles`: names, in lower case, of which the header
    should hold one.
    """
    return _table(read_rows(path, name, titles), name, titles)


def check_size(path: Path, name: str) -> None:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise BadInput(f"{name}: a table may have at most {MAX_TABLE_BYTES >> 20} MB")


def read_rows(path: Path, name: str, titles: Container[str] = ()) -> list[Row]:
    """Every row as it stands."""
    check_size(path, name)
    if zipfile.is_zipfile(path):
        return _sheet_rows(path, name)
    lines = io.StringIO(decode(path.read_bytes(), name), newline="").readlines()
    for end in (0, -1) if lines else ():
        lines[end] = "\n" if _WRAPPING.fullmatch(lines[end].strip()) else lines[end]
    separator = _separator(lines[: 50 * _SAMPLE_ROWS], titles)
    tabs = (line.count("\t") for line in lines if line.strip())
    if separator == "\t" and len(set(dropwhile(lambda count: not count, tabs))) == 1:
        return list(_tab_rows(lines))
    rows = list(_csv_rows(lines, separator))
    for above, row in pairwise([Row(0, []), *rows]):
        if row.line > above.line + 1 or row is rows[-1]:
            _check_quotes(lines[above.line : row.line], separator, f"{name}, line {above.line + 1}")
    return rows


def _separator(lines: Sequence[str], titles: Container[str]) -> str:
    regularity = {each: _regularity(_csv_rows(lines, each)) for each in SEPARATORS}
    regularity["\t"] = max(regularity["\t"], _regularity(_tab_rows(lines)))
    separator = max(SEPARATORS, key=regularity.__getitem__)
    # The header of a single column has no separator, whatever the texts below it hold.
    header = _titled(islice(_csv_rows(lines, separator), 10), titles)
    return _NO_SEPARATOR if header and len(header.cells) == 1 else separator


def _tab_rows(lines: Iterable[str]) -> Iterator[Row]:
    """Most TSV is written without quoting, so a lone quotation mark is part of its text."""
    return (Row(at, [*map(_unquoted, line.split("\t"))]) for at, line in enumerate(lines, 1))


def _csv_rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return (Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)


def _unquoted(cell: str) -> str:
    quoted = re.fullmatch(r'"((?:[^"]|"")*+)"', cell := cell.strip())
    return quoted[1].replace('""', '"').strip() if quoted else cell


def _check_quotes(lines: Sequence[str], separator: str, place: str) -> None:
    """A stray quotation mark would merge the rows after it into one cell."""
    try:
        if lines[1:]:
            list(_csv_rows((line.replace('" ', '"') for line in lines), separator, strict=True))
        elif len(list(_csv_rows([*lines, ""], separator))) < 2:
            raise csv.Error
    except csv.Error as error:
        raise BadInput(f"{place}: a quotation mark opens a cell and is never closed") from error


def _regularity(rows: Iterable[Row]) -> tuple[int, int]:
    """How many rows agree on a width above one, and that width. The true separator wins."""
    widths = Counter(len(row.cells) for row in islice(rows, _SAMPLE_ROWS) if len(row.cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _sheet_rows(path: Path, name: str) -> list[Row]:
    import openpyxl

    too_large = BadInput(f"{name}: the workbook is too large; save the table as CSV")
    rows, width = [], 1
    try:
        with path.open("rb") as file:
            if sum(member.file_size for member in zipfile.ZipFile(file).filelist) > MAX_TABLE_BYTES:
                raise too_large
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
            sheet.reset_dimensions()  # Many programs write wrong ones.
            for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                if line * (width := max(width, len(values))) > MAX_SHEET_CELLS:
                    raise too_large
                rows.append(Row(line, ["" if v is None else str(v).strip() for v in values]))
    except BadInput:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
        raise BadInput(f"{name}: this is not a readable .xlsx workbook ({error})") from error
    return [_padded(row, width) for row in rows]  # A sheet does not store a row's empty end.


def _padded(row: Row, width: int) -> Row:
    return Row(row.line, row.cells + [""] * (width - len(row.cells)))


def _table(all_rows: Sequence[Row], name: str, titles: Container[str]) -> Table:
    rows = [row for row in all_rows if any(row.cells)]
    usual = _regularity(rows)[1] or 1
    if not (unremarked := [r for r in rows if not _is_remark(r, usual, _last_filled(r) == 1)]):
        raise BadInput(f"{name}: the table is empty")
    header = unremarked[_header_index(unremarked, usual)]
    if usual == 1:
        header = _titled(rows[:10], titles) or header
    # Among free text, a row of the right width that starts with "# " is a text.
    body = [r for r in (rows if titles else unremarked) if r.line > header.line]
    body = [row for row in body if not _is_remark(row, usual)]
    one_more = {len(row.cells) - 1 for row in body} == {len(header.cells)}
    if one_more and header.cells[0] and any(row.cells[-1] for row in body):
        header = Row(header.line, ["", *header.cells])  # R writes no cell above the rows' names.
    blank = [r.line for r in all_rows if r.line > header.line and r.cells[1:] and not any(r.cells)]
    header, *body = _squared(header, body, name)
    return Table(header, body, blank)


def _squared(header: Row, body: Sequence[Row], name: str) -> list[Row]:
    """All rows in the columns that any of them fills."""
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
    padded = [_padded(row, width) for row in [header, *body]]
    used = [column for column in range(width) if any(row.cells[column] for row in padded)]
    return [Row(row.line, [row.cells[column] for column in used]) for row in padded]


def _last_filled(row: Row) -> int:
    return next((end for end in range(len(row.cells), 0, -1) if row.cells[end - 1]), 0)


def _titled(rows: Iterable[Row], titles: Container[str]) -> Row | None:
    """The first row that holds the most of the titles, if any holds one."""
    held = [(sum(cell.casefold() in titles for cell in row.cells), row) for row in rows]
    count, row = max(held, key=lambda pair: pair[0], default=(0, None))
    return row if count else None


def _is_remark(row: Row, usual_width: int, alone: bool = False) -> bool:
    return (alone or len(row.cells) != usual_width) and row.cells[0].startswith("# ")


def _header_index(rows: Sequence[Row], usual_width: int) -> int:
    """The first row of several cells, unless it has gaps and a row of names follows it."""
    filled = [{at for at, cell in enumerate(row.cells) if cell} for row in rows[:_SAMPLE_ROWS]]
    margin, *columns = sorted(set().union(*filled))
    first = next((at for at, places in enumerate(filled) if places - {margin}), 0)
    for at, (row, below) in enumerate(pairwise(rows[first : len(filled)]), first):
        set_apart = len(row.cells) < usual_width and below.line > row.line + 1
        if len(set(columns) - filled[at]) < 2 and not set_apart:
            names = {(c, row.cells[c]) for c in columns if c in filled[at]}
            # Names are words, and unlike values they come back in neither their row nor column.
            words = {text for _, text in names if re.search(r"[^\W\d]", text)}
            others = (r for r in rows[at + 1 : _SAMPLE_ROWS] if r.cells != row.cells)
            recurs = any(names.intersection(enumerate(other.cells)) for other in others)
            return at if len(words) == len(columns) and not recurs else first
    return first


def spreadsheet_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """CSV in which no text cell is taken for a formula. Excel needs the mark to read UTF-8."""
    content = io.BytesIO()
    content.write(codecs.BOM_UTF8)
    with io.TextIOWrapper(content, "utf-8", newline="") as text:
        csv.writer(text).writerows(
            [f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell for cell in row]
            for row in rows
        )
        text.flush()
        return content.getvalue()


_is_formula = re.compile(r"\s*[=+\-@]|[\t\r]").match
