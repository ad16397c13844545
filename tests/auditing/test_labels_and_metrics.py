import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import mannwhitneyu

from conceptviews import View, audit
from tests.support.audits import gaussian_view, random_metadata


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
    found = audit(View(np.ones((3000, 1)), logits=logits, labels=labels))
    assert found.summary.errors > 500
    assert found.suspect_labels.flagged.sum() <= 5
    assert found.metrics.calibration_error < 0.03


def test_the_standard_figures_are_those_of_plain_counts():
    view = gaussian_view(classes=2, objects=600).replace(columns=random_metadata(600, 0))
    metrics, counts = audit(view).metrics, pd.crosstab(view.labels, view.predictions).to_numpy()
    right = counts.diagonal()
    assert metrics.confusion == counts.tolist()
    assert [c.recall for c in metrics.classes] == pytest.approx(right / counts.sum(axis=1))
    assert [c.precision for c in metrics.classes] == pytest.approx(right / counts.sum(axis=0))
    scores = view.logits[:, 1] - view.logits[:, 0]
    wins = mannwhitneyu(scores[view.labels == 1], scores[view.labels == 0]).statistic
    assert metrics.auc == pytest.approx(wins / 300**2)
    by_site = pd.Series(view.labels == view.predictions).groupby(view.columns["site"]).mean()
    ours = {each.value: each.accuracy for each in metrics.metadata if each.column == "site"}
    assert ours == pytest.approx(by_site.to_dict())
    assert sum(each.objects for each in metrics.metadata if each.column == "age") == 600


def test_a_class_that_is_never_predicted_has_no_precision():
    view = View(np.ones((4, 1)), logits=np.eye(3)[[0, 0, 1, 1]], labels=[0, 2, 1, 1])
    figures = [(each.precision, each.recall) for each in audit(view).metrics.classes]
    assert figures == [(0.5, 1), (1, 1), (None, 0)]
