import shutil

import numpy as np
import pandas as pd
import pytest

from conceptviews.client.staging import stage
from conceptviews.extraction.data.inventory import Inventory, labelled_by
from conceptviews.extraction.steps.datasets import list_data
from conceptviews.reporting.analyses import AnalyzeJob
from conceptviews_shared.errors import BadInput
from tests.support.extraction import (
    BLUE,
    GREEN,
    RED,
    colour_model,
    extract_with_tables,
    follow,
    write_images,
)

pytestmark = pytest.mark.usefixtures("empty_home")
TABLE = pd.DataFrame(
    {
        "site": ["north", "south", "north"],
        "path": ["images/c/1.png", "images/a/0.png", "images/b/1.png"],
        "label": [2, 0, 1],
        "age": [30, 41, 52],
    }
)


@pytest.fixture
def model(tmp_path):
    write_images(tmp_path / "images", {"a": RED, "b": GREEN, "c": BLUE}, count=2)
    return colour_model(tmp_path / "m.onnx")


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_table_of_paths_gives_rows_in_its_order_with_its_other_columns(tmp_path, model, kind):
    write = {
        "csv": TABLE.to_csv,
        "xlsx": TABLE.to_excel,
        "parquet": TABLE.to_parquet,
        "jsonl": lambda path: TABLE.to_json(path, orient="records", lines=True),
    }
    write[kind](table := tmp_path / f"t.{kind}")
    view = extract_with_tables(model, table).view
    assert (view.objects, view.predictions.tolist()) == (tuple(TABLE.path), [2, 0, 1])
    assert view.accuracy == 1
    assert view.metadata.to_dict("list") == TABLE[["site", "age"]].to_dict("list")


def test_images_may_lie_inside_a_parquet_file(tmp_path, model):
    images = [{"bytes": (tmp_path / path).read_bytes(), "path": None} for path in TABLE.path]
    TABLE.drop(columns="path").assign(image=images).to_parquet(tmp_path / "t.parquet")
    shutil.rmtree(tmp_path / "images")
    view = extract_with_tables(model, tmp_path / "t.parquet").view
    assert (view.accuracy, view.columns["age"].tolist()) == (1, [30, 41, 52])


def test_a_missing_image_is_skipped_with_its_row(tmp_path, model):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "images/a/0.png").unlink()
    result = extract_with_tables(model, tmp_path / "t.csv")
    assert [each.object for each in result.summary.skipped] == ["images/a/0.png"]
    assert (result.accuracy, result.view.columns["age"].tolist()) == (1, [30, 52])
    shutil.rmtree(tmp_path / "images")
    with pytest.raises(BadInput, match=r"t\.csv: its images .* are not there"):
        extract_with_tables(model, tmp_path / "t.csv")


def test_a_step_never_follows_the_paths_in_a_table(tmp_path, model):
    TABLE.assign(path=[str(tmp_path / each) for each in TABLE.path]).to_csv(tmp_path / "t.csv")
    alone = stage(AnalyzeJob(models=[model], data=tmp_path / "t.csv")).data
    with pytest.raises(BadInput, match="did not come with it"):
        follow(lambda: list_data(alone.model_copy(update={"images": ()})))


def test_labels_for_a_plain_folder_may_lack_their_suffix_and_strays_are_listed(tmp_path, model):
    (flat := tmp_path / "flat").mkdir()
    for name, file in {"007": "a/0", "x": "b/0", "y": "c/0", "z": "c/1", "w": "a/1"}.items():
        shutil.copy(tmp_path / "images" / f"{file}.png", flat / f"{name}.png")
    rows = "name,target,site\n7,c0,n\nX,C1,s\ny.png,c2,n\nq,c0,s\nw,c0,n\nw,c1,n\n"
    (tmp_path / "l.csv").write_text(rows.lower().replace("x,", "X,"))
    result = extract_with_tables(model, flat, labels=tmp_path / "l.csv")
    assert result.view.labels.tolist() == [0, -1, 1, 2, -1]
    assert result.view.columns["site"].tolist() == ["n", "", "s", "n", ""]
    assert result.summary.unmatched_rows == ["q", "w", "w"]
    assert result.notice("unmatched_objects").endswith(": z.png.")
    assert "disagree: w.png" in result.notice("unmatched_rows")


def test_other_labels_extract_nothing_again_and_a_table_of_other_files_is_refused(tmp_path, model):
    extract_with_tables(model, tmp_path / "images")
    TABLE.to_csv(tmp_path / "l.csv", index=False)
    result = extract_with_tables(model, tmp_path / "images", labels=tmp_path / "l.csv")
    assert result.view.labels.tolist() == [0, -1, -1, 1, -1, 2]
    assert "extract_shard" not in result.steps_run
    with pytest.raises(BadInput, match=r"l\.csv: its column 'site' .* names no object"):
        extract_with_tables(
            model, tmp_path / "images", metadata=tmp_path / "l.csv", columns={"object": "site"}
        )


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "0.25", "#DIV/0!"], [1234.5, 0.25, np.nan]),
        (["1.234,5", "0,25", "1\u00a0000"], [1234.5, 0.25, 1000]),
        (["inf", "0.5", "2"], [np.nan, 0.5, 2]),
        (["1E+03", "-2", "3.0"], [1000, -2, 3]),
        (["1,234", "5", ""], ["1,234", "5", ""]),
        (["01234", "5", "NA"], ["01234", "5", "NA"]),
        (["345.1", "345.10", "379.5"], ["345.1", "345.10", "379.5"]),
        (["New York", "New\u00a0York", ""], ["New York", "New York", ""]),
        (
            ["2024-03-01", "", "2024-03-02T10:00:00.000"],
            np.array(["2024-03-01", "NaT", "2024-03-02T10"], "M8[s]"),
        ),
    ],
)
def test_metadata_is_numbers_where_it_can_only_be_these_numbers(cells, expected):
    data = Inventory("data", None, labelled_by([""] * 3), metadata={"a": cells})
    np.testing.assert_array_equal(data.columns(np.arange(3))["a"], expected)


@pytest.mark.parametrize(
    ("cells", "classes", "labels"),
    [
        (["1.0", "NaN", "0", "1"], ["0", "1"], [1, -1, 0, 1]),
        (["Cat", "cat.", "none", "Cat", ""], ["Cat", "none"], [0, 0, 1, 0, -1]),
    ],
)
def test_labels_are_one_class_however_they_are_typed(cells, classes, labels):
    labelled = labelled_by(cells)
    assert (labelled.classes, labelled.labels.tolist()) == (classes, labels)
