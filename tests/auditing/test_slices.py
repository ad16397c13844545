import numpy as np
import pytest
from scipy.stats import binom
from sklearn.ensemble import HistGradientBoostingClassifier

from conceptviews import View, audit
from conceptviews_shared.errors import BadInput
from tests.support.audits import gaussian_twin, gaussian_view, random_metadata, with_shortcut


def f1(group, truth):
    return 2 * truth[group.members].sum() / (group.objects + truth.sum())


def failing_on(where, *, rate=0.4, classes=2, **fields):
    """Wrong on that share of `where`, and on 2% of the rest. Its activations say nothing."""
    random = np.random.default_rng(7)
    labels = random.integers(classes, size=len(where))
    wrong = random.random(len(where)) < np.where(where, rate, 0.02)
    predicted = (labels + wrong * random.integers(1, classes, len(where))) % classes
    noise = random.normal(size=(len(where), 4))
    return View(noise, logits=np.eye(classes)[predicted], labels=labels, **fields)


@pytest.mark.parametrize("classes", [2, 5])
def test_a_shortcut_is_found_with_the_class_that_it_pulls_towards(classes):
    view, truth = with_shortcut(gaussian_view(3000, 96, classes))
    first = audit(view).slices[0]
    assert f1(first, truth) > 0.9
    assert first.pulls_towards == "c0"
    assert truth[first.examples.failing].all()
    assert len(set(view.labels[first.examples.failing[:6]])) == classes - 1
    assert not truth[first.examples.look_alikes].any()
    assert set(view.labels[first.examples.in_target]) == {0}


def test_a_slices_figures_are_those_of_its_members():
    view, _ = with_shortcut(gaussian_view())
    first, wrong = audit(view).slices[0], view.predictions != view.labels
    by_class = [wrong[view.labels == label].mean() for label in view.labels[first.members]]
    assert first.objects == len(first.members)
    assert first.error_rate == pytest.approx(wrong[first.members].mean())
    assert first.expected_error_rate == pytest.approx(np.mean(by_class))
    assert first.interval[0] < first.error_rate <= first.interval[1]
    without = np.delete(wrong, first.members).mean()
    assert first.accuracy_gain == pytest.approx(wrong.mean() - without)


def test_errors_that_share_only_being_wrong_form_no_group():
    view, _ = with_shortcut(gaussian_view(1000, 80))
    twins = [gaussian_twin(view, seed) for seed in range(6)]
    found = [audit(t.replace(columns=random_metadata(len(t), s))) for s, t in enumerate(twins)]
    assert all(each.summary.tested for each in found)
    assert [each.verdict for each in found].count("no group beyond chance") >= 5


@pytest.mark.parametrize("seed", range(3))
def test_the_errors_of_a_saturated_layer_form_no_group(seed):
    random = np.random.default_rng(seed)
    evidence = random.normal(0, 6, (2000, 1))
    activations = np.tanh(evidence * random.uniform(0.3, 2, 80) + random.normal(0, 0.3, (2000, 80)))
    labels = (random.logistic(size=2000) < 2.5 * activations.mean(axis=1)).astype(int)
    found = audit(View(activations, np.full((1, 80), 0.1), labels=labels))
    assert found.verdict == "no group beyond chance"


@pytest.mark.parametrize("classes", [2, 1000])
def test_a_bad_site_is_named_with_what_else_its_members_share(classes):
    metadata = random_metadata(4000, 0)
    metadata["city"] = np.where(np.isin(metadata["site"], ["c", "d"]), "Oslo", "Rome")
    found = audit(failing_on(metadata["site"] == "c", classes=classes, metadata=metadata))
    assert [(s.conditions, s.implied) for s in found.slices] == [(["site is c"], ["city is Oslo"])]


def test_conditions_are_joined_where_each_adds_something():
    metadata = random_metadata(6000, 1)
    truth = metadata["flash"] & (metadata["age"] > 57)
    first = audit(failing_on(truth, rate=0.6, metadata=metadata)).slices[0]
    assert sorted(each.split()[0] for each in first.conditions) == ["age", "flash"]
    assert f1(first, truth) > 0.9


def test_metadata_is_found_where_a_neuron_picks_the_same_objects():
    rows = np.arange(800)
    labels, mail = rows % 2, rows % 20 == 0
    activations = np.random.default_rng(0).normal(size=(800, 8))
    activations[:, 0] += 8 * ((labels == 1) | mail) - 4
    found = audit(View(activations, np.eye(1, 8), labels=labels, metadata={"mail": mail}))
    assert [each.conditions for each in found.slices] == [["mail is True"]]


def test_a_word_can_be_a_condition():
    truth = np.arange(1000) % 10 == 3
    texts = [f"{'Cheap' if has else 'Very'} good w{row % 7}" for row, has in enumerate(truth)]
    assert audit(failing_on(truth), texts=texts).slices[0].conditions == ["text has “cheap”"]
    with pytest.raises(BadInput, match="999 for 1,000"):
        audit(failing_on(truth), texts=texts[1:])


def test_the_columns_of_a_table_are_conditions_for_a_boosted_model():
    x = np.random.default_rng(0).normal(size=(6000, 5))
    odd = x[:, 2] > 1.3
    labels = ((x[:, 0] + x[:, 1] > 0) ^ odd).astype(int)
    seen = (np.arange(len(x)) < 3000) & ~odd
    model = HistGradientBoostingClassifier(max_iter=20).fit(x[seen], labels[seen])
    logits, names = model.decision_function(x[3000:]), ["a", "b", "dose", "d", "e"]
    first = audit(View(x[3000:], logits=logits, labels=labels[3000:], features=names)).slices[0]
    assert first.conditions[0].startswith("dose ≥ 1.")
    assert f1(first, odd[3000:]) > 0.9


def test_errors_that_only_look_alike_are_a_cell_of_the_confusion_matrix_and_no_slice():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=1000)
    mistaken = (labels == 0) & (random.random(1000) < 0.15)
    activations = random.normal(size=(1000, 80)) + np.outer(mistaken, np.ones(80))
    found = audit(View(activations, predictions=labels + mistaken, labels=labels))
    (cell,) = found.summary.confusion_cells
    assert (cell.label, cell.predicted, cell.errors) == ("0", "1", list(np.flatnonzero(mistaken)))
    assert found.slices == []


def test_a_handful_of_errors_is_too_few_to_tell():
    found = audit(failing_on(np.arange(100) < 4, rate=1))
    assert (found.verdict, found.slices) == ("too few errors to tell", [])
    assert list(found.slices.to_pandas())[:2] == ["id", "conditions"]


def test_one_object_of_each_class_is_too_little_to_tell():
    logits = np.eye(100)[np.arange(100) // 2 * 2]
    assert audit(View(logits, logits=logits, labels=range(100))).verdict == "too few errors to tell"


def test_objects_without_a_label_are_in_no_slice():
    view, truth = with_shortcut(gaussian_view(3000))
    known = np.arange(len(view)) % 3 > 0
    found = audit(view.replace(labels=np.where(known, view.labels, -1)))
    assert f1(found.slices[0], truth & known) > 0.9
    assert sorted(found.suspect_labels.index) == list(np.flatnonzero(known))


def test_without_labels_the_groups_are_of_low_confidence():
    random, site = np.random.default_rng(0), np.repeat(list("abcdefghij"), 100)
    logits = random.normal(size=1000) * np.where(site == "b", 0.3, 10)
    found = audit(View(random.normal(size=(1000, 3)), logits=logits, metadata={"site": site}))
    assert [each.conditions for each in found.unsure_groups] == [["site is b"]]
    assert (found.slices, found.metrics, len(found.suspect_labels)) == ([], None, 0)


def sink_of(predicted, labels):
    view = View(np.ones((len(labels), 1)), logits=np.eye(10)[predicted], labels=labels)
    return audit(view).summary.sink


def test_a_class_that_draws_the_errors_is_named_though_they_share_nothing_else():
    rows = np.arange(1000)
    labels, drawn = rows % 10, (rows % 23 == 0) & (rows % 10 != 7)
    sink = sink_of(np.where(drawn, 7, labels), labels)
    assert (sink.name, sorted(sink.errors)) == ("7", list(rows[drawn]))
    assert sink.p_value == pytest.approx(
        10 * binom.pmf(drawn.sum(), drawn.sum(), 1 / 9), rel=1e-9, abs=0
    )


def test_a_class_that_draws_errors_by_being_large_is_not_named():
    random = np.random.default_rng(0)
    labels, guesses = random.choice(10, (2, 3000), p=[0.55, *[0.05] * 9])
    assert not sink_of(np.where(random.random(3000) < 0.2, guesses, labels), labels)
