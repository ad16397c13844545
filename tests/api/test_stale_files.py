import hashlib
import io
import json

import pytest

from conceptviews.client.outputs import MANIFEST, JobFiles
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


@pytest.mark.parametrize("manifest", [None, "", "{"])
def test_without_a_manifest_stale_files_are_named_and_stay(tmp_path, manifest):
    names = {"comparison.csv", "b/rules.csv", "b/view.npz"}
    save(tmp_path, *names)
    (tmp_path / MANIFEST).unlink() if manifest is None else (tmp_path / MANIFEST).write_text(
        manifest
    )
    with pytest.warns(UserWarning, match=r"b/rules\.csv, b/view\.npz, comparison\.csv"):
        save(tmp_path)
    assert left(tmp_path) == names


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
