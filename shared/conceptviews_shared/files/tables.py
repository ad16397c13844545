"""Tables as spreadsheets save them, and CSV that is safe to open in one."""

import codecs
import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, dropwhile, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.text import decode

MAX_TABLE_BYTES = 512 * 2**20
MAX_CELLS = 50_000_000
_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 2**15
_CHUNK_CELLS = 2**18
_NO_SEPARATOR = "\x1f"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_QUOTED = re.compile(r'(?<![^\r\n,;\t| ])"(?:[^"]++|"")*+"(?![^\r\n,;\t| ])')
_WRAPPING = re.compile(r'```\w*|"?sep=.?"?')  # A Markdown fence, or Excel's hint.

csv.field_size_limit(MAX_TABLE_BYTES)  # A cell may be a whole document.


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Stripped cells, as many in each row as in the header."""

    header: Row
    lines: Sequence[int]
    cells: np.ndarray
    """rows × columns, as NumPy's strings of any length, which take a quarter of Python's room."""
    blank: Sequence[int] = ()
    """The lines below the header that hold only separators."""

    @cached_property
    def rows(self) -> list[Row]:
        return list(map(Row, self.lines, self.cells.tolist()))


def read_table(
    path: Path, name: str, titles: Container[str] = (), *, header: bool = True, spaces: bool = False
) -> Table:
    """Read CSV with any usual separator, or the first sheet of an `.xlsx` file.

    Titles and group names above the header, comment lines, empty rows and empty unnamed columns
    are left out.

    Args:
        titles: For cells that are free text: names, as `plain_title` gives them, of which the
            header should hold one.
        header: Without one, the columns are "column 1" and so on, and all rows must be as long.
        spaces: Whether spaces may separate the columns.
    """
    check_size(path, name)
    if zipfile.is_zipfile(path):
        rows: Iterator[Row] = iter(_sheet_rows(path, name))
    else:
        rows = _text_rows(decode(path.read_bytes(), name), name, titles, spaces)
    # Empty rows are kept for `Table.blank`, but do not count towards the sample.
    head, filled = [], list[Row]()
    for row in rows:
        head.append(row := Row(row.line, [cell.strip() for cell in row.cells]))
        filled += [row] * any(row.cells)
        if len(filled) == _SAMPLE_ROWS:
            break
    if not filled:
        raise BadInput(f"{name}: the table is empty")
    if header:
        top = _header(filled, name, titles)
    else:
        top = Row(0, [f"column {at}" for at, _ in enumerate(filled[0].cells, 1)])
    body = (row for row in chain(head, rows) if row.line > top.line)
    return _table(top, body, name, has_remarks=header and not titles)


def plain_title(title: str) -> str:
    """A column's name without what people vary: letter case, spaces, `_` and inner hyphens."""
    return re.sub(r"[\s_]+|(?<=[\w ])-+(?=[\w ])", "", title).casefold()


def check_size(path: Path, name: str) -> None:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise BadInput(f"{name}: a table may have at most {MAX_TABLE_BYTES >> 20} MB")


def _text_rows(text: str, name: str, titles: Container[str], spaces: bool) -> Iterator[Row]:
    from clevercsv import Detector

    lines = _LINE.findall(text)
    del text
    for end in (0, -1) if lines else ():
        lines[end] = "\n" if _WRAPPING.fullmatch(lines[end].strip()) else lines[end]
    dialect = Detector().detect(_sample(lines), delimiters=list(",;\t|" + " " * spaces))
    separator = (dialect and dialect.delimiter) or _NO_SEPARATOR
    # A header of one cell makes a table of one column, whatever the texts below it hold.
    header = _titled(islice(_csv_rows(lines, separator), 10), titles)
    if header and len(header.cells) == 1:
        separator = _NO_SEPARATOR
    tabs = (line.count("\t") for line in lines if line.strip())
    if separator == "\t" and len(set(dropwhile(lambda count: not count, tabs))) == 1:
        # TSV is written without quoting, so a lone quotation mark is part of its text.
        yield from (Row(at, _tab_cells(line)) for at, line in enumerate(lines, 1))
        return
    above = 0
    for row in _csv_rows(lines, separator):
        if row.line > above + 1 or row.line == len(lines):
            _check_quotes(lines[above : row.line], separator, f"{name}, line {above + 1}")
        above = row.line
        yield row


def _sample(lines: Sequence[str]) -> str:
    """The first rows with their long quoted cells emptied, so that none is cut in the middle."""
    shortened = _QUOTED.sub(
        lambda cell: cell[0] if len(cell[0]) < 40 else '"…"', "".join(lines[: 250 * _SAMPLE_ROWS])
    )
    return "".join(_LINE.findall(shortened[:_SAMPLE_CHARACTERS])[:_SAMPLE_ROWS])


def _csv_rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    return (Row(reader.line_num, cells) for cells in reader)


def _tab_cells(line: str) -> list[str]:
    return [*map(_unquoted, line.split("\t"))] if '"' in line else line.split("\t")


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
                if line * (width := max(width, len(values))) > MAX_CELLS:
                    raise too_large
                rows.append(Row(line, ["" if v is None else str(v) for v in values]))
    except BadInput:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
        raise BadInput(f"{name}: this is not a readable .xlsx workbook ({error})") from error
    # A sheet does not store the empty end of a row.
    return [Row(row.line, _padded(row.cells, width)) for row in rows]


def _padded(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))


def _header(rows: Sequence[Row], name: str, titles: Container[str]) -> Row:
    """The header, among the first rows that are not empty."""
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    unremarked = [r for r in rows if not _is_remark(r.cells, usual, _last_filled(r.cells) == 1)]
    if not unremarked:
        raise BadInput(f"{name}: the table is empty")
    header = unremarked[at := _header_index(unremarked, usual)]
    header = _titled(rows[:10] if usual == 1 else unremarked[at::-1], titles) or header
    body = [row.cells for row in unremarked if row.line > header.line]
    one_more = {len(cells) - 1 for cells in body} == {len(header.cells)}
    if one_more and header.cells[0] and any(cells[-1] for cells in body):
        return Row(header.line, ["", *header.cells])  # R writes no cell above the rows' names.
    return header


def _table(header: Row, body: Iterable[Row], name: str, *, has_remarks: bool) -> Table:
    """Square the rows, in the columns that any of them fills.

    Among free text, a row of the right width that starts with "# " is a text, and no remark.
    """
    width, padding = len(header.cells), 0
    lines, blank, chunks, chunk = [], [], [], list[str]()
    for line, cells in body:
        if not "".join(cells).strip():
            blank += [line] * (len(cells) > 1)
            continue
        if cells[0][:1] == "#" and _is_remark(
            cells, width, has_remarks and _last_filled(cells) == 1
        ):
            continue
        if len(cells) != width:
            if _last_filled(cells) > width or (len(cells) < width and not header.line):
                above = f"the header on line {header.line}" if header.line else "the first row"
                count = max(_last_filled(cells), min(width, len(cells)))
                raise BadInput(f"{name}, line {line}: {count} cells, but {above} has {width}")
            if (padding := padding + width - len(cells)) > MAX_CELLS / 5:
                raise BadInput(
                    f"{name}: most rows are far shorter than the header on line {header.line}"
                )
            cells = _padded(cells, width)
        lines.append(line)
        chunk += cells
        if len(chunk) > _CHUNK_CELLS:
            chunks.append(_stripped(chunk, width))
            chunk.clear()
    grid = np.concatenate([*chunks, _stripped(chunk, width)])
    chunks.clear()
    used = [at for at, title in enumerate(header.cells) if title or (grid[:, at] != "").any()]
    titles = Row(header.line, [header.cells[at] for at in used])
    return Table(titles, lines, grid if len(used) == width else grid[:, used], blank)


def _stripped(cells: list[str], width: int) -> np.ndarray:
    return np.fromiter(map(str.strip, cells), np.dtypes.StringDType(), len(cells)).reshape(
        -1, width
    )


def _last_filled(cells: Sequence[str]) -> int:
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def _titled(rows: Iterable[Row], titles: Container[str]) -> Row | None:
    """The first row that holds the most of the titles, if any holds one."""
    held = [(sum(plain_title(cell) in titles for cell in row.cells), row) for row in rows]
    count, row = max(held, key=lambda pair: pair[0], default=(0, None))
    return row if count else None


def _is_remark(cells: Sequence[str], usual_width: int, alone: bool) -> bool:
    return (alone or len(cells) != usual_width) and cells[0].startswith("# ")


def _header_index(rows: Sequence[Row], usual_width: int) -> int:
    """The first row of several cells, unless it has gaps and a row of names follows it."""
    filled = [{at for at, cell in enumerate(row.cells) if cell} for row in rows]
    margin, *columns = sorted(set().union(*filled))
    first = next((at for at, places in enumerate(filled) if places - {margin}), 0)
    for at, (row, below) in enumerate(pairwise(rows[first:]), first):
        set_apart = len(row.cells) < usual_width and below.line > row.line + 1
        if len(set(columns) - filled[at]) < 2 and not set_apart:
            names = {(c, row.cells[c]) for c in columns if c in filled[at]}
            # Names are words, and unlike values they come back in neither their row nor column.
            words = {text for _, text in names if re.search(r"[^\W\d]", text)}
            others = (r for r in rows[at + 1 :] if r.cells != row.cells)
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
