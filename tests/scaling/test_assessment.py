import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from conceptviews.scaling.assessment import assess, tree_classes
from conceptviews.scaling.results import ScalingOptions
from conceptviews.scaling.scales import scale_view
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import UNLABELLED
from tests.support.views import clustered_view, reference_view, view_of


def assessed(view):
    bits = [np.uint8(rows > 0) for rows in (view.activations, view.weights)]
    symbolic = SymbolicView("dichotomic", *bits)
    return assess(view, symbolic, symbolic, seed=0)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fruits16", [0.9016, 0.9676, 0.9622, 0.8985, 0.9618]),
        ("fruits32", [0.9499, 0.9966, 0.9963, 0.9723, 1]),
        ("resnet18", [0.797, 0.604, 0.946, 0.141, 1]),
        ("resnet50", [0.926, 0.523, 0.996, 0.414, 1]),
    ],
)
def test_the_reference_views_give_the_values_of_plain_numpy(reference, name, expected):
    found = assessed(reference_view(name))
    assert [
        found.accuracy,
        found.many_valued.euclidean.fidelity,
        found.many_valued.cosine.fidelity,
        found.symbolic.fidelity,
        found.symbolic.class_separation,
    ] == pytest.approx(expected, abs=5e-5)


def test_as_in_the_paper_a_tree_learns_only_from_symbols_and_some_fruits_share_theirs(reference):
    found = assessed(reference_view("fruits16"))
    assert found.many_valued.tree.fidelity == pytest.approx(0.015, abs=0.01)
    assert found.symbolic.surrogates.tree.fidelity == pytest.approx(0.80, abs=0.04)
    assert len(found.symbolic.inseparable) == 5
    assert ["Redcurrant", "Tomato 4"] in found.symbolic.inseparable


def test_a_view_worked_out_on_paper():
    view = view_of(
        [[2, -1], [-1, 2], [1, 1.5], [-2, 1]],
        [[1, -1], [-1, 1], [-3, 2]],
        [0, 0, 0.3],
        labels=np.array([0, 1, UNLABELLED, 2]),
    )
    found = assessed(view)
    assert view.predictions.tolist() == [0, 2, 1, 2]
    assert found.accuracy == pytest.approx(2 / 3)
    # The symbols give 0, 1, 0, 1, and only the first without a tie.
    assert dict(found.symbolic.surrogates.euclidean) == pytest.approx(
        {"fidelity": 1 / 4, "accuracy": 2 / 3, "ties": 3 / 4}
    )
    assert (found.symbolic.class_separation, found.symbolic.inseparable) == (2 / 3, [["1", "2"]])
    assert (found.object_split, found.class_split) == (5 / 8, 1 / 2)


def test_statistics_and_histograms_are_numpys():
    view = clustered_view()
    found = assessed(view.replace(labels=None))
    assert found.accuracy is found.many_valued.cosine.accuracy is None
    for name in ("activations", "weights", "bias"):
        cells, values = np.float64(getattr(view, name)), getattr(found, name)
        assert (values.mean, values.deviation) == pytest.approx((cells.mean(), cells.std()))
        assert values.histogram.counts == np.histogram(cells, 60)[0].tolist()


@pytest.mark.parametrize("scale", ["top-k", "relative", "graded"])
def test_a_fitted_scale_is_judged_on_held_out_objects_and_the_papers_on_all(scale):
    view = clustered_view()
    scaling = scale_view(view, ScalingOptions(scale=scale), seed=3)
    found = assess(view, scaling.symbolic, scaling.dichotomic, seed=3)
    assert [found.symbolic.fidelity] == [t.fidelity for t in scaling.summary.trials if t.chosen]
    assert (found.symbolic.held_out, found.symbolic.objects) == (True, 60)
    assert (found.dichotomic.held_out, found.dichotomic.objects) == (False, 120)


def test_a_view_of_zeros_is_all_ties():
    found = assessed(view_of(np.zeros((4, 3)), np.zeros((2, 3))))
    assert {surrogate.ties for _, surrogate in found.many_valued} == {1}
    assert sum(found.activations.histogram.counts) == 12


def test_the_tree_tells_every_class_apart():
    classes = np.random.default_rng(0).integers(0, 2, (480, 40), np.uint8)
    classes[7] = classes[3]
    nearest = tree_classes(classes, classes, seed=0)
    assert nearest.classes.tolist() == [3 if row == 7 else row for row in range(480)]
    assert np.flatnonzero(nearest.tied).tolist() == [3, 7]


@pytest.mark.parametrize("symbols", [False, True])
def test_over_many_seeds_the_tree_is_as_faithful_as_scikit_learns(symbols):
    view = clustered_view()
    objects, classes = (np.uint8(x > 0) if symbols else x for x in (view.activations, view.weights))
    ours = [tree_classes(objects, classes, seed).classes for seed in range(100)]
    peers = (DecisionTreeClassifier(random_state=seed) for seed in range(100))
    theirs = [peer.fit(classes, range(len(classes))).predict(objects) for peer in peers]
    fidelities = [np.mean(each == view.predictions) for each in (ours, theirs)]
    assert fidelities[0] == pytest.approx(fidelities[1], abs=0.04)


def test_dead_neurons_are_named():
    view = clustered_view()
    (activations := view.activations.copy())[:, 3] = 0.5
    (notice,) = assessed(view.replace(activations=activations)).notices
    assert notice.code == "dead_neurons"
    assert notice.message.endswith(": n3.")


def test_the_tree_tells_tiny_weights_apart():
    view = clustered_view()
    objects, classes = view.activations, view.weights
    tiny = tree_classes(objects * 2.0**-70, classes * 2.0**-70, seed=0)
    assert np.array_equal(tiny.classes, tree_classes(objects, classes, seed=0).classes)
