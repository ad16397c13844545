"""What users stored with a release opens, whole. `make_stored.py` wrote the files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import conceptviews
from conceptviews import wiring
from conceptviews_shared.views.symbolic import open_symbolic
from tests.support.analyses import analyze
from tests.support.commands import conceptviews as command
from tests.support.gateway import gateways

RELEASES = sorted(Path(__file__).with_name("stored").iterdir())
OF_THE_AUDIT = {"audit", "slices", "suspect_labels"}
# The same seed now draws another of the equally good trees, as the changelog says.
OF_A_RANDOM_TREE = {"tree", "tree_fidelity"}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request):
    return request.param


def assert_holds(now, released):
    """Fields may have been added since."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert key in now
            if key not in OF_A_RANDOM_TREE:
                assert_holds(now[key], value)
    elif isinstance(released, list):
        for one, other in zip(now, released, strict=True):
            assert_holds(one, other)
    else:
        assert now == (pytest.approx(released) if isinstance(released, float) else released)


def test_a_view_gives_the_released_result_and_files(stored, tmp_path):
    result = analyze(tmp_path, "--view", stored / "view.npz")
    released = json.loads((stored / "result.json").read_text())
    # Findings are sentences, and those of the audit follow its statistics.
    (model,) = released["models"]
    assert model.keys() <= result["models"][0].keys()
    kept = {key: value for key, value in model.items() if key not in OF_THE_AUDIT}
    assert_holds(result, {"format": released["format"], "models": [kept]})
    for name in ("view.npz", "symbolic.npz"):
        assert (tmp_path / "net" / name).read_bytes() == (stored / name).read_bytes()


def test_a_symbolic_view_opens(stored):
    symbolic = open_symbolic(stored / "symbolic.npz")
    with np.load(stored / "symbolic.npz") as file:
        assert (symbolic.scale, symbolic.levels) == (file["scale"], file["levels"])
        for name in ("objects", "classes", "fitted_on"):
            assert np.array_equal(getattr(symbolic, name), file[name])


def test_a_trained_network_gives_the_released_view(stored, tmp_path):
    analyze(tmp_path, "--model", stored / "network.keras", "--data", stored / "data.npz")
    with np.load(tmp_path / "network/view.npz") as now, np.load(stored / "network-view.npz") as old:
        assert now["activations"] == pytest.approx(old["activations"], abs=1e-5)
        for name in ("weights", "bias", "classes", "labels"):
            assert np.array_equal(now[name], old[name])


@pytest.mark.parametrize("suffix", ["", "-scripts"])
def test_a_document_model_keeps_its_decisions_also_when_saved_again(stored, suffix, tmp_path):
    released = json.loads((stored / f"decisions{suffix}.json").read_text())
    first = conceptviews.DocumentClassifier.load(stored / f"documents{suffix}.json")
    first.save(tmp_path / "again.json")
    for model in (first, conceptviews.DocumentClassifier.load(tmp_path / "again.json")):
        assert model.predict(released["texts"]).tolist() == released["classes"]
        assert model.decision_function(released["texts"]) == pytest.approx(released["scores"])


def test_a_servers_finished_job_survives_the_upgrade_and_gc(stored, tmp_path, monkeypatch):
    shutil.unpack_archive(stored / "store.zip", tmp_path / "home")
    monkeypatch.setenv("CONCEPTVIEWS_HOME", str(tmp_path / "home"))
    assert command("gc", "--grace-days", "0").exit_code == 0
    with gateways(tmp_path / "home", wiring.STEP_MODULE) as start:
        client = conceptviews.Client(start().url)
        jobs = {job.kind: job for job in client.jobs()}
        for kind, job in jobs.items():
            assert job.state == "succeeded"
            assert {step.state for step in client.status(job.id).steps} == {"succeeded"}
            client.save(job.id, tmp_path / kind)
    assert jobs["analyze"].title == "net.npz"
    for file in stored.glob("*-result.json"):
        kind = file.name.removesuffix("-result.json")
        assert (tmp_path / kind / "result.json").read_bytes() == file.read_bytes()
    for name in ("result.json", "net/view.npz", "net/symbolic.npz"):
        assert (tmp_path / "analyze" / name).read_bytes() == (stored / Path(name).name).read_bytes()
    assert "What net has learned" in (tmp_path / "analyze" / "report.html").read_text("utf-8")
