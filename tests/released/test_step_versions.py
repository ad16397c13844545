"""A step's key promises its output. If that changes and the key does not, caches go stale."""

from io import BytesIO

import numpy as np
import pytest

from conceptviews.lattice.job import context_messages, steps
from conceptviews_shared.storage.folder import FolderStore
from tests.released.outputs import differences
from tests.released.recording import COMMAND, RECORDING, record, replay
from tests.released.tiny_jobs import lattice_jobs

pytestmark = pytest.mark.xdist_group("step_versions")


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    if not RECORDING.exists():
        pytest.skip(f"there is no recording: run {COMMAND}")
    return replay(RECORDING, tmp_path_factory.mktemp("store"))


def test_no_step_has_changed_its_output_and_kept_its_version(replayed):
    assert not replayed.changed, f"raise the versions of these steps, then run {COMMAND}"


def test_every_kind_of_step_has_a_current_recording(replayed):
    missing = replayed.kinds_without(replayed.recorded)
    assert not missing, f"run {COMMAND}, for {', '.join(missing)}"


def test_a_changed_step_is_named_until_its_version_is_raised(tmp_path, empty_home, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record("steps.zip", lattice_jobs())
    step, miscounted = context_messages.CountCovers, context_messages.Found(counts={"covers": 0})
    monkeypatch.setitem(steps.STEPS, step, lambda step, context: miscounted)

    (complaint,) = replay("steps.zip", tmp_path / "same version").changed
    assert complaint.startswith("lattice.CountCovers, version")

    monkeypatch.setattr(step, "version", step.version + 1)
    run = replay("steps.zip", tmp_path / "next version")
    assert run.changed == []
    assert "lattice.CountCovers" in run.kinds_without(run.recorded)
    assert "lattice.CountConcepts" not in run.kinds_without(run.recorded)


def npz(values):
    np.savez(file := BytesIO(), values=values)
    return file.getvalue()


@pytest.mark.parametrize(
    ("old", "rounded", "changed"),
    [
        (b'{"cka": [0.5]}', b'{"cka": [0.50001]}', b'{"cka": [0.51]}'),
        (b"<p>12.3% of 5000</p>", b"<p>12.4% of 5000</p>", b"<p>12.3% of 5001</p>"),
        (b"cat,0.0", b"cat,-1.2e-09", b"dog,0.0"),
        (npz([1.0, np.nan]), npz([1.00001, np.nan]), npz([1.01, np.nan])),
    ],
    ids=["json", "html", "csv", "npz"],
)
def test_rounding_is_no_change(old, rounded, changed, tmp_path):
    store = FolderStore(tmp_path)
    old, rounded, changed = ({"file": dict(store.put_bytes(b))} for b in (old, rounded, changed))
    assert list(differences(old, rounded, store)) == []
    assert len(list(differences(old, changed, store))) == 1
