import numpy as np
import pandas as pd
import pytest

from conceptviews.extraction.data.inventory import Inventory, labelled_by
from conceptviews.extraction.data.joining import with_tables
from conceptviews.extraction.data.sample_tables import list_samples
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.files.samples import read_samples
from conceptviews_shared.preprocessing import PAIR_SEPARATOR

FILES = ["ant/0002.png", "ant/0004.png", "bee/0001.png", "bee/0003.png"]
SITES = list("wxyz")


def table(path, content, **columns):
    if isinstance(content, str):
        path.write_text(content, "utf-8")
    else:
        content.to_parquet(path := path.with_suffix(".parquet"))
    return read_samples(path, path.name, Columns(**columns))


def joined(labels=None, metadata=None, objects=FILES):
    return with_tables(Inventory("data", objects, labelled_by([""] * 4)), labels, metadata)


@pytest.mark.parametrize(
    "content",
    [
        pd.DataFrame({"id": [1, 2, 3, 4], "file_name": FILES, "site": SITES}),
        pd.DataFrame({"weight": [1, 2, 3, 4], "scan": FILES, "site": SITES})[::-1],
        pd.DataFrame({"weight": [1, 2, 3, 4], "site": SITES, "imageId": [2, 4, 1, 3]}),
        pd.DataFrame({"id": [1, 2, 3, 4], "image_id": [2, 4, 1, 3], "site": SITES}),
        pd.DataFrame({"site": SITES}, FILES)[::-1],
        pd.DataFrame({"scan": FILES, "site": SITES})[::-1].reset_index(drop=True).to_csv(),
        pd.DataFrame({"site": SITES}).to_csv(),
    ],
)
def test_a_table_is_joined_by_the_column_that_names_the_objects(tmp_path, content):
    assert joined(metadata=table(tmp_path / "m.csv", content)).metadata["site"] == SITES


@pytest.mark.parametrize(
    ("title", "objects", "cause"),
    [
        ("weight", FILES, "may or may not name the objects"),
        ("id", [f"{at}.png" for at in range(4)], "off by one"),
        ("object", None, "off by one"),
    ],
)
def test_numbers_that_could_shift_or_mix_the_rows_are_refused(tmp_path, title, objects, cause):
    content = pd.DataFrame({title: [1, 2, 3, 4], "site": list("wwxx")})
    with pytest.raises(BadInput, match=cause):
        joined(metadata=table(tmp_path / "m.csv", content), objects=objects)


@pytest.mark.parametrize(
    ("name", "content", "columns"),
    [
        ("l.csv", "image_id,sick,rust,fine\n1,1,0,1\n2,1,1,0\n3,0,0,1\n4,0,1,0\n", {}),
        ("l.csv", "id,rust,x,fine\n1,0,a,1\n2,1,a,0\n3,0,b,1\n4,1,b,0\n", {"label": "rust,fine"}),
        (
            "l.txt",
            "0001.png fine\n0002.png  rust\n0003.png fine\n0004.png rust\n",
            {"object": 1, "label": 2},
        ),
    ],
)
def test_labels_may_be_one_hot_columns_or_a_list_with_spaces(tmp_path, name, content, columns):
    found = joined(labels=table(tmp_path / name, content, **columns)).labelled
    assert np.array(found.classes)[found.labels].tolist() == ["rust", "rust", "fine", "fine"]


def test_an_empty_column_of_labels_is_named_as_the_cause(tmp_path):
    empty = table(tmp_path / "l.csv", "text,label\nfine,\ndull,\n")
    with pytest.raises(BadInput, match="'label', is empty"):
        joined(labels=empty)
    assert "column is empty: label" in list_samples(empty)[1].notices[0].message


def test_two_columns_of_numbers_that_fit_equally_well_are_refused(tmp_path):
    content = pd.DataFrame({"id": [1, 2, 3, 4], "scan_id": [2, 4, 1, 3], "site": SITES})
    with pytest.raises(BadInput, match=r"'id'.*'scan_id' could each name the objects"):
        joined(metadata=table(tmp_path / "m.csv", content))


def test_a_first_column_of_weights_names_no_texts(tmp_path):
    listed = list_samples(table(tmp_path / "t.csv", "weight,text\n2,fine\n1,dull\n"))[1]
    assert (listed.objects, listed.metadata) == (["t.csv:2", "t.csv:3"], {"weight": ["2", "1"]})


@pytest.mark.parametrize(("header", "asked"), [("Premise,Hypothesis", None), ("a,b", "a,b")])
def test_two_columns_of_text_are_a_pair(tmp_path, header, asked):
    pairs = table(tmp_path / "t.csv", f"{header},label\nit rains,it is wet,1\n", text=asked)
    assert list_samples(pairs)[0] == [f"it rains{PAIR_SEPARATOR}it is wet"]
