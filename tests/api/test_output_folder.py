import hashlib
import io
import json
from contextlib import nullcontext

import pytest

from conceptviews.client.outputs import MANIFEST, JobFiles
from conceptviews_shared.errors import BadInput
from tests.support.analyses import analyze, contents, saved, small_view
from tests.support.commands import conceptviews


def save(folder, *names, kind="analyze", inputs=()):
    """Each file's content is its name."""
    digests = [hashlib.sha256(name.encode()).hexdigest() for name in inputs]
    names = ["result.json", *names]
    JobFiles(names, lambda name: io.BytesIO(name.encode()), kind, digests).save(folder)


def left(folder):
    return {name.as_posix() for name in contents(folder)} - {MANIFEST, "result.json"}


def test_a_second_job_leaves_no_table_of_the_first_and_names_the_views_that_stay(tmp_path):
    a, b = (saved(tmp_path / f"{name}.npz", small_view(seed)) for seed, name in enumerate("ab"))
    analyze(out := tmp_path / "out", "--view", a, "--view", b)
    analyze(tmp_path / "fresh", "--view", a)
    ran = conceptviews("analyze", "--view", a, "--out", out)
    stale = left(out) - left(tmp_path / "fresh")
    assert "b/view.npz" in stale
    assert all(name.endswith(".npz") for name in stale)
    assert "from an earlier job, and not part of this result: b/" in ran.stderr


def test_what_the_user_made_changed_or_gave_as_input_stays(tmp_path):
    save(tmp_path, "gone/rules.csv", "edited.csv", "input.cxt", "model.keras")
    (tmp_path / "edited.csv").write_text("with remarks")
    (tmp_path / "own.csv").write_text("the user's")
    for inputs in (["input.cxt"], []):
        with pytest.warns(UserWarning, match=r": edited\.csv, input\.cxt, model\.keras$"):
            save(tmp_path, inputs=inputs)
        assert left(tmp_path) == {"edited.csv", "input.cxt", "model.keras", "own.csv"}
    assert not (tmp_path / "gone").exists()


def test_only_a_job_of_the_same_kind_removes_a_table(tmp_path):
    save(tmp_path, "slices.csv", kind="diff")
    with pytest.warns(UserWarning, match=r"slices\.csv"):
        save(tmp_path)
    assert left(tmp_path) == {"slices.csv"}
    save(tmp_path, kind="diff")
    assert left(tmp_path) == set()


def test_what_the_user_gave_changed_or_made_stops_the_job_before_it_starts(tmp_path, monkeypatch):
    view = saved(tmp_path / "a.npz", small_view())
    analyze(out := tmp_path / "out", "--view", view)
    analyze(out, "--view", out / "a/view.npz")
    monkeypatch.setenv("CONCEPTVIEWS_HOME", str(tmp_path / "untouched"))

    def refusal(*arguments):
        before, ran = contents(tmp_path), conceptviews(*arguments)
        assert (ran.exit_code, contents(tmp_path)) == (2, before)
        return ran.stderr

    again, table = ("analyze", "--view", view, "--out"), out / "a/suspect_labels.csv"
    assert "would overwrite an input" in refusal(*again, out, "--labels", table)
    table.write_text("corrected")
    assert "suspect_labels.csv: this file has changed since" in refusal(*again, out)
    for name in ("result.json", "changes.csv"):
        (tmp_path / name).write_text("the user's")
        assert name in refusal("diff", "--view", view, "--view", view, "--out", tmp_path)
        (tmp_path / name).unlink()
    (tmp_path / "drawn.svg").write_text("the user's")
    assert "drawn.svg" in refusal("lattice", out / "a/classes.cxt", "--svg", tmp_path / "drawn.svg")


@pytest.mark.parametrize("name", ["result.json", "a/view.npz", "a/new.csv"])
def test_saving_replaces_nothing_if_one_file_would_be_lost(tmp_path, name):
    save(tmp_path, "a/view.npz")
    (tmp_path / name).write_text("the user's")
    before = contents(tmp_path)
    with pytest.raises(BadInput, match=name):
        save(tmp_path, "a/view.npz", "a/new.csv", "other.csv")
    assert contents(tmp_path) == before


def test_a_named_file_is_replaced_until_the_user_changes_it(tmp_path):
    def write(content):
        JobFiles(["model"], lambda _: io.BytesIO(content)).save_as({"model": tmp_path / "m"})

    write(b"first")
    write(b"second")
    (tmp_path / "m").write_bytes(b"tuned")
    with pytest.raises(BadInput, match="has changed"):
        write(b"third")


@pytest.mark.parametrize("corrected", [False, True])
def test_a_folder_with_a_manifest_of_format_1_is_written_again(tmp_path, corrected):
    files = {name: {"kind": "analyze", "digest": None} for name in ("result.json", "view.npz")}
    files["labels.csv"] = {"kind": "analyze", "digest": hashlib.sha256(b"old").hexdigest()}
    for name in files:
        (tmp_path / name).write_text("corrected" if corrected else "old")
    (tmp_path / MANIFEST).write_text(json.dumps({"format": 1, "files": files}))
    with pytest.raises(BadInput, match=r"labels\.csv") if corrected else nullcontext():
        save(tmp_path, "view.npz", "labels.csv")
    assert (tmp_path / "view.npz").read_text() == ("corrected" if corrected else "view.npz")


def test_a_report_of_ours_is_replaced_without_a_manifest(tmp_path):
    (tmp_path / "report.html").write_text("<title>Evaluation · conceptviews</title>", "utf-8")
    (tmp_path / "result.json").write_text('{"format": 1}')
    save(tmp_path, "report.html")
    assert (tmp_path / "result.json").read_text() == "result.json"


@pytest.mark.filterwarnings("ignore:.*earlier job")
def test_nothing_outside_the_folder_is_removed(tmp_path):
    save(out := tmp_path / "out", "moved/rules.csv")
    (out / "moved").rename(tmp_path / "moved")
    (out / "moved").symlink_to(tmp_path / "moved")
    manifest = json.loads((out / MANIFEST).read_text())
    for name in ("../moved/rules.csv", str(tmp_path / "moved/rules.csv")):
        manifest["files"][name] = manifest["files"]["moved/rules.csv"]
    (out / MANIFEST).write_text(json.dumps(manifest))
    save(out)
    assert (tmp_path / "moved/rules.csv").exists()
