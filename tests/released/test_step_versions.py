"""An expensive step's version promises its output. If only the output changes, caches go stale."""

from io import BytesIO

import numpy as np
import pytest

from conceptviews.training.steps import train_network
from conceptviews_shared.storage.folder import FolderStore
from tests.released import recording
from tests.released.outputs import differences
from tests.released.recording import COMMAND, NEED_THE_HUB, RECORDING, replay, versions


def test_every_step_with_a_version_gives_the_output_that_was_recorded_under_it(tmp_path):
    expected = {kind: [] for kind in versions().keys() - NEED_THE_HUB}
    assert replay(RECORDING, tmp_path) == expected, f"raise the version, then run {COMMAND}"


def test_a_changed_step_is_named_until_its_version_is_raised(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "versions", lambda: {"train_network": train_network.version})
    monkeypatch.setattr(train_network, "run", lambda call, context: {"trained": False})
    assert replay(RECORDING, tmp_path / "same version")["train_network"]
    monkeypatch.setattr(train_network, "version", train_network.version + 1)
    assert replay(RECORDING, tmp_path / "next version") == {}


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
