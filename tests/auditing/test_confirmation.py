from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import fisher_exact

from conceptviews.auditing.slices.confirmation import exact_p_value, holm
from conceptviews.auditing.slices.halves import split


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(0, 2)), min_size=1, max_size=6))
def test_the_p_value_is_the_share_of_all_deals_within_classes(objects):
    members, hit, own = map(np.array, zip(*objects, strict=True))
    deals = np.array(list(permutations(range(len(own)))))
    deals = deals[(own[deals] == own).all(axis=1)]
    share = np.mean((hit[deals] & members).sum(axis=1) >= (hit & members).sum())
    assert exact_p_value(members, hit, own) == pytest.approx(share)


def test_with_one_class_it_is_fishers_test():
    rows = np.arange(500)
    members, hit = rows < 40, (rows < 12) | (rows >= 470)
    expected = fisher_exact([[12, 28], [30, 430]], alternative="greater").pvalue
    assert exact_p_value(members, hit, np.zeros(500, int)) == pytest.approx(expected)


def test_holms_correction_steps_down():
    assert holm(np.array([0.04, 0.01, 0.5, 0.03])) == pytest.approx([0.09, 0.04, 0.5, 0.09])


def test_copies_of_an_object_cannot_confirm_each_other():
    random = np.random.default_rng(0)
    original = np.repeat(np.arange(100), 3)
    points = random.normal(size=(100, 32))[original] + random.normal(0, 0.01, (300, 32))
    halves = split(points, original % 2, original < 20, random)
    assert sorted(original[halves.both]) == list(range(100))
    assert np.sum(original[halves.first] < 20) == 10
