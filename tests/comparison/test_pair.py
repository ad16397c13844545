import numpy as np
import pytest
from scipy.spatial.distance import cdist

from conceptviews.comparison import coupling, frank_wolfe, pair
from conceptviews.comparison.pair import compare_samples
from conceptviews.comparison.sample import (
    open_sample,
    sample_of,
    unrelated_to,
    write_sample,
)
from tests.support.views import clustered_view, reference_view, view_of

pytestmark = pytest.mark.xdist_group("comparison")
ONE, OTHER = clustered_view(1), clustered_view(2, neurons=9)


def compared(first, second, size=10_000, solver="auto"):
    return compare_samples(sample_of(first, size, seed=0), sample_of(second, size, seed=0), solver)


def codes(found):
    return [notice.code for notice in found.notices]


def with_classes(view, order):
    return view.replace(
        weights=view.weights[order],
        bias=view.bias[order],
        classes=tuple(view.classes[index] for index in order),
        labels=np.argsort(order)[view.labels],
    )


@pytest.mark.parametrize(
    ("names", "agreement", "cka", "lowest_known"),
    [
        (("resnet18", "resnet50"), 0.830, 0.5039, (0.015843, 0.002906)),
        (("fruits16", "fruits32"), 0.898, 0.3706, (0.014701, 0.012607)),
    ],
)
def test_the_reference_pairs(reference, names, agreement, cka, lowest_known):
    """POT's losses are higher still: 0.015862 and 0.003042, and 0.017563 and 0.013576."""
    found = compared(*map(reference_view, names))
    assert (found.figures.agreement, found.figures.cka) == pytest.approx((agreement, cka), abs=5e-5)
    assert 0.75 * lowest_known[0] < found.figures.gw_classes <= lowest_known[0]
    assert 0.75 * lowest_known[1] < found.figures.gw_objects <= lowest_known[1]
    assert found.notices == []


def plain_cka(first, second):
    centring = np.eye(len(first)) - 1 / len(first)
    k, m = (centring @ x @ x.T @ centring for x in (first, second))
    return pytest.approx(np.vdot(k, m) / np.linalg.norm(k) / np.linalg.norm(m), abs=2e-6)


@pytest.mark.parametrize("objects", [8, 80])
def test_cka_is_the_alignment_of_the_centred_gram_matrices(objects):
    first, second = ONE.activations[:objects] * 1e14, OTHER.activations[:objects] + 50
    found = compared(view_of(first, ONE.weights), view_of(second, OTHER.weights))
    assert found.figures.cka == plain_cka(first, second)


def test_agreement_and_neighbour_overlap_are_those_of_brute_force():
    ours, theirs = (cdist(v.activations, v.activations).argsort()[:, 1:11] for v in (ONE, OTHER))
    overlap = np.mean([len({*a} & {*b}) / 10 for a, b in zip(ours, theirs, strict=True)])
    figures = compared(ONE, OTHER).figures
    assert figures.neighbour_overlap == pytest.approx(overlap, abs=1e-6)
    assert figures.agreement == np.mean(ONE.predictions == OTHER.predictions)


@pytest.mark.parametrize("size", [50, 10_000])
def test_the_order_of_named_objects_and_classes_changes_nothing(size):
    random = np.random.default_rng(0)
    reordered = with_classes(OTHER.take(random.permutation(120)), random.permutation(8))
    assert compared(ONE, reordered, size) == compared(ONE, OTHER, size)


def test_every_model_draws_the_same_sample_and_the_seed_changes_it():
    def drawn(view, seed):
        return [view.objects[row] for row in sample_of(view, 30, seed).sampled]

    fewer = OTHER.take(range(119, 19, -1))
    kept = [name for name in drawn(ONE, 0) if name in fewer.objects]
    assert drawn(fewer, 0)[: len(kept)] == kept
    assert set(drawn(ONE, 1)) != set(drawn(ONE, 0))


def test_objects_named_by_row_number_are_matched_with_a_shuffled_copy():
    view = ONE.replace(objects=tuple(map(str, range(120))))
    found = compared(view, view.take(np.random.default_rng(0).permutation(120)))
    assert (found.figures.agreement, found.figures.cka, found.notices) == (1, 1, [])


def test_repeated_names_are_matched_in_order():
    twice = ONE.replace(objects=("a.jpg", "b.jpg") * 60, classes=("crane",) * 8)
    found = compared(twice, twice)
    assert (found.shared_objects, found.figures.agreement, found.figures.cka) == (120, 1, 1)
    assert found.changed_predictions == found.changed_neighbours == found.notices == []


def test_views_that_share_some_objects_are_compared_on_those():
    found = compared(ONE.take(range(100)), OTHER.take(range(30, 120)))
    assert (found.shared_objects, codes(found)) == (70, ["some_objects"])
    assert found.figures.agreement == np.mean((ONE.predictions == OTHER.predictions)[30:100])
    assert found.figures.cka == plain_cka(ONE.activations[30:100], OTHER.activations[30:100])


OF_OBJECTS = {"agreement", "cka", "neighbour_overlap"}


@pytest.mark.parametrize(
    ("second", "missing", "notices"),
    [
        (
            OTHER.replace(objects=tuple(f"{n}.png" for n in range(120))),
            OF_OBJECTS,
            "other_objects",
        ),
        (clustered_view(objects=70).replace(objects=None), OF_OBJECTS, "other_objects"),
        (OTHER.replace(objects=None, labels=OTHER.labels[::-1]), OF_OBJECTS, "other_objects"),
        (OTHER.replace(objects=None), set(), "objects_by_position"),
        (OTHER.replace(objects=tuple(map(str, range(120)))), set(), "objects_by_position"),
        (clustered_view(classes=5), {"agreement"}, "other_classes"),
        (OTHER.replace(classes=tuple("abcdefgh")), {"agreement"}, "other_classes"),
        (OTHER.replace(classes=tuple("01234567")), set(), "classes_by_position"),
        (OTHER.replace(activations=OTHER.activations * 0), {"cka", "neighbour_overlap"}, "no_cka"),
    ],
)
def test_unlike_views_get_the_measures_that_make_sense_and_a_note(second, missing, notices):
    found = compared(ONE, second)
    assert {name for name, figure in found.figures if figure is None} == missing
    assert codes(found) == [notices]


def test_a_lone_object_is_compared():
    view = view_of([[1, 2]], np.eye(2))
    figures = compared(view, view).figures
    assert (figures.agreement, figures.gw_objects, figures.cka) == (1, 0, None)


def test_the_class_that_changed_is_named_with_examples():
    weights = ONE.weights.copy()
    weights[4] *= -1
    second = ONE.replace(weights=weights)
    found = compared(ONE, second)
    moved = np.flatnonzero((ONE.labels == 4) & (ONE.predictions != second.predictions))
    change = found.changed_predictions[0]
    assert (change.name, change.objects, change.changed) == ("class 4", 15, len(moved))
    assert [(e.name, e.first, e.second) for e in change.examples] == [
        (ONE.objects[row], ONE.classes[ONE.predictions[row]], ONE.classes[second.predictions[row]])
        for row in moved[:3]
    ]
    change = found.changed_neighbours[0]
    assert change.name == "class 4"
    assert set(change.first_neighbours) != set(change.second_neighbours)


def test_an_unrelated_view_scores_near_chance():
    sample = sample_of(clustered_view(objects=400), 10_000, seed=0)
    figures = compare_samples(sample, unrelated_to(sample, seed=0), "auto").figures
    assert figures.agreement == pytest.approx(1 / 8, abs=0.05)
    assert figures.neighbour_overlap == pytest.approx(10 / 399, abs=0.01)
    assert figures.cka < 0.05
    assert figures.gw_objects > 0.003


def test_a_much_larger_view_is_cut_down_for_the_quick_solver_unless_pot_is_asked_for(monkeypatch):
    monkeypatch.setattr(pair, "COUPLING_CELLS", 1000)
    fewer = ONE.take(range(100))
    assert codes(compared(ONE, fewer)) == ["some_objects", "gw_sampled"]
    assert codes(compared(ONE, fewer, solver="pot")) == ["some_objects"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("solver", "module", "limit"),
    [
        ("auto", frank_wolfe, "MAX_STEPS"),
        ("pot", coupling, "POT_STEPS"),
        ("pot", coupling, "POT_PIVOTS"),
    ],
)
def test_no_solver_stops_early_in_silence(solver, module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 2)
    assert "gw_stopped" in codes(compared(ONE, OTHER, solver=solver))


@pytest.mark.parametrize(("neurons", "kept"), [(12, True), (4, False)])
def test_what_a_stored_sample_has_worked_out_changes_no_figure(tmp_path, neurons, kept):
    plain = [sample_of(clustered_view(seed, neurons=neurons), 100, 0) for seed in (1, 2)]
    files = [tmp_path / "first", tmp_path / "second"]
    for sample, file in zip(plain, files, strict=True):
        write_sample(sample, file)
    stored = [open_sample(file) for file in files]
    assert ("distances" in stored[0].known) == kept
    assert compare_samples(*stored, "auto") == compare_samples(*plain, "auto")
    baselines = [compare_samples(s, unrelated_to(s, 0), "auto") for s in (stored[0], plain[0])]
    assert baselines[0] == baselines[1]
