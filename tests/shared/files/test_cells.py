import numpy as np
import pandas as pd
import pytest

from conceptviews import View
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import typed_column

DAYS = np.array(["2024-01-05", "2024-02-13", "NaT"], "datetime64[s]")


@pytest.mark.parametrize(
    "cells",
    [
        ["2024/01/05", "2024/02/13", ""],
        ["05.01.2024", "13.02.2024", "NA"],
        ["1/5/2024", "2/13/2024", ""],
        ["5 Jan 2024", "13 Feb 2024", ""],
    ],
)
def test_dates_are_read_wherever_it_is_clear_which_is_the_day(cells):
    np.testing.assert_array_equal(typed_column(cells), DAYS)


@pytest.mark.parametrize("cells", [["01/02/2024", "03/04/2024"], ["a", "A"] * 3, ["xYz", "xyz"]])
def test_unclear_dates_short_codes_and_ids_stay_as_they_are(cells):
    assert typed_column(cells).tolist() == cells


def test_a_category_takes_its_most_usual_spelling():
    cells = ["Privé"] * 5 + ["privé", "Privé.", "Prive\u0301"]
    assert set(typed_column(cells)) == {"Privé"}


@pytest.mark.parametrize(
    "rows", ['label,score,gain\n1,0.5,"7,688"\n0,0.2,0', "label;score;gain\n1;0,5;7.688\n0;0,2;0"]
)
def test_the_other_columns_show_which_mark_groups_the_thousands(tmp_path, rows):
    (tmp_path / "t.csv").write_text(rows)
    assert View.from_table(tmp_path / "t.csv").columns["gain"].tolist() == [7688, 0]


def test_the_first_score_that_is_no_number_is_named_with_its_line(tmp_path):
    scores = ["0.5", "", "25%", "1e-3", "high", "0.1", "low"]
    (tmp_path / "t.csv").write_text("label,score\n" + "".join(f"1,{s}\n" for s in scores))
    with pytest.raises(BadInput, match="line 6: 'score' must be a number, not 'high'"):
        View.from_table(tmp_path / "t.csv", score="score")


@pytest.mark.parametrize("cell", ["+2.5", "-.5", "7.", "7.e-2", "1E+300", "1e999", "1e-999"])
def test_a_number_has_the_value_that_python_gives_it(cell):
    assert typed_column([cell, "0.25"]).tolist() == [float(cell), 0.25]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Los_Angeles", "UTC"])
def test_a_date_keeps_its_local_time_in_every_format(tmp_path, zone, suffix):
    days = pd.date_range("2024-03-01", periods=20)  # Summer time begins among them.
    table = pd.DataFrame({"label": [0, 1] * 10, "prediction": 1, "day": days.tz_localize(zone)})
    getattr(table, f"to_{suffix}")(file := tmp_path / f"table.{suffix}")
    for given in (file, table.astype({"day": object})):
        assert View.from_table(given).metadata["day"].tolist() == days.tolist()
