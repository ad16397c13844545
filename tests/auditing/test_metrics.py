import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu
from sklearn import metrics as reference
from sklearn.calibration import calibration_curve

from conceptviews import View, audit
from tests.support.audits import gaussian_view, random_metadata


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


def test_the_curves_and_the_figures_by_value_are_scikit_learn_s():
    random = np.random.default_rng(0)
    chances, site = random.integers(1, 40, 500) / 41, random.choice(["a", "b"], 500)
    labels, predicted = (random.random(500) < chances).astype(int), chances >= 0.3
    view = View(probabilities=chances, threshold=0.3, labels=labels, metadata={"site": site})
    metrics = audit(view).metrics
    assert metrics.auc == pytest.approx(reference.roc_auc_score(labels, chances))
    expected = reference.average_precision_score(labels, chances)
    assert metrics.average_precision == pytest.approx(expected)
    roc = reference.roc_curve(labels, chances, drop_intermediate=False)[:2]
    np.testing.assert_allclose(metrics.roc, np.transpose(roc), atol=1e-4)
    confidence = np.where(predicted, chances, 1 - chances)
    calibration = calibration_curve(labels == predicted, confidence, n_bins=10)[::-1]
    np.testing.assert_allclose(metrics.calibration, np.transpose(calibration), atol=1e-4)
    at_a, a = metrics.metadata[0], site == "a"
    precision, recall, *_ = reference.precision_recall_fscore_support(labels[a], predicted[a])
    figures = at_a.precision, at_a.recall, at_a.false_positive_rate
    assert figures == pytest.approx((precision[1], recall[1], 1 - recall[0]))


def test_a_class_that_is_never_predicted_has_no_precision():
    view = View(np.ones((4, 1)), logits=np.eye(3)[[0, 0, 1, 1]], labels=[0, 2, 1, 1])
    figures = [(each.precision, each.recall) for each in audit(view).metrics.classes]
    assert figures == [(0.5, 1), (1, 1), (None, 0)]
