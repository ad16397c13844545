import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from conceptviews.auditing.repair.regression import regress


@pytest.mark.parametrize("sharpness", [0.001, 1, 1000])
def test_the_fit_reaches_the_least_loss_from_any_scale_and_with_rare_classes(sharpness):
    random = np.random.default_rng(0)
    labels = random.choice(4, 40_000, p=[0.9, 0.09, 0.009, 0.001])
    inputs = (random.normal(size=(4, 2))[labels] + random.normal(size=(40_000, 2))).astype("f4")
    logits = sharpness * (2 * np.eye(4)[labels] + random.normal(size=(40_000, 4))).astype("f4")
    weights, penalties = random.uniform(0.5, 2, 40_000), np.array([1, 30])

    def loss(point):
        change = point[1:].reshape(2, 4)
        logs = log_softmax(np.exp(point[0]) * logits + inputs @ change, axis=1)
        prior = point[0] ** 2 + penalties @ np.square(change).sum(axis=1)
        return prior / 2 - weights @ logs[np.arange(len(labels)), labels]

    scale, change = regress(logits, inputs, penalties, labels, weights)
    found = np.append(np.log(scale), change)
    assert loss(found) < minimize(loss, found, method="BFGS").fun + 0.5
