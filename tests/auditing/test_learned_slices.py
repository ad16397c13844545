"""Slices on learned features, and whether a slice is avoidable."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from conceptviews import View, audit
from conceptviews.auditing.slices.avoidable import added_information, judge_slice
from conceptviews.auditing.slices.learned import find_learned_slices
from conceptviews_shared.stats.units import Units, independent_units
from tests.support.audits import (
    gaussian_view,
    patients_view,
    subclasses_view,
    trained_view,
    with_shortcut,
)


def learned(view, seed=0):
    errors = view.labels != view.predictions
    given = view.labels, errors, view.predictions, independent_units(view)
    return find_learned_slices(view, *given, seed=seed)[0]


def f1(members, truth):
    return 2 * np.sum(members & truth) / (members.sum() + truth.sum())


@pytest.mark.parametrize("heavy_tails", [False, True])
@pytest.mark.parametrize("classes", [2, 5])
def test_a_clean_network_has_no_slice(classes, heavy_tails):
    assert not learned(trained_view(2000, 20, classes, [32], heavy_tails=heavy_tails, seed=0))


@pytest.mark.parametrize("seed", range(3))
def test_patients_and_copies_do_not_confirm_their_own_errors(seed):
    assert not learned(patients_view(seed=seed))
    assert not learned(gaussian_view(300, 8, seed=seed).take(np.repeat(np.arange(300), 6)))


@pytest.mark.parametrize("seed", range(3))
def test_a_poor_head_on_gaussian_classes_has_no_slice(seed):
    view = gaussian_view(3000, seed=seed)
    noise = np.random.default_rng(seed + 10).normal(0, 0.3, view.weights.shape)
    assert not learned(View(view.activations, view.weights + noise, labels=view.labels))


def test_labels_flipped_at_random_form_no_slice():
    view = gaussian_view(2000, classes=2)
    view = view.replace(activations=view.activations + view.weights[view.labels])
    flipped = np.random.default_rng(0).random(2000) < 0.08
    assert not learned(view.replace(labels=view.labels ^ flipped))


def test_a_shortcut_is_avoidable_and_its_members_are_those_of_the_tested_rule():
    view, truth = with_shortcut(gaussian_view(2000))
    view = view.with_groups(np.arange(2000) // 4)
    first = learned(view)[0]
    assert (first.avoidable, first.pulls_towards) == (True, 0)
    assert f1(first.members, truth) > 0.9
    scores = view.activations @ first.direction - first.offsets[view.labels]
    assert np.array_equal(first.members, (scores >= first.threshold) & (view.labels != 0))
    assert set(np.bincount(view.groups[first.held_out])) == {0, 4}


def test_a_group_that_is_only_hard_is_found_but_is_not_avoidable():
    random = np.random.default_rng(0)
    hard, activations = random.random(3000) < 0.1, random.normal(size=(3000, 40))
    activations[:, 0] *= np.where(hard, 1, 8)
    activations[:, 1:9] += 2.5 * hard[:, None]
    labels = (random.logistic(size=3000) < activations[:, 0]).astype(int)
    first = audit(View(activations, np.eye(1, 40), labels=labels)).slices[0]
    assert f1(np.isin(np.arange(3000), first.members), hard) > 0.9
    assert (first.avoidable, first.pulls_towards) == (False, None)


def test_a_subclass_that_is_half_of_its_class_is_found():
    random, kinds = np.random.default_rng(0), np.arange(3000) % 4
    activations = random.normal(size=(3000, 40))
    activations[:, :4] += 3 * np.eye(4)[kinds]
    # As if half of the last kind had been mislabelled in training.
    view = View(activations, np.pad([[-1, -1, 1, 0]], [(0, 0), (0, 36)]), labels=kinds // 2)
    assert max(f1(each.members, kinds == 3) for each in learned(view)) > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_a_subclass_is_found_only_if_it_fails_more_often_than_its_class(seed):
    def kinds_found(weakness):
        view, kinds = subclasses_view(weakness, seed)
        found = [each.members for each in learned(view)]
        return {k for k in range(10) if any(f1(each, kinds == k) > 0.8 for each in found)}

    assert kinds_found(0.5) == {9}
    assert not kinds_found(0)


def test_a_subclass_is_found_where_the_scores_alone_set_it_apart():
    random, kinds = np.random.default_rng(0), np.arange(4000) % 4
    activations = random.normal(size=(4000, 20))
    activations[:, 0] += np.array([-6, -6, 6, 1])[kinds]
    activations[:, 1] = np.abs(activations[:, 0])
    view = View(activations, np.eye(1, 20), labels=kinds // 2)
    assert f1(learned(view)[0].members, kinds == 3) > 0.8


@pytest.mark.parametrize("rows", [24, 60])
@pytest.mark.parametrize("values", [1, 2, 1000])
def test_few_rows_or_few_distinct_activations_give_no_slice_and_no_warning(rows, values):
    random = np.random.default_rng(0)
    activations, labels = random.integers(values, size=(rows, 20)), np.arange(rows) % 3
    assert not learned(View(activations, logits=random.normal(size=(rows, 3)), labels=labels))


def verdict(scores_of, base_rate=0.5):
    """On a site that has a fifth of the rows, where `scores_of` gives the model's log-odds."""
    random = np.random.default_rng(0)
    site, signal = random.random(6000) < 0.2, random.normal(0, 3, 6000)
    truth, scores = scores_of(site, signal)
    labels = (random.logistic(size=6000) < truth + logit(base_rate)).astype(int)
    view = View(logits=scores, labels=labels)
    return judge_slice(view, site, site, Units.of_rows(6000)).avoidable


@pytest.mark.parametrize("base_rate", [0.5, 0.1])
def test_a_site_is_avoidable_if_the_scores_are_shifted_or_reversed_there(base_rate):
    assert verdict(lambda site, x: (x, x + 3 * site), base_rate)
    assert verdict(lambda site, x: (x, np.where(site, -x, x)), base_rate)


@pytest.mark.parametrize("base_rate", [0.5, 0.1])
def test_a_site_with_more_close_calls_is_not_avoidable_whatever_the_threshold(base_rate):
    assert verdict(lambda site, x: [np.where(site, x / 4, x)] * 2, base_rate) is False


def test_a_site_where_the_model_is_only_too_sure_is_not_avoidable():
    assert verdict(lambda site, x: (np.where(site, x / 4, x), x)) is False


def test_without_scores_nothing_can_be_called_avoidable():
    labels, site = np.arange(400) % 2, np.arange(400) < 100
    view = View(predictions=labels ^ site, labels=labels)
    assert judge_slice(view, site, site, Units.of_rows(400)) == (None, None)


def test_the_p_value_of_added_information_is_that_of_scikit_learns_likelihoods():
    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 3))
    is_target = random.random(2000) < expit(x @ [1, -0.2, 0])

    def log_likelihood(columns):
        model = LogisticRegression(C=np.inf, tol=1e-8).fit(columns, is_target)
        return model.predict_log_proba(columns)[np.arange(2000), is_target * 1].sum()

    terms, drawn = np.column_stack([np.ones(2000), x[:, 0]]), ~is_target & (x[:, 1] > 1)
    found = added_information(is_target, terms, x[:, 1:], drawn, Units.of_rows(2000))
    ratio = log_likelihood(x) - log_likelihood(x[:, :1])
    assert found.p_value == pytest.approx(np.exp(-ratio) / 2, rel=0.02)
