"""`repair` on views: what it gains, and that its figures can be believed."""

from functools import partial

import numpy as np
import pytest
from scipy.special import log_softmax

from conceptviews import BadInput, View, audit, repair
from conceptviews.auditing.repair.fitting import TrainingSet, class_weights, fit_head
from conceptviews.auditing.repair.results import SliceAccuracies
from conceptviews.auditing.repair.verdict import Answers, judge
from conceptviews_shared.stats.units import Units
from tests.support.shortcuts import patients, shortcut


@pytest.fixture(scope="module")
def repaired():
    return repair(shortcut()[0])


def test_a_shortcut_is_undone_on_new_objects_as_far_as_was_reported(repaired):
    new, marked = shortcut(6000, seed=1)
    after = new.replace(**repaired.view.head._asdict())
    assert repaired.verdict == "repaired"
    assert new.take(marked).accuracy < 0.4 < 0.93 < after.take(marked).accuracy
    assert repaired.overall.repaired == pytest.approx(after.accuracy, abs=0.02)
    assert repaired.slices[0].repaired == pytest.approx(after.take(marked).accuracy, abs=0.08)


def test_the_slices_and_the_figures_before_are_the_audits(repaired):
    view = shortcut()[0]
    theirs = [
        (s.id, s.conditions, s.objects, pytest.approx(1 - s.error_rate)) for s in audit(view).slices
    ]
    assert [(s.id, s.conditions, s.objects, s.before) for s in repaired.slices] == theirs
    recalls = [view.take(view.labels == each).accuracy for each in range(3)]
    assert (repaired.overall.before, repaired.worst_class.before) == (view.accuracy, min(recalls))
    np.testing.assert_array_equal(repaired.view.activations, view.activations)
    assert list(repaired.to_pandas().index[:2]) == ["overall", "worst class"]
    assert f"{view.accuracy:.1%}" in repr(repaired)


@pytest.mark.parametrize("seed", range(3))
def test_the_best_possible_head_is_kept(seed):
    labels, centres = np.arange(400) % 3, 1.5 * np.eye(3, 12)
    rows = centres[labels] + np.random.default_rng(seed).normal(size=(400, 12))
    result = repair(View(rows, centres, np.ones(3), labels=labels))
    assert result.verdict == "kept"
    assert "The old head is kept" in str(result)
    np.testing.assert_array_equal(result.view.weights, centres)


@pytest.mark.filterwarnings("ignore:.*seems not to read")
def test_labels_that_a_head_could_only_learn_by_heart_show_no_gain_even_with_copies():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(100, 200)), random.integers(2, size=100)
    copies = np.repeat(rows, 4, axis=0) + random.normal(0, 0.01, (400, 200))
    result = repair(View(copies, random.normal(size=(2, 200)), labels=np.repeat(labels, 4)))
    assert result.overall.retrained < 0.65


@pytest.mark.parametrize("named", [True, False])
def test_a_head_that_memorises_patients_is_no_gain(named):
    results = [repair(patients(seed, named=named)) for seed in range(3)]
    assert [each.verdict for each in results] == ["kept"] * 3
    assert "the 100 values of" in str(results[0])


@pytest.mark.parametrize(
    ("share", "bias", "threshold"), [(0.05, 0, None), (0.05, -2.94, 0.05), (0.5, 2, None)]
)
def test_a_better_head_keeps_the_balance_between_the_classes(share, bias, threshold):
    def view(seed):
        random = np.random.default_rng(seed)
        labels = (random.random(6000) < share).astype(int)
        rows = random.normal(size=(6000, 4)) + np.outer(labels - 0.5, [1.5, 1.5, 0, 0])
        return View(rows, [[1.5, 0, 0, 0]], [bias + 0.01], labels=labels, threshold=threshold)

    result, new = repair(view(0)), view(1)
    repaired = new.replace(**result.view.head._asdict())
    assert result.verdict != "kept"
    before, after = (each.take(new.labels == 1).accuracy for each in (new, repaired))
    assert after > before - 0.02
    assert repaired.accuracy > new.accuracy + 0.04


def test_a_kind_that_training_lacked_is_no_balance_to_keep():
    random, labels, centres = np.random.default_rng(0), np.arange(3000) % 3, 5 * np.eye(3, 5)
    lacked = (labels == 1) & (random.random(3000) < 0.4)
    rows = centres[np.where(lacked, 0, labels)] + random.normal(size=(3000, 5))
    weights = class_weights(View(rows, centres, labels=labels), rows, labels)
    assert weights[1] >= 0.49 * np.median(weights)


def test_a_class_that_the_head_never_predicts_is_no_balance_to_keep():
    labels, centres = np.arange(300) % 3, 6 * np.eye(3)
    rows = centres[labels] + np.random.default_rng(0).normal(size=(300, 3))
    result = repair(View(rows, np.eye(3), [0, -15, 0], labels=labels))
    assert result.worst_class.before == 0
    assert result.view.accuracy > 0.98


def test_only_the_picked_slices_are_aimed_at():
    view = shortcut(1500)[0]
    site = np.where(np.arange(1500) % 10 == 0, "far", "near")
    labels = np.where(np.arange(1500) % 20 == 0, (view.labels + 1) % 3, view.labels)
    view = View(view.activations, *view.head, labels=labels, metadata={"site": site})
    mark = next(each.id for each in audit(view).slices if each.pulls_towards)
    slices = repair(view, [mark]).slices
    assert [each.id for each in slices if each.picked] == [mark]
    assert slices[1:]
    with pytest.raises(BadInput, match="no slice s9; with the seed 0, the audit confirms s1, s2"):
        repair(view, "s9")


def test_a_slice_that_is_only_hard_is_not_repaired():
    random = np.random.default_rng(0)
    site = random.choice(["dim", "bright"], 2000)
    margins = random.normal(size=2000) * np.where(site == "dim", 0.5, 5)
    labels = (random.logistic(size=2000) < margins).astype(int)
    view = View(margins[:, None], [[1]], labels=labels, metadata={"site": site})
    result = repair(view)
    assert (result.slices[0].conditions, result.slices[0].picked) == (["site is dim"], False)
    assert result.summary.conclusion.startswith("No slice was shown to be avoidable")
    with pytest.raises(BadInput, match="only an avoidable slice"):
        repair(view, "s1")


@pytest.mark.parametrize("classes", [2, 4])
def test_a_word_that_is_a_shortcut_is_found_and_swapped_though_it_is_mostly_right(classes):
    view, marked = shortcut(800, classes)
    has_it = marked | ((view.labels == 0) & (np.arange(800) % 5 > 0))
    noise = np.random.default_rng(0).integers(200, size=(800, 12))
    texts = [
        " ".join(f"w{n}" for n in row) + " acme" * int(has)
        for row, has in zip(noise, has_it, strict=True)
    ]
    result = repair(view, texts=texts)
    assert any("text has “acme”" in each.conditions for each in result.slices)
    new, marked = shortcut(3000, classes, seed=1)
    assert new.replace(**result.view.head._asdict()).take(marked).accuracy > 0.9


def test_unlabelled_objects_take_no_part_and_an_absent_class_is_named():
    view = shortcut(800, classes=4)[0]
    view = view.replace(labels=np.where(view.labels == 3, -1, view.labels))
    with pytest.warns(UserWarning, match="No object has these classes.*: 3"):
        result = repair(view)
    assert (result.verdict, result.overall.objects) == ("repaired", 600)
    assert np.mean(result.view.predictions[view.labels == -1] == 3) > 0.8


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda v: View(v.activations, logits=v.logits, labels=v.labels), "this view has none"),
        (lambda v: v.replace(labels=None), "needs labels"),
        (lambda v: v.take(v.labels == 0), "at least two classes"),
        (lambda v: v.take(range(30)), "at least 50 labelled objects"),
    ],
)
def test_a_view_that_cannot_be_repaired_says_why(change, cause):
    with pytest.raises(BadInput, match=cause):
        repair(change(shortcut(300)[0]))


def judged(sizes, wrong_before, wrong_after, tolerance=0.01):
    """The errors are the first rows of each class before, and the last ones after."""
    labels = np.repeat(np.arange(len(sizes)), sizes)
    place = np.concatenate([np.arange(size) for size in sizes])
    was_wrong = place < np.take(wrong_before, labels)
    is_wrong = place >= np.subtract(sizes, wrong_after)[labels]
    before, after = ((labels + wrong) % len(sizes) for wrong in (was_wrong, is_wrong))
    units = Units.of_rows(len(labels))
    answers = Answers(labels, {"before": before, "retrained": before, "repaired": after}, units.ids)
    figures = answers.take(was_wrong).figures()
    slices = [SliceAccuracies(id="s1", conditions=[], avoidable=True, picked=True, **figures)]
    return partial(
        judge,
        answers,
        units,
        "abcd"[: len(sizes)],
        slices,
        tolerance=tolerance,
        final_predictions=lambda head: after,
    ), was_wrong


@pytest.mark.parametrize(
    ("sizes", "before", "after", "reason"),
    [
        ([900, 100], [9, 30], [45, 0], None),
        ([900, 100], [0, 30], [45, 0], "loses 1.50 points of accuracy overall"),
        ([900, 50, 50], [90, 20, 0], [0, 20, 10], "loses 3.33 points of balanced accuracy"),
        ([900, 100], [90, 20], [0, 21], "makes the worst class worse"),
    ],
)
def test_a_gain_does_not_buy_a_loss_elsewhere(sizes, before, after, reason):
    verdict, members = judged(sizes, before, after)
    summary = verdict(held_out_members=members)
    assert summary.verdict == ("kept" if reason else "repaired")
    assert (reason or "Recall falls for “a” (99.0% to 95.0%).") in summary.conclusion
    if not reason:
        assert "beats the old head on the slices" in summary.conclusion
        assert "Overall accuracy falls from 96.1% to 95.5%." in summary.conclusion


def test_the_head_that_is_given_must_pass_as_well_as_those_of_the_folds():
    verdict, members = judged([500, 500], [30, 30], [0, 0])
    summary = verdict(held_out_members=members, final_predictions=lambda head: np.zeros(1000, int))
    assert (summary.verdict, "when fitted to all rows" in summary.conclusion) == ("kept", True)


def test_a_slice_that_was_chosen_on_the_judged_rows_decides_nothing():
    verdict, members = judged([500, 500], [30, 30], [30, 30])
    assert verdict(held_out_members=members).verdict == "repaired"
    assert verdict(held_out_members=np.zeros(1000, bool)).verdict == "kept"


def test_without_a_penalty_the_fit_is_the_weighted_logistic_regression():
    from sklearn.linear_model import LogisticRegression

    view, random = shortcut(3000)[0], np.random.default_rng(0)
    labels = np.where(random.random(3000) < 0.3, random.integers(3, size=3000), view.labels)
    weights = random.uniform(0.5, 3, 3000)
    head = fit_head(view, TrainingSet(view.activations, labels, weights, 1e-3))
    peer = LogisticRegression(C=1e6, tol=1e-8, max_iter=500).fit(view.activations, labels, weights)
    ours = np.exp(log_softmax(view.replace(**head._asdict()).logits, axis=1))
    np.testing.assert_allclose(ours, peer.predict_proba(view.activations), atol=0.01)


def test_a_head_without_a_bias_gets_none():
    result = repair(shortcut()[0].replace(bias=np.zeros(3, np.float32)))
    assert result.verdict != "kept"
    assert not result.view.bias.any()
