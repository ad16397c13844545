# ruff: noqa: F811
import json

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from conceptviews import View, extract
from tests.support.analyses import analyze
from tests.support.changes import Clouds, marked_in_both
from tests.support.commands import conceptviews
from tests.support.extraction import BLUE, GREEN, RED, colour_model, write_images
from tests.support.gateway import real_gateway  # noqa: F401


@pytest.fixture(scope="module")
def planted():
    return marked_in_both(Clouds(objects=1000, width=72, classes=5))


def saved(folder, **views):
    for name, view in views.items():
        view.save(folder / f"{name}.npz")
    return [word for name in views for word in ("--view", folder / f"{name}.npz")]


def changes_in(out):
    return json.loads((out / "result.json").read_text("utf-8"))["changes"]


def test_a_regression_exits_with_3_and_its_report_opens_with_it(planted, tmp_path, open_report):
    ran = conceptviews("diff", *saved(tmp_path, a=planted.old, b=planted.new), "--out", tmp_path)

    assert ran.exit_code == 3, ran.stderr
    changes, broken = changes_in(tmp_path), {f"{row}.jpg" for row in planted.broken}
    assert [changes[key] for key in ("fixed", "broken", "p_value", "regressed")] == [
        70,
        70,
        1,
        True,
    ]
    assert {"id", "conditions", "objects", "p_value", "significant"} <= set(changes["slices"][0])
    assert set(pd.read_csv(tmp_path / "slices.csv").query("slice == 's1'").object) == broken
    assert set(pd.read_csv(tmp_path / "changes.csv").query("change == 'broken'").object) == broken
    assert (tmp_path / "summary.md").read_text("utf-8").startswith("### Regression: `a` → `b`")
    page = open_report(tmp_path / "report.html")
    assert page.locator("h1").inner_text() == "b has regressed from a"
    first = page.locator(".finding").first
    assert "breaks 70 images" in first.inner_text()
    shown = [text.split()[0] for text in first.locator(".name").all_inner_texts()]
    assert len(broken.intersection(shown)) == 6
    table = page.locator("#checks table").nth(1)
    table.get_by_text("Change", exact=True).click()
    cells = table.locator("tbody td:nth-of-type(6)").all_inner_texts()
    changes = [float(cell.replace("−", "-")) for cell in cells]
    assert min(changes) < 0 < max(changes)
    assert changes in (sorted(changes), sorted(changes, reverse=True))


def test_without_labels_there_is_no_pass_unless_only_disagreements_are_asked_for(tmp_path):
    old, new = (View(predictions=np.arange(40) % step % 2, objects=range(1, 41)) for step in (2, 3))
    command = "diff", *saved(tmp_path, a=old, b=new), "--out", tmp_path / "out"
    refused = conceptviews(*command)
    assert (refused.exit_code, "--disagreements" in refused.stderr) == (2, True)
    assert conceptviews(*command, "--disagreements").exit_code == 0
    assert changes_in(tmp_path / "out")["verdict"] == "no labels"


@pytest.mark.parametrize(
    "answers",
    [
        lambda p: {"prediction": np.where(p > 0.5, "dog", "cat")},
        lambda p: {"label": None, "prediction": np.where(p > 0.5, "dog", "cat"), "p_dog": p},
        lambda p: {"score": p},
        lambda p: {"p_cat": 1 - p, "p_dog": p},
    ],
)
def test_tables_without_labels_give_their_disagreements(tmp_path, answers):
    command = ["diff", "--out", tmp_path / "out"]
    for name, first_dog in (("old", 20), ("new", 27)):
        columns = answers(np.where(np.arange(40) < first_dog, 0.2, 0.9))
        pd.DataFrame({"id": range(100, 140), **columns}).to_csv(
            tmp_path / f"{name}.csv", index=False
        )
        command += "--predictions", tmp_path / f"{name}.csv"
    assert conceptviews(*command).exit_code == 2
    ran = conceptviews(*command, "--disagreements")
    assert ran.exit_code == 0, ran.stderr
    changed = pd.read_csv(tmp_path / "out/changes.csv", dtype=str)
    assert changed.object.tolist() == [str(row) for row in range(120, 127)]
    assert {*zip(changed.old, changed.new, strict=True)} in ({("dog", "cat")}, {("1", "0")})


def test_two_tables_of_predictions_are_compared_by_patient_at_a_threshold(tmp_path):
    table = pd.DataFrame({"patient": np.arange(400) // 10, "label": np.arange(400) % 2})
    for name, low in (("old", 0), ("new", 4)):
        score = table.label * np.where(table.patient < low, 0.2, 0.4) + 0.01 * table.patient / 40
        table.assign(score=score).to_csv(tmp_path / f"{name}.csv", index=False)
    command = "diff", "--predictions", tmp_path / "old.csv", "--predictions", tmp_path / "new.csv"
    options = "--threshold", "0.3", "--out", tmp_path / "out"
    assert conceptviews(*command, *options, "--ignore-column", "patient").exit_code == 3
    assert conceptviews(*command, *options, "--group-column", "patient").exit_code == 0
    changes = changes_in(tmp_path / "out")
    assert changes["broken"] == 20
    assert "the 40 values of `patient`" in (tmp_path / "out/summary.md").read_text("utf-8")


def test_a_job_file_and_a_server_give_the_same_verdict(planted, tmp_path, real_gateway):
    saved(tmp_path, a=planted.old, b=planted.new)
    (job := tmp_path / "job.yaml").write_text("kind: diff\nviews: [a.npz, b.npz]\n")
    for name, where in {"here": [], "there": ["--server", real_gateway.url]}.items():
        assert conceptviews("run", job, "--out", tmp_path / name, *where).exit_code == 3
    assert changes_in(tmp_path / "here") == changes_in(tmp_path / "there")


def test_a_model_is_checked_against_another_or_against_its_kept_view(tmp_path):
    write_images(data := tmp_path / "data", {"a": RED, "b": GREEN, "c": BLUE}, count=12, side=8)
    first, second = (colour_model(tmp_path / f"{name}.onnx") for name in ("v1", "v2"))
    candidate = "--model", second, "--data", data, "--out", tmp_path
    ran = conceptviews("diff", "--model", first, *candidate)
    assert (ran.exit_code, changes_in(tmp_path)["changed"]) == (0, 0)

    extract(first, data, name="released").save(kept := tmp_path / "kept.npz")
    ran = conceptviews("diff", "--view", kept, *candidate, "--channels", "bgr")
    changes = changes_in(tmp_path)
    assert (ran.exit_code, changes["old"], changes["broken"]) == (3, "released", 24)
    assert "data:image/" in (tmp_path / "report.html").read_text("utf-8").split('id="pictures"')[1]

    job = (
        f"kind: diff\nviews: [{kept.name}]\nmodels: [{second.name}]\ndata: data\nview_is_new: true"
    )
    (tmp_path / "job.yaml").write_text(job)
    conceptviews("run", tmp_path / "job.yaml", "--out", tmp_path)
    assert [changes_in(tmp_path)[key] for key in ("old", "new")] == ["v2", "released"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--view a.npz --view fewer.npz", "a and fewer are not of the same objects"),
        ("--view a.npz", "give two models or view files"),
        ("--view a.npz --view a.npz --tolerance 5", "--tolerance"),
        ("--model m.onnx --view a.npz --data .", "the view is the old one"),
    ],
)
def test_bad_input_is_never_a_pass(planted, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, a=planted.old, fewer=planted.new.take(np.arange(900)))
    ran = conceptviews("diff", *arguments.split(), "--out", "out")
    assert (ran.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert message in ran.stderr


def test_names_stay_text_in_every_file(tmp_path, open_report):
    clouds, name = Clouds(objects=60, width=8, classes=2), "=<b>@me</b> `x` [y](z)\n# h"
    moved = clouds.mistaken(clouds.x, np.arange(0, 60, 2))
    old, new = (clouds.view(x).replace(classes=(name, "other")) for x in (clouds.x, moved))
    assert conceptviews("diff", *saved(tmp_path, a=old, b=new), "--out", tmp_path).exit_code == 3

    blocks = MarkdownIt().parse((tmp_path / "summary.md").read_text("utf-8"))
    holders = [part for block in blocks for part in block.children or () if "@me" in part.content]
    assert {(part.type, name.replace("\n", " ") in part.content) for part in holders} == {
        ("code_inline", True)
    }
    assert set(pd.read_csv(tmp_path / "changes.csv").label) == {f"'{name}"}
    assert "<b>@me</b>" in open_report(tmp_path / "report.html").locator("#checks").inner_text()


def test_analyze_shows_the_same_counts_pictures_and_file(tmp_path, open_report):
    write_images(data := tmp_path / "data", {"a": RED, "b": GREEN, "c": BLUE}, count=4, side=8)
    clouds = Clouds(objects=12, width=8, classes=3)
    objects = tuple(sorted(str(file.relative_to(data)) for file in data.glob("*/*")))
    old, new = (
        clouds.view(clouds.mistaken(clouds.x, np.array(wrong))).replace(
            objects=objects[::4] + objects[1::4] + objects[2::4] + objects[3::4],
            classes=tuple("abc"),
        )
        for wrong in ([0], [1, 2])
    )
    inputs = (
        *saved(
            tmp_path,
            old=old.replace(name="old"),
            new=new.take(np.arange(12)[::-1]).replace(name="new"),
        ),
        "--data",
        data,
    )
    (pair,) = analyze(tmp_path / "all", *inputs)["differences"]
    assert conceptviews("diff", *inputs, "--out", tmp_path / "diff").exit_code == 0

    assert (pair["overall"]["broken"], pair["overall"]["fixed"]) == (2, 1)
    files = (tmp_path / "all/new/changes.csv", tmp_path / "diff/changes.csv")
    assert len({file.read_bytes() for file in files}) == 1
    pictures = open_report(tmp_path / "all/report.html").locator("#differences img")
    shown = [each.get_attribute("alt") for each in pictures.all()]
    assert shown == list(pd.read_csv(files[0]).object)
