"""`audit`, and tables of predictions in commands, job files and Python."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import conceptviews as package
from tests.support.analyses import analyze, saved, small_view
from tests.support.commands import conceptviews
from tests.support.extraction import BLUE, RED, write_images


@pytest.fixture
def table():
    """The scores are good, except at night."""
    random = np.random.default_rng(0)
    sick, night = random.random((2, 900)) < [[0.5], [0.2]]
    risk = np.where(night, random.random(900), 0.6 * sick + 0.35 * random.random(900))
    columns = {"outcome": np.where(sick, "ill", "well"), "risk": risk.round(3)}
    shift = np.where(night, "night", "day")
    return pd.DataFrame(columns | {"shift": shift, "lamp": night, "patient": np.arange(900) // 3})


def audit(out, *arguments):
    ran = conceptviews("audit", *arguments, "--out", out)
    assert ran.exit_code == 0, ran.stderr
    return json.loads((out / "result.json").read_text("utf-8"))


def test_an_audit_is_a_part_of_the_analysis(tmp_path):
    view = saved(tmp_path / "net.npz", small_view())
    short, full = audit(tmp_path / "a", "--view", view), analyze(tmp_path / "b", "--view", view)
    [model], [analysed] = short["models"], full["models"]
    assert short.keys() == full.keys()
    assert {"accuracy", "slices"} <= model.keys() < analysed.keys()
    assert all(model[field] == analysed[field] for field in model.keys() - {"warnings"})


def test_the_command_a_job_file_and_python_read_predictions_alike(tmp_path, table):
    table.to_csv(file := tmp_path / "predictions.csv", index=False)
    columns = {"label": "outcome", "score": "risk", "group": "patient", "ignore": "lamp"}
    flags = [f"--{role}-column={title}" for role, title in columns.items()]
    fields = {"columns": columns, "threshold": 0.3, "positive": "ill"}
    job = {"kind": "audit", "predictions": [file.name], **fields}
    (tmp_path / "job.json").write_text(json.dumps(job))

    result = audit(
        tmp_path / "a", "--predictions", file, *flags, "--threshold=.3", "--positive=ill"
    )
    conceptviews("run", tmp_path / "job.json", "--out", tmp_path / "b")
    [in_python] = package.analyze(predictions=table, **fields, progress=False).result["models"]

    [model] = result["models"]
    assert model["accuracy"] == np.mean((table.risk >= 0.3) == (table.outcome == "ill"))
    assert "night" in " ".join(model["slices"][0]["conditions"])
    assert "lamp" not in json.dumps(model["slices"])
    assert package.View.load(tmp_path / "a/predictions/view.npz").group_name == "patient"
    assert json.loads((tmp_path / "b/result.json").read_bytes()) == result
    assert in_python["slices"] == model["slices"]


def test_a_threshold_and_groups_reach_the_view_of_an_estimator_and_of_a_file(tmp_path, table):
    from sklearn.linear_model import LogisticRegression

    x, y = table[["risk"]], table.outcome
    model = LogisticRegression().fit(x, y)
    expected = np.mean((model.predict_proba(x)[:, 1] >= 0.8) == (y == "well"))
    for at, given in enumerate(
        [{"model": model, "data": (x, y)}, {"view": package.extract(model, (x, y))}]
    ):
        package.analyze(**given, threshold=0.8, groups=table.patient, out=tmp_path / str(at))
        view = package.View.load(next(tmp_path.glob(f"{at}/*/view.npz")))
        assert (view.accuracy, len(set(view.groups))) == (expected, 300)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--score-column=risk", "for a table of predictions"),
        ("--group-column=nobody", "no metadata column is named 'nobody'"),
        ("--ignore-column=nothing", "no metadata column is named 'nothing'"),
        ("--positive=ant", "only a table of predictions can name another"),
        ("--threshold=0.3", "two classes"),
    ],
)
def test_an_option_that_does_not_fit_a_view_is_refused(tmp_path, option, cause):
    view = saved(tmp_path / "net.npz", small_view())
    refused = conceptviews("audit", "--view", view, option, "--out", tmp_path / "out")
    assert (refused.exit_code, cause in refused.stderr) == (2, True), refused.stderr


def test_an_audit_imports_none_of_the_other_analyses():
    script = "import sys, conceptviews.reporting.audit; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    others = ("scaling", "lattice", "explanation", "documents", "training")
    assert not {f"conceptviews.{service}" for service in others}.intersection(loaded)


def test_a_table_of_predictions_gets_its_pictures_by_the_named_column(tmp_path):
    images = write_images(tmp_path / "images", {"red": RED, "blue": BLUE})
    names = [file.relative_to(images).as_posix() for file in images.glob("*/*")]
    labels = [name.partition("/")[0] for name in names]
    table = pd.DataFrame({"id": range(6), "scan": names, "label": labels, "prediction": "red"})
    table.to_csv(file := tmp_path / "answers.csv", index=False)
    audit(tmp_path / "out", "--predictions", file, "--data", images, "--object-column", "scan")
    assert package.View.load(tmp_path / "out/answers/view.npz").objects == tuple(names)


def test_a_dataframe_of_predictions_keeps_its_index_levels_and_its_float32_scores(tmp_path):
    index = pd.MultiIndex.from_product([range(10), range(2)], names=["patient", "visit"])
    table = pd.DataFrame({"label": [0, 1] * 10, "score": np.float32([0.6, 0.7] * 10)}, index)
    done = package.analyze(predictions=table, threshold=0.7, groups="patient", progress=False)
    assert done.result["models"][0]["accuracy"] == 1


def test_categories_that_are_numbers_stay_categories(tmp_path):
    wards = pd.Categorical([3, 12, None, 3] * 5)
    table = pd.DataFrame({"label": [0, 1] * 10, "pred": 1, "ward": wards, "age": range(20)})
    package.analyze(predictions=table, out=tmp_path, progress=False)
    [saved] = tmp_path.glob("*/view.npz")
    expected = package.View.from_table(table).metadata
    pd.testing.assert_frame_equal(package.View.load(saved).metadata, expected)
    assert expected.ward[1] == "12"
