import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax

from conceptviews import View, audit
from tests.support.audits import gaussian_view, with_shortcut


def flagged(logits, labels):
    view = View(logits=logits, labels=labels)
    return audit(view).suspect_labels.flagged.sort_index().to_numpy()


def test_flipped_labels_are_flagged_with_their_true_class():
    view = gaussian_view()
    view = view.replace(activations=view.activations + view.weights[view.labels])
    flipped = np.arange(len(view)) % 19 == 0
    labels = (view.labels + 2 * flipped) % 5
    table = audit(view.replace(labels=labels)).suspect_labels
    assert table.score.is_monotonic_decreasing
    table = table.sort_index()
    chances = softmax(view.logits.astype(float), axis=1)[np.arange(len(view)), labels]
    assert table.score.to_numpy() == pytest.approx(1 - chances)
    assert np.sum(table.flagged != flipped) <= 2
    assert list(table.suggested[flipped]) == [view.classes[at] for at in view.labels[flipped]]


def test_the_errors_of_a_calibrated_model_are_not_taken_for_wrong_labels():
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, (3000, 5))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    found = audit(View(logits=logits, labels=labels))
    assert found.summary.errors > 500
    assert found.suspect_labels.flagged.sum() <= 5
    assert found.metrics.calibration_error < 0.03


@pytest.mark.parametrize("overconfidence", [1, 5])
@pytest.mark.parametrize("base_rate", [0.5, 0.02])
def test_an_outcome_that_is_hard_to_predict_is_not_flagged(overconfidence, base_rate):
    random = np.random.default_rng(0)
    risk = random.normal(size=4000)
    labels = (random.logistic(size=4000) < risk + logit(base_rate)).astype(int)
    assert flagged(overconfidence * risk, labels).mean() <= 0.002


@pytest.mark.parametrize("classes", [2, 5])
def test_hard_predictions_flag_nothing(classes):
    predicted = np.arange(2000) % classes
    labels = (predicted + (np.arange(2000) % 23 == 0)) % classes
    assert not flagged(np.eye(classes)[predicted], labels).any()
    assert not audit(View(predictions=predicted, labels=labels)).suspect_labels.flagged.any()


def test_the_right_labels_of_a_shortcuts_errors_are_not_flagged():
    view, truth = with_shortcut(gaussian_view(3000, 96))
    assert np.sum(view.predictions[truth] != view.labels[truth]) > 100
    assert audit(view).suspect_labels.flagged.sum() <= 2


def test_recorded_outcomes_are_not_flagged_and_known_wrong_labels_are(reference):
    compas = pd.read_csv(reference / "real/compas.csv")
    assert flagged(logit((compas.decile_score - 0.5) / 10), compas.two_year_recid).mean() <= 0.01
    news = np.load(reference / "real/20news-labels.npz")
    found = flagged(np.log(news["probabilities"].clip(1e-30)), news["labels"])
    assert np.sum(found & news["wrong"]) >= 35


def test_a_unanimous_vote_of_a_few_trees_is_not_taken_for_certainty():
    random = np.random.default_rng(0)
    risk = expit(1.5 * random.normal(size=2000))
    view = View(probabilities=random.binomial(8, risk) / 8, labels=random.binomial(1, risk))
    assert not audit(view).suspect_labels.flagged.any()


def test_a_model_that_overstates_its_surest_scores_gets_no_flags():
    random = np.random.default_rng(0)
    risk = 2 * random.normal(size=4000)
    labels = random.binomial(1, expit(risk))
    assert not flagged(4 * np.sign(risk) * np.expm1(np.abs(risk) / 2), labels).any()
