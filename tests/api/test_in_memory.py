import json

import numpy as np
import pandas as pd
import pytest

from conceptviews import analyze
from conceptviews.client.in_memory import TemporaryFiles
from conceptviews_shared.errors import BadInput

LEGS = pd.DataFrame({"animal": ["hen", "cat"], "legs": [2, 4]})


@pytest.mark.parametrize(
    "table", [LEGS, LEGS.sort_values("animal"), LEGS[::-1].set_index("animal")["legs"]]
)
def test_a_data_frames_row_numbers_are_not_taken_for_classes(tmp_path, table):
    assert sorted(TemporaryFiles(tmp_path).table(table).read_text().split()) == [
        "animal,legs",
        "cat,4",
        "hen,2",
    ]


@pytest.mark.parametrize(
    ("names", "written"),
    [
        (np.array(["hen", "cat"]), ["hen", "cat"]),
        ({1: "cat", 0: "hen"}, {"0": "hen", "1": "cat"}),
        ({"cat": np.int64(1), "hen": 0}, {"hen": 0, "cat": 1}),
    ],
)
def test_class_names_keep_their_output_numbers(tmp_path, names, written):
    assert json.loads(TemporaryFiles(tmp_path).names(names).read_text()) == written


def test_an_error_names_no_temporary_folder():
    with pytest.raises(BadInput, match=r"^view\.npz: "):
        analyze(view={"activations": [[1.0]], "weights": [[1.0, 2.0]] * 3}, progress=False)
