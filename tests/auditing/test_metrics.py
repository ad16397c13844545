import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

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


def test_a_class_that_is_never_predicted_has_no_precision():
    view = View(np.ones((4, 1)), logits=np.eye(3)[[0, 0, 1, 1]], labels=[0, 2, 1, 1])
    figures = [(each.precision, each.recall) for each in audit(view).metrics.classes]
    assert figures == [(0.5, 1), (1, 1), (None, 0)]
