import csv
import io
import random
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
import openpyxl
import pytest

from conceptviews.explanation.knowledge import MAX_ATTRIBUTES, Knowledge
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.tables import read_table
from conceptviews_shared.views.class_names import ClassNames
from tests.support.explanation import explain, noisy_view, table_of, view_of

CLASSES = ["Red Apple", "Banana", "Cherry", "Date"]


def parsed(text):
    with NamedTemporaryFile(buffering=0) as file:
        file.write(text.encode())
        return read_table(Path(file.name), "t.csv")


def read(*texts, classes=CLASSES):
    knowledge = Knowledge(ClassNames(classes))
    for at, text in enumerate(texts):
        knowledge.add(parsed(text), f"folder/t{at}.csv")
    return knowledge


def marks(knowledge):
    return {
        each.name: "".join(np.where(each.has, "1", np.where(each.lacks, "0", "?")))
        for each in knowledge.attributes
    }


@pytest.mark.parametrize(
    "text",
    [
        "class,red\nRed Apple,1\nBanana,0\nCherry,1\nDate,0",
        ";red\nRed Apple;x\nBanana;\nCherry;X\nDate;",
        "class\tred\nDATE\tFALSE\nred_apple\tTRUE\ncherry\tTrue\nbanana\tfalse",
        "Fruit\n\nclass,red\nRed  Apple,yes\n\nBanana,No\nCherry,ja\nDate,-",
        "class;red\nRed Apple;1,0\nBanana;0,0\nCherry;1.00e+00\nDate;０",
        "class,red\nRed Apple,✔\ufe0f\nBanana,\nCherry,✔\nDate,",
        "class,red\nRed Apple,●\nBanana,\nCherry,●\nDate,",
        "red,class\n1,Red Apple\n0,Banana\n1,Cherry\n0,Date",
        "attribute,Red Apple,Banana,Cherry,Date\nred,x,,x,",
    ],
)
def test_a_table_means_the_same_however_it_is_kept(text):
    knowledge = read(text)
    assert (marks(knowledge), knowledge.notices) == ({"red": "1010"}, [])


def test_a_categorical_column_gives_an_attribute_for_each_value():
    found = marks(read("class,colour\nRed Apple,Red\nBanana,yellow\nCherry,red.\nDate,#REF!"))
    assert found == {"colour=red": "101?", "colour=yellow": "010?"}


def test_what_a_table_does_not_say_is_unknown_and_not_false():
    knowledge = read("class,red,long\nRed Apple,1,?\nBanana,0,x\nCherry,,")
    assert marks(knowledge) == {"red": "10??", "long": "?10?"}
    assert knowledge.tables[0].missing == ["Date"]


def test_unmatched_names_are_listed_with_the_nearest_class():
    knowledge = read("class,red\nRed Apple,1\nBananna,0\nCherry,1\nDate,0\nKiwi,0\nDates,0")
    unmatched = [(each.name, each.nearest) for each in knowledge.tables[0].unmatched]
    assert unmatched == [("Bananna", "Banana"), ("Kiwi", None), ("Dates", "Date")]
    assert "“Bananna” meant to be “Banana”" in knowledge.notices[0].message


def test_empty_constant_and_duplicate_columns_are_reported():
    text = "class,red,blank,zeros,fruit,rot\nRed Apple,1,,0,1,x\nBanana,0,,0,1,\nDate,0,,0,1,"
    (table,) = read(text).tables
    assert table.left_out == {"empty": ["blank", "zeros"], "constant": ["fruit"]}
    assert (table.duplicates, table.attributes) == ({"rot": "red"}, 1)


def test_a_column_of_identifiers_gives_no_attributes():
    classes = [f"c{at}" for at in range(20)]
    (table,) = read(table_of(classes, id=range(20), odd=np.arange(20) % 2), classes=classes).tables
    assert (table.left_out, table.attributes) == ({"too many different values": ["id"]}, 1)


def test_a_mistyped_answer_is_pointed_out():
    classes = [f"c{at}" for at in range(11)]
    knowledge = read(table_of(classes, red=["yes", "no"] * 5 + ["yse"]), classes=classes)
    assert "“red: yse”" in knowledge.notices[0].message


def test_rows_that_disagree_are_unknown_and_namesakes_share_a_row():
    text = "class,flies\ncrane,1\nowl,1\ndog,0\nbat,1\nbat,0"
    knowledge = read(text, classes=["crane", "owl", "dog", "bat", "crane"])
    assert marks(knowledge) == {"flies": "110?1"}
    assert "disagree about “bat”" in knowledge.notices[0].message


def test_a_class_also_goes_by_the_folder_of_its_images():
    objects, classes = ["n02/a.jpg", "n01/b.jpg", "n03/c.jpg"], ["crane", "crane", "dog"]
    view = view_of(np.eye(3), np.eye(3), labels=[1, 0, 2], classes=classes, objects=objects)
    knowledge = Knowledge(ClassNames.of(view))
    knowledge.add(parsed("wnid,bird\nn01,1\nn02,0\nn03,0"), "t.csv")
    assert marks(knowledge) == {"bird": "100"}


def test_two_tables_may_use_one_heading():
    first, second = (table_of(CLASSES, red=each) for each in ([1, 0, 1, 0], [1, 0, 0, 0]))
    assert marks(read(first, second)) == {"red": "1010", "red (t1.csv)": "1000"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("class,a\nk1,1\nk2,0", r"tables/t0.csv: no row matches a class.*“k1”.*“0”"),
        ("just\nnames", "needs a header, a column of class names"),
        ("0,1,0\n7,0,1\n8,1,1", "line 1: expected a header that names the attributes"),
        ("class,a", "needs a header, a column of class names"),
        ("a," * (MAX_ATTRIBUTES + 1) + "a\n" + "1," * (MAX_ATTRIBUTES + 1) + "1", "at most 5,000"),
        (table_of("vwxyz", a=[0, 1, 0, 1, 1]), "no row matches a class"),
    ],
    ids=["strangers", "one column", "no header", "no rows", "too wide", "answers like classes"],
)
def test_a_table_that_cannot_help_is_bad_input(text, cause):
    with pytest.raises(BadInput, match=cause):
        explain(view_of(np.eye(4), np.eye(4), classes=list("0789")), [text])


def test_a_table_for_another_model_of_the_job_is_only_noted():
    view, other = noisy_view(classes=4), view_of(np.eye(4), np.eye(4), classes=CLASSES)
    summary = explain(view, [table_of(CLASSES, red=[1, 0, 1, 0])], others=[other]).summary
    assert (summary.rules, [each.code for each in summary.notices]) == ([], ["knowledge_unused"])


def resaved(rows, way):
    yes, no = {"marks": ("x", ""), "words": ("Yes", "no"), "booleans": ("TRUE", "FALSE")}.get(
        way, "10"
    )
    header, *body = rows
    body = [
        [name.upper(), *(yes if cell == "1" else no for cell in cells)] for name, *cells in body
    ]
    random.Random(0).shuffle(body)
    if way == "xlsx":
        book, content = openpyxl.Workbook(), io.BytesIO()
        for row in [header, *([name, *map(int, cells)] for name, *cells in body)]:
            book.active.append(row)
        book.save(content)
        return content.getvalue()
    text = io.StringIO()
    csv.writer(text, delimiter=";").writerows([header, *body])
    return text.getvalue().encode("cp1252" if way == "marks" else "utf-8-sig")


@pytest.mark.parametrize("name", ["fruit_visual_scale.csv", "fruit_ontology_scale.csv"])
def test_the_fruit_tables_give_the_same_rules_however_they_are_saved(reference, name, tmp_path):
    view = view_of(**np.load(reference / "views/fruits16.npz"))
    clean = (reference / "knowledge" / name).read_bytes()
    rows = list(csv.reader(io.StringIO(clean.decode())))

    def understood(content):
        (tmp_path / name).write_bytes(content)
        knowledge = Knowledge(ClassNames.of(view))
        knowledge.add(read_table(tmp_path / name, name), name)
        return list(marks(knowledge).items())

    for way in ("marks", "words", "booleans", "xlsx"):
        assert understood(resaved(rows, way)) == understood(clean), way
    first, second = (
        explain(view, [each], rules={"beam_width": 5}).summary.rules
        for each in (clean, resaved(rows, "marks"))
    )
    assert first == second
    assert any(rule.significant for rule in first)


def test_row_numbers_yield_to_any_column_that_names_numbered_classes():
    knowledge = read(",round,digit\n0,1,3\n1,0,1\n2,1,0\n3,0,2\n", classes=list("0123"))
    assert marks(knowledge) == {"round": "1001"}
    assert "by the column “digit”" in knowledge.notices[0].message


@pytest.mark.parametrize(("classes", "doubted"), [("0123", False), ("1234", True), ("3210", True)])
def test_row_numbers_alone_draw_a_notice_unless_they_can_only_be_the_classes(classes, doubted):
    knowledge = read(",round\n0,1\n1,0\n2,1\n3,1\n", classes=list(classes))
    assert any(each.code == "knowledge_row_numbers" for each in knowledge.notices) == doubted
