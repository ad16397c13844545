"""The public functions that run in the caller's process, against answers from elsewhere."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from conceptviews import BadInput, View, compare, find_rules, gromov_wasserstein, scale
from tests.support.analyses import small_view

VIEW = View(**small_view(neurons=24))
HEADLESS = View(VIEW.activations, logits=VIEW.logits, classes=VIEW.classes, name="forest")


def load(reference, name):
    return View.load(reference / "views" / f"{name}.npz")


@pytest.mark.parametrize(
    ("name", "accuracy", "fidelity"),
    [("fruits16", 0.9016, 0.8985), ("fruits32", 0.9499, 0.9723), ("resnet18", 0.797, 0.141)],
)
def test_scale_gives_the_reference_fidelity(reference, name, accuracy, fidelity):
    view = load(reference, name)
    assert view.accuracy == pytest.approx(accuracy, abs=5e-5)
    assert scale(view, "dichotomic").fidelity == pytest.approx(fidelity, abs=5e-5)


def test_the_context_of_the_symbols_has_the_reference_lattice(reference):
    context = scale(load(reference, "fruits16")).context()
    assert context.count_concepts() == 85_188
    assert context.intent("Redcurrant") == context.intent("Tomato 4")


def test_compare_gives_the_reference_figures(reference):
    found = compare(load(reference, "resnet18"), load(reference, "resnet50"))
    assert (found.agreement, found.cka) == pytest.approx((0.830, 0.5039), abs=5e-5)
    # The problem is not convex: these are POT's losses, and lower is better.
    assert 0.5 * 0.015862 < found.gw_classes < 0.015862
    assert 0.5 * 0.003042 < found.gw_objects < 0.003042


def test_the_dichotomic_scale_follows_its_definition():
    symbols = scale(VIEW, "dichotomic", object_threshold=0.2, class_threshold=-0.1)
    objects, classes = VIEW.activations > 0.2, VIEW.weights > -0.1
    nearest = (objects[:, None] != classes).sum(axis=2).argmin(axis=1)
    assert symbols.fidelity == np.mean(nearest == VIEW.predictions)
    assert np.array_equal(symbols.context().incidence, np.hstack([classes, ~classes]))
    assert np.array_equal(symbols.context("objects").incidence, np.hstack([objects, ~objects]))


def test_a_view_without_a_head_is_compared_on_its_objects():
    found = compare(VIEW, HEADLESS)
    assert (found.agreement, found.gw_classes) == (1, None)
    assert (found.cka, found.gw_objects) == pytest.approx((1, 0), abs=1e-6)


def test_gromov_wasserstein_is_the_loss_that_compare_gives():
    other = View(**small_view(1, neurons=5))
    loss = gromov_wasserstein(VIEW.activations, other.activations, sample=60, seed=3)
    assert loss == compare(VIEW, other, sample=60, seed=3).gw_objects


def test_gromov_wasserstein_of_a_case_that_can_be_worked_out():
    """Of nine pairs of corners, four have the distance 1 against ½, however they are matched."""
    triangle, line = np.eye(3), [[0], [1], [2]]
    assert gromov_wasserstein(triangle, line) == pytest.approx(4 * 0.5**2 / 9)


def test_results_show_as_tables():
    traits = pd.DataFrame({"flies": [0, 1, 0, 0, 1, 1]}, VIEW.classes)
    shown = {"fidelity": scale(VIEW), "cka": compare(VIEW, VIEW), "flies": find_rules(VIEW, traits)}
    for word, result in shown.items():
        assert word in result._repr_html_()
        assert str(result) == repr(result) == repr(result.to_pandas())


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: scale(HEADLESS), "forest: this needs a head"),
        (lambda: scale(VIEW, "binary"), "dichotomic"),
        (lambda: scale(VIEW, object_threshold="mode"), "object_threshold"),
        (lambda: scale(VIEW).context("rows"), "'classes' or 'objects'"),
        (lambda: find_rules(HEADLESS, pd.DataFrame({"a": [0, 1]})), "this needs a head"),
        (lambda: find_rules(VIEW, "missing.csv"), "missing.csv: there is no such file"),
        (lambda: find_rules(VIEW, []), "knowledge"),
        (lambda: find_rules(VIEW, "traits.csv", depth=0), "depth"),
        (lambda: compare(VIEW, VIEW, solver="best"), "solver"),
        (lambda: gromov_wasserstein([1, 2], [[1], [2]]), "x: give numbers as points"),
        (lambda: gromov_wasserstein([[1], [2]], [[1], [np.nan]]), "y: it holds NaN"),
    ],
)
def test_bad_arguments_name_their_cause(call, cause):
    with pytest.raises(BadInput, match=cause):
        call()


NOTEBOOK = """
import json, sys
started = []
def note(event, arguments):
    if event in ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.system", "socket.connect"):
        started.append(str(arguments[:2]))
sys.addaudithook(note)

import pandas as pd
import conceptviews as cv
view = cv.View.load(sys.argv[1])
cv.scale(view).context().lattice()
cv.compare(view, view.take(range(100)))
cv.gromov_wasserstein(view.activations, view.weights)
cv.find_rules(view, pd.DataFrame({"flies": [0, 1, 0, 0, 0, 1]}, view.classes)).to_pandas()
print(json.dumps({"modules": list(sys.modules), "started": started}))
"""


def test_a_notebook_loads_no_server_or_framework_and_starts_nothing(tmp_path, empty_home):
    VIEW.save(tmp_path / "net.npz")
    seen = json.loads(
        subprocess.check_output([sys.executable, "-c", NOTEBOOK, tmp_path / "net.npz"])
    )
    heavy = {"celery", "redis", "minio", "fastapi", "tensorflow", "keras", "torch"}
    jobs = {"conceptviews_shared.storage", "conceptviews_shared.runtime"}
    assert not (heavy | jobs) & set(seen["modules"])
    assert seen["started"] == []
    assert not empty_home.exists()
