import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.files.samples import read_samples


def read(path, content=None, roles=("text",), **columns):
    if content is not None:
        path.write_text(content, "utf-8")
    table = read_samples(path, path.name, Columns(**columns))
    return [table.values(table.require(role)) for role in roles]


@pytest.mark.parametrize("last", ['the "best" one', 'he is 6 ft 2"'])
def test_quotation_marks_in_a_tsv_merge_no_rows(tmp_path, last):
    texts = ['"Never again', "fine", "dull, very", "so so", last]
    content = "text\tlabel\n" + "".join(f"{text}\t1\n" for text in texts)
    assert read(tmp_path / "t.tsv", content) == [texts]


@pytest.mark.parametrize("mark", ";|,\t")
def test_a_single_column_is_never_split_and_has_no_comments(tmp_path, mark):
    texts = [f"# 1 fan{mark} truly", f"good{mark} bad", f"a{mark}b", "# so"]
    assert read(tmp_path / "t.csv", "\n".join(["text", *texts])) == [texts]


def test_a_markdown_fence_is_no_text(tmp_path):
    assert read(tmp_path / "t.csv", "```csv\ntext\ngood\nbad\n```\n") == [["good", "bad"]]


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.text('ab ,;|\t\n"#', min_size=1).map(lambda text: f"a{text}b"), min_size=1),
    st.sampled_from(",;\t"),
    st.booleans(),
)
def test_whatever_the_csv_module_writes_comes_back(tmp_path_factory, texts, separator, labelled):
    with (path := tmp_path_factory.mktemp("t") / "t.csv").open("w", newline="") as file:
        rows = [["text", "label"], *([text, "1"] for text in texts)]
        csv.writer(file, delimiter=separator).writerows(row[: 1 + labelled] for row in rows)
    assert read(path) == [texts]


def test_columns_go_by_name_or_by_number_and_a_missing_header_is_named(tmp_path):
    rows = '3,"Talks fail",Unions say so\n4,Launch,"A date, at last"\n'
    expected = [["Talks fail Unions say so", "Launch A date, at last"], ["3", "4"]]
    path, roles = tmp_path / "t.csv", ("text", "label")
    assert read(path, rows, roles, text="2,3", label=1) == expected
    assert read(path, "class,a,b\n" + rows, roles, text="2,3", label=1) == expected
    assert read(path, "Kind,Head,Rest\n" + rows, roles, text="head,rest", label="kind") == expected
    with pytest.raises(BadInput, match=r"header seems to be missing.*--text-column"):
        read(path, rows)
    with pytest.raises(BadInput, match=r"no column is named '4'"):
        read(path, rows, text=4)


def test_a_value_or_a_title_line_that_is_a_usual_title_is_not_taken_for_the_header(tmp_path):
    path, roles = tmp_path / "t.csv", ("text", "label")
    expected = [["good", "fine", "bad"], ["y", "y", "n"]]
    rows = "good,y\nfine,y\nbad,n\n"
    assert read(path, rows, roles, text=1, label=2) == expected
    assert read(path, "Reviews\n\ntext,label\n" + rows, roles) == expected
    assert read(path, "tweet,flag\n" + rows, roles, text="tweet", label=2) == expected


def test_a_tsv_without_a_header_may_have_commas_and_a_lone_quote_in_its_texts(tmp_path):
    texts = ["dull , slow", '" so he said', "fine , yes"]
    content = "".join(f"{text}\t0\n" for text in texts)
    assert read(tmp_path / "t.tsv", content, text=1) == [texts]


@pytest.mark.parametrize("spills", [1, 2])
def test_a_row_that_spills_into_unnamed_columns_is_not_taken_for_the_header(tmp_path, spills):
    rows = ["ham,see you,,,", "spam,free prize,call now,box 12,terms", "spam,win,a b,c d,e f"]
    content = "\n".join(["label,text,,,", *rows[: 1 + spills]])
    assert read(tmp_path / "t.csv", content) == [["see you", "free prize", "win"][: 1 + spills]]


@pytest.mark.parametrize("separator", ",;\t")
def test_texts_of_many_lines_hide_no_separator(tmp_path, separator):
    texts = [f'Part {at}, "so"; it goes | on, and on\n' * 300 + "end" for at in range(3)]
    with (path := tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [["text", "label"], *([t, 1] for t in texts)]
        )
    assert read(path) == [texts]
