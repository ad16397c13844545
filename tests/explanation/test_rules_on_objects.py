import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from conceptviews import View, find_rules


def rules(signal):
    random = np.random.default_rng(0)
    weights, labels = random.normal(size=(30, 12)), random.integers(30, size=600)
    activations = signal * weights[labels] + random.normal(size=(600, 12))
    knowledge = pd.DataFrame(weights > 0, columns=[f"a{at}" for at in range(12)])
    with warnings.catch_warnings(action="ignore"):
        found = find_rules(View(activations, weights, labels=labels), knowledge, depth=1)
    return found, activations > 0, weights[labels] > 0


def test_on_noise_many_rules_have_a_lift_above_one_and_none_is_said_to_hold():
    found, _, _ = rules(signal=0)
    assert sum(rule.objects_lift > 1 for rule in found) > len(found) / 4
    assert not any(rule.holds_on_objects for rule in found)


def test_a_true_rule_holds_with_fishers_p_value():
    found, on, has = rules(signal=1)
    rule = next(each for each in found if (each.premise, each.then) == (["n0"], "a0"))
    expected = fisher_exact(pd.crosstab(on[:, 0], has[:, 0]), alternative="greater").pvalue
    assert rule.holds_on_objects
    assert rule.objects_p_value == pytest.approx(expected, rel=1e-6, abs=0)
