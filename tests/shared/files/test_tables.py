import csv
import datetime
import io

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.tables import read_table, spreadsheet_csv
from conceptviews_shared.files.text import decode

CLEAN = "fruit,grün,red\nÄpfel,1,0\nplum,,1\n"
CELLS = [["fruit", "grün", "red"], ["Äpfel", "1", "0"], ["plum", "", "1"]]


def cells_of(path):
    table = read_table(path, path.name)
    return [row.cells for row in (table.header, *table.rows)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", " , ").encode(),
        CLEAN.replace("\n", ",,\n\n,,,,\n").encode(),
        f"sep=;\n{CLEAN.replace(',', ';')}".encode(),
        f"Fruit survey,,\n,,\n{CLEAN}".encode(),
        f"Fruit, as of May\n\n{CLEAN.replace(',', ';')}".encode(),
        f"Fruit, as of May\n\n{CLEAN}".encode(),
        f"# by looks, mostly\n{CLEAN}# the end\n".encode(),
        f"```csv\n{CLEAN}```\n".encode(),
        "".join(f",{line}\n" for line in CLEAN.splitlines()).encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    (path := tmp_path / "table.csv").write_bytes(content)
    assert cells_of(path) == CELLS


def test_a_workbook_reads_like_its_csv(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Fruit survey"], [], CELLS[0], ["Äpfel", 1, 0], ["plum", None, 1]):
        book.active.append(row)
    book.save(path := tmp_path / "table.xlsx")
    assert cells_of(path) == CELLS


def test_a_workbooks_last_column_may_lack_its_heading(tmp_path):
    book, rows = openpyxl.Workbook(), [["a", "b", None], [1, 0, "g"], [0, 1, "h"]]
    for row in rows:
        book.active.append(row[:2] if None in row else row)
    book.save(path := tmp_path / "table.xlsx")
    assert cells_of(path) == [["a", "b", ""], ["1", "0", "g"], ["0", "1", "h"]]


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("Name,,Looks,\nfruit,kind,round,red\nplum,stone,1,1\n", ["fruit", "kind", "round", "red"]),
        ("fruit,,round,\nplum,stone,1,1\n", ["fruit", "", "round", ""]),
    ],
)
def test_group_names_above_the_header_are_told_from_a_header_with_gaps(tmp_path, text, header):
    (path := tmp_path / "table.csv").write_text(text)
    assert cells_of(path)[0] == header


def test_a_row_longer_than_the_header_is_named(tmp_path):
    (path := tmp_path / "table.csv").write_text(CLEAN + "pear,1,0\nfig,1,0,1\n", "utf-8")
    with pytest.raises(BadInput, match=r"table\.csv, line 5: 4 cells"):
        cells_of(path)


def test_an_unclosed_quote_does_not_swallow_the_rows_after_it(tmp_path):
    (path := tmp_path / "table.csv").write_text(CLEAN + '"pear,1,0\nfig,1,0\n', "utf-8")
    with pytest.raises(BadInput, match=r"table\.csv, line 4: a quotation mark"):
        cells_of(path)


def test_short_rows_under_a_vast_header_are_not_padded_beyond_memory(tmp_path):
    (path := tmp_path / "table.csv").write_text("a," * 10_000 + "\nb" * 3000)
    with pytest.raises(BadInput, match="far shorter than the header"):
        cells_of(path)


@pytest.mark.parametrize("content", [b"", b"\n,,\n", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81"])
def test_what_is_no_table_is_refused_by_name(tmp_path, content):
    (path := tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(BadInput, match=r"table\.csv"):
        cells_of(path)


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\ufeff")))
def test_utf8_is_never_taken_for_another_encoding(text):
    assert decode(text.encode(), "file") == text


def test_text_that_looks_like_a_formula_stays_text_and_numbers_stay_numbers():
    written = spreadsheet_csv([["=1+1", "@x", " -a", "a=b", -1.5]]).decode("utf-8-sig")
    assert next(csv.reader(io.StringIO(written))) == ["'=1+1", "'@x", "' -a", "a=b", "-1.5"]


@pytest.mark.parametrize("remarks", [",,,check", ",a,b,c"])
def test_a_remark_under_no_heading_does_not_make_its_row_the_header(tmp_path, remarks):
    (path := tmp_path / "t.csv").write_text(f"class,flies,,,\nbat,yes{remarks}\nowl,yes,,,\n")
    assert [row[:2] for row in cells_of(path)] == [
        ["class", "flies"],
        ["bat", "yes"],
        ["owl", "yes"],
    ]


def test_the_header_of_r_lacks_a_cell_above_the_row_names(tmp_path):
    (path := tmp_path / "t.csv").write_text('"a","b"\n"g",1,0\n"h",0,1\n')
    assert cells_of(path) == [["", "a", "b"], ["g", "1", "0"], ["h", "0", "1"]]


def test_a_stray_quote_that_a_later_one_seems_to_close_is_named(tmp_path):
    (path := tmp_path / "t.csv").write_text('text,label\n"So,a\nfine,b\nthe "best" one,a\n')
    with pytest.raises(BadInput, match=r"t\.csv, line 2: a quotation mark"):
        cells_of(path)


def test_a_row_of_several_lines_keeps_the_lines_of_the_rows_below_it(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(b'text,label\r\n"a\r\nb",1\r\n\r\nc\x0cd,2\r\n')
    assert read_table(path, "t.csv").rows == [(3, ["a\nb", "1"]), (5, ["c\x0cd", "2"])]


def test_a_quote_that_the_last_line_leaves_open_is_named(tmp_path):
    (path := tmp_path / "t.csv").write_text(CLEAN + 'pear,1,"0', "utf-8")
    with pytest.raises(BadInput, match=r"t\.csv, line 4: a quotation mark"):
        cells_of(path)


def test_a_workbooks_cells_read_as_they_look_behind_a_chart_and_a_margin(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([None, *"abcdef"])
    book.active.append([None, 3, 2.5, True, datetime.date(2020, 1, 2), "#N/A", "a_x0000_b"])
    book.create_chartsheet("chart", 0)
    book.save(path := tmp_path / "table.xlsx")
    assert cells_of(path) == [list("abcdef"), ["3", "2.5", "True", "2020-01-02", "#N/A", "ab"]]
