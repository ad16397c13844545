"""Tables as spreadsheets save them, and CSV that is safe to open in one.

A Python string for each cell would take most of the time and memory. So a row stays one string,
with `CELL_END` between its cells, and only a row that has quotes or looks odd is taken apart here.
"""

import codecs
import csv
import io
import re
import zipfile
from bisect import bisect
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, compress, dropwhile, islice, pairwise
from pathlib import Path
from typing import NamedTuple

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.text import decode, split_lines

MAX_TABLE_BYTES = 512 * 2**20
MAX_CELLS = 50_000_000
CELL_END = "\0"
"""No cell holds it, since `decode` refuses it and `_sheet_cell` drops it."""
_SEPARATORS = ",;\t|"
_SAMPLE_ROWS, _SAMPLE_CELLS, _SAMPLE_CHARACTERS = 200, 1500, 2**15
_TOP_BYTES = 2**20
_QUOTED = re.compile(r'"(?<![^\r\n,;\t| ]")(?:[^"]++|"")*+"(?![^\r\n,;\t| ])')
_EMPTY_OR_REMARK = re.compile(r"[\s\0]*+(?:#|$)")
_WRAPPING = re.compile(r'```\w*|"?sep=.?"?')  # A Markdown fence, or Excel's hint.

csv.field_size_limit(MAX_TABLE_BYTES)  # A cell may be a whole document.


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """A header, and rows that have as many cells."""

    header: Row
    lines: list[int]
    joined: list[str]
    """Each row's cells, not yet stripped, with `CELL_END` between them."""
    blank: list[int]
    """The lines below the header that hold only separators."""

    @cached_property
    def rows(self) -> list[Row]:
        return list(map(Row, self.lines, map(split_cells, self.joined)))

    def column(self, place: int) -> Iterator[str]:
        return (row.split(CELL_END, place + 1)[place].strip() for row in self.joined)


def split_cells(row: str) -> list[str]:
    return list(map(str.strip, row.split(CELL_END)))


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
        rows = _sheet_rows(path, name)
    else:
        rows, _ = _text_rows(decode(path.read_bytes(), name), name, titles, spaces)
    return _arranged(rows, name, titles, header)


def read_top(content: bytes, name: str) -> tuple[Table, str, memoryview] | None:
    """The table in a text's first lines, its separator, and all lines below its header.

    None for a text that is hardly longer, and for a workbook or UTF-16, which hold zeros.
    """
    top = content[:_TOP_BYTES]
    lines = top.splitlines(keepends=True)[:-1][:_SAMPLE_ROWS]
    if b"\0" in top or (len(lines) < _SAMPLE_ROWS and len(content) == len(top)):
        return None
    rows, separator = _text_rows(decode(b"".join(lines), name), name, (), False)
    table = _arranged(rows, name, (), True)
    start, stop = sum(map(len, lines[: table.header.line])), len(content)
    while stop > start and content[stop - 1] in b"\r\n":
        stop -= 1
    return table, separator, memoryview(content)[start:stop]


def _arranged(rows: list[str], name: str, titles: Container[str], header: bool) -> Table:
    if not (first := _first_rows(rows)):
        raise BadInput(f"{name}: the table is empty")
    if header:
        top = _header(first, name, titles)
    else:
        top = Row(0, [f"column {at}" for at, _ in enumerate(first[0].cells, 1)])
    return _without_empty_columns(_table(top, rows, name, has_remarks=header and not titles))


def plain_title(title: str) -> str:
    """A column's name without what people vary: letter case, spaces, `_` and inner hyphens."""
    return re.sub(r"[\s_]+|(?<=[\w ])-+(?=[\w ])", "", title).casefold()


def check_size(path: Path, name: str) -> None:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise BadInput(f"{name}: a table may have at most {MAX_TABLE_BYTES >> 20} MB")


def _first_rows(rows: Iterable[str]) -> list[Row]:
    """The first rows that are not empty."""
    numbered = (Row(line, split_cells(row)) for line, row in enumerate(rows, 1))
    return list(islice((row for row in numbered if any(row.cells)), _SAMPLE_ROWS))


def _text_rows(text: str, name: str, titles: Container[str], spaces: bool) -> tuple[list[str], str]:
    """A row for each line, and the separator. A row of several lines stands at its last."""
    from clevercsv import Detector

    dialect = Detector().detect(_sample(text), delimiters=list(_SEPARATORS + " " * spaces))
    separator, lines = (dialect and dialect.delimiter) or "\x1f", _lines(text)
    # A header of one cell makes a table of one column, whatever the texts below it hold.
    header = _titled((Row(0, cells) for cells in islice(_parsed(lines, separator), 10)), titles)
    if header and len(header.cells) == 1:
        separator = "\x1f"
    tabs = (line.count("\t") for line in lines if line.strip())
    if separator == "\t" and len(set(dropwhile(lambda count: not count, tabs))) == 1:
        # TSV is written without quoting, so a lone quotation mark is part of its text.
        return list(map(_tab_row, lines)), separator
    return _csv_rows(lines, separator, name), separator


def _lines(text: str) -> list[str]:
    lines = split_lines(text)
    for end in (0, -1) if lines else ():
        lines[end] = "" if _WRAPPING.fullmatch(lines[end].strip()) else lines[end]
    return lines


def _sample(text: str) -> str:
    """The first rows with their long quoted cells emptied, so that none is cut in the middle."""
    shortened = _QUOTED.sub(
        lambda cell: cell[0] if len(cell[0]) < 40 else '"…"', text[: 2**22], _SAMPLE_CHARACTERS
    )
    lines = _lines(shortened[:_SAMPLE_CHARACTERS])[:_SAMPLE_ROWS]
    # CleverCSV's time grows with the characters and cells, and a few large rows tell it enough.
    long = bisect([*accumulate(map(len, lines))], _SAMPLE_CHARACTERS // 4)
    wide = bisect([*accumulate(sum(map(row.count, _SEPARATORS)) for row in lines)], _SAMPLE_CELLS)
    return "\n".join(lines[: min(max(16, long), max(4, wide))])


def _parsed(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    ended = (f"{line}\n" for line in lines)
    return csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)


def _csv_rows(lines: list[str], separator: str, name: str) -> list[str]:
    """Turn the lines into rows, in place."""
    at = 0

    def unread() -> Iterator[str]:
        nonlocal at
        while at < len(lines):
            at += 1
            yield lines[at - 1]

    lines.append("")  # So that a quote which is left open in the last line takes in a second.
    reader = _parsed(unread(), separator)
    while (first := at) < len(lines):
        if '"' not in lines[at] and separator != " ":
            lines[at] = lines[at].replace(separator, CELL_END)
            at += 1
            continue
        cells = next(reader)
        if at > first + 1:
            _check_quotes(lines[first:at], separator, f"{name}, line {first + 1}")
        lines[first:at] = [""] * (at - first - 1) + [CELL_END.join(cells)]
    return lines


def _tab_row(line: str) -> str:
    if '"' not in line:
        return line.replace("\t", CELL_END)
    return CELL_END.join(map(unquoted, line.split("\t")))


def unquoted(cell: str) -> str:
    """A cell without the spaces and the quotation marks around it."""
    quoted = '"' in (cell := cell.strip()) and re.fullmatch(r'"((?:[^"]|"")*+)"', cell)
    return quoted[1].replace('""', '"').strip() if quoted else cell


def _check_quotes(lines: Sequence[str], separator: str, place: str) -> None:
    """A stray quotation mark would merge the rows after it into one cell."""
    try:
        list(_parsed((line.replace('" ', '"') for line in lines), separator, strict=True))
    except csv.Error as error:
        raise BadInput(f"{place}: a quotation mark opens a cell and is never closed") from error


def _sheet_rows(path: Path, name: str) -> list[str]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    too_large = BadInput(f"{name}: the workbook is too large; save the table as CSV")
    try:
        with path.open("rb") as file:
            if sum(member.file_size for member in zipfile.ZipFile(file).filelist) > MAX_TABLE_BYTES:
                raise too_large
            file.seek(0)
            book = CalamineWorkbook.from_filelike(file)
            first = [each.typ for each in book.sheets_metadata].index(SheetTypeEnum.WorkSheet)
            sheet = book.get_sheet_by_index(first, load_merged_cells=False)
    except BadInput:
        raise
    except Exception as error:  # The zip and XML readers raise many kinds.
        raise BadInput(f"{name}: this is not a readable .xlsx workbook ({error})") from error
    if not (sheet.start and sheet.end):
        return []
    if (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
        raise too_large
    margin, rows = CELL_END * sheet.start[1], sheet.iter_rows(preserve_errors=True)
    return [margin + CELL_END.join(map(_sheet_cell, row)) for row in rows]


def _sheet_cell(value: object) -> str:
    """A sheet stores whole numbers as floats. An error such as #N/A has its text as its `value`."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(getattr(value, "value", value)).replace(CELL_END, "")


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


def _table(header: Row, rows: list[str], name: str, *, has_remarks: bool) -> Table:
    """Make the rows below the header as long as it is, and leave out remarks and empty rows.

    Among free text, a row of the right width that starts with "# " is a text, and no remark.
    """
    table, width, padding = Table(header, [], [], []), len(header.cells), 0
    for line, row in enumerate(rows[header.line :], header.line + 1):
        if row.count(CELL_END) != width - 1 or _EMPTY_OR_REMARK.match(row):
            filled = _last_filled(cells := split_cells(row))
            if not filled:
                table.blank.extend([line] * (len(cells) > 1))
            if not filled or _is_remark(cells, width, has_remarks and filled == 1):
                continue
            if filled > width or (len(cells) < width and not header.line):
                above = f"the header on line {header.line}" if header.line else "the first row"
                count = max(filled, min(width, len(cells)))
                raise BadInput(f"{name}, line {line}: {count} cells, but {above} has {width}")
            if (padding := padding + width - len(cells)) > MAX_CELLS / 5:
                raise BadInput(
                    f"{name}: most rows are far shorter than the header on line {header.line}"
                )
            row = CELL_END.join(cells[:width] + [""] * (width - len(cells)))
        table.lines.append(line)
        table.joined.append(row)
    return table


def _without_empty_columns(table: Table) -> Table:
    used = list(map(bool, table.header.cells))
    for row in table.joined:
        if all(used):
            return table
        used = list(map(any, zip(used, split_cells(row), strict=True)))
    joined = [CELL_END.join(compress(row.split(CELL_END), used)) for row in table.joined]
    header = Row(table.header.line, list(compress(table.header.cells, used)))
    return Table(header, table.lines, joined, table.blank)


def _last_filled(cells: Sequence[str]) -> int:
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1]), 0)


def _titled(rows: Iterable[Row], titles: Container[str]) -> Row | None:
    """The first row that holds the most of the titles, if any holds one."""
    held = [(sum(plain_title(cell) in titles for cell in row.cells), row) for row in rows if titles]
    count, row = max(held, key=lambda pair: pair[0], default=(0, None))
    return row if count else None


def _is_remark(cells: Sequence[str], usual_width: int, alone: bool) -> bool:
    return (alone or len(cells) != usual_width) and cells[0].startswith("# ")


def _header_index(rows: Sequence[Row], usual_width: int) -> int:
    """The first row of several cells, unless it has gaps and a row of names follows it."""
    filled = [set(compress(range(len(row.cells)), row.cells)) for row in rows]
    margin, *columns = sorted(set().union(*filled))
    first = next((at for at, places in enumerate(filled) if places - {margin}), 0)
    for at, (row, below) in enumerate(pairwise(rows[first:]), first):
        set_apart = len(row.cells) < usual_width and below.line > row.line + 1
        if len(set(columns) - filled[at]) < 2 and not set_apart:
            names = {(c, row.cells[c]) for c in columns if c in filled[at]}
            # Names are words, and unlike values they come back in neither their row nor column.
            words = {text for _, text in names if re.search(r"[^\W\d]", text)}
            others = (r for r in rows[at + 1 :] if r.cells != row.cells)
            repeated = (names.intersection(enumerate(other.cells)) for other in others)
            return at if at > first and len(words) == len(columns) and not any(repeated) else first
    return first


def spreadsheet_csv(rows: Iterable[Iterable[object]]) -> bytes:
    """CSV in which no text cell is taken for a formula. Excel needs the mark to read UTF-8."""
    content = io.BytesIO()
    content.write(codecs.BOM_UTF8)
    with io.TextIOWrapper(content, "utf-8", newline="") as text:
        csv.writer(text).writerows(
            [f"'{cell}" if isinstance(cell, str) and is_formula(cell) else cell for cell in row]
            for row in rows
        )
        text.flush()
        return content.getvalue()


is_formula = re.compile(r"\s*[=+\-@]|[\t\r]").match
