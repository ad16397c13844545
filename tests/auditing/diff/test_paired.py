"""The paired test, against SciPy and against sums over every possible outcome."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import xlogy
from scipy.stats import binomtest, multinomial, norm

from conceptviews.auditing.diff.paired import drop_interval, mcnemar, p_of_drop

counts = st.integers(0, 200)


@given(counts, counts)
def test_the_test_is_the_exact_sign_test(fixed, broken):
    changed = fixed + broken
    two_sided = binomtest(broken, changed).pvalue if changed else 1
    one_sided = binomtest(broken, changed, alternative="greater").pvalue if changed else 1
    assert mcnemar(fixed, broken) == pytest.approx(two_sided)
    assert p_of_drop(fixed, broken, changed + 10) == pytest.approx(one_sided)


@given(st.integers(1, 200), st.integers(1, 200), st.integers(1, 2000))
def test_the_interval_ends_where_the_score_test_begins_to_reject(fixed, broken, same):
    size = fixed + broken + same

    def score(drop):
        def loss(rate):
            return -xlogy([fixed, broken, same], [rate, rate + drop, 1 - 2 * rate - drop]).sum()

        bounds = max(0, -drop), (1 - drop) / 2
        rate = minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-10}).x
        return (broken - fixed - size * drop) / np.sqrt(size * (2 * rate + drop - drop**2))

    ends = [score(end) for end in drop_interval(fixed, broken, size)]
    assert ends == pytest.approx(norm.ppf([0.975, 0.025]), abs=1e-4)


@given(counts, counts, counts)
def test_the_interval_holds_the_drop_and_turns_with_the_models(fixed, broken, same):
    size = max(1, fixed + broken + same)
    low, high = drop_interval(fixed, broken, size)
    assert -1 <= low <= (broken - fixed) / size <= high <= 1
    assert drop_interval(broken, fixed, size) == pytest.approx((-high, -low))


@pytest.mark.parametrize("tolerance", [0.02, 0.2])
def test_a_drop_of_just_the_tolerance_is_rarely_called_larger(tolerance):
    size = 40
    outcomes = np.array([(f, b, size - f - b) for f in range(41) for b in range(41 - f)])
    p_values = np.array([p_of_drop(f, b, size, tolerance) for f, b, _ in outcomes.tolist()])

    def alarms(fixed_rate, drop):
        rates = fixed_rate, fixed_rate + drop, 1 - 2 * fixed_rate - drop
        return multinomial.pmf(outcomes, size, rates)[p_values <= 0.05].sum()

    assert max(alarms(rate, tolerance) for rate in np.linspace(0, 0.39, 14)) <= 0.05
    assert alarms(0.02, tolerance + 0.3) > 0.9
