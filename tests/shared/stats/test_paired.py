"""The paired test, against SciPy and against sums over every possible outcome."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import xlogy
from scipy.stats import binomtest, multinomial, norm

from conceptviews_shared.stats.paired import PairedTest

counts = st.integers(0, 200)


@given(counts, counts)
def test_the_test_is_the_exact_sign_test(fixed, broken):
    changed = fixed + broken
    two_sided = binomtest(broken, changed).pvalue if changed else 1
    one_sided = binomtest(broken, changed, alternative="greater").pvalue if changed else 1
    test = PairedTest(fixed, broken, changed + 10)
    assert test.p_value == pytest.approx(two_sided)
    assert test.p_of_drop() == pytest.approx(one_sided)


@given(st.integers(1, 200), st.integers(1, 200), st.integers(1, 2000))
def test_the_interval_ends_where_the_score_test_begins_to_reject(fixed, broken, same):
    size = fixed + broken + same

    def score(drop):
        def loss(rate):
            return -xlogy([fixed, broken, same], [rate, rate + drop, 1 - 2 * rate - drop]).sum()

        bounds = max(0, -drop), (1 - drop) / 2
        rate = minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-10}).x
        return (broken - fixed - size * drop) / np.sqrt(size * (2 * rate + drop - drop**2))

    ends = [score(end) for end in PairedTest(fixed, broken, size).drop_interval()]
    assert ends == pytest.approx(norm.ppf([0.975, 0.025]), abs=1e-4)


@given(counts, counts, counts)
def test_the_interval_holds_the_drop_and_turns_with_the_models(fixed, broken, same):
    size = max(1, fixed + broken + same)
    low, high = PairedTest(fixed, broken, size).drop_interval()
    assert -1 <= low <= (broken - fixed) / size <= high <= 1
    assert PairedTest(broken, fixed, size).drop_interval() == pytest.approx((-high, -low))


@pytest.mark.parametrize("tolerance", [0.02, 0.2])
def test_a_drop_of_just_the_tolerance_is_rarely_called_larger(tolerance):
    size = 40
    outcomes = np.array([(f, b, size - f - b) for f in range(41) for b in range(41 - f)])
    p_values = np.array(
        [PairedTest(f, b, size).p_of_drop(tolerance) for f, b, _ in outcomes.tolist()]
    )

    def alarms(fixed_rate, drop):
        rates = fixed_rate, fixed_rate + drop, 1 - 2 * fixed_rate - drop
        return multinomial.pmf(outcomes, size, rates)[p_values <= 0.05].sum()

    assert max(alarms(rate, tolerance) for rate in np.linspace(0, 0.39, 14)) <= 0.05
    assert alarms(0.02, tolerance + 0.3) > 0.9


@given(st.lists(st.integers(-1, 1), min_size=1, max_size=50), st.integers(2, 9))
def test_copies_of_the_rows_add_no_evidence(losses, copies):
    units = np.arange(len(losses))
    once = PairedTest.of(losses, units)
    copied = PairedTest.of(np.repeat(losses, copies), np.repeat(units, copies))
    assert once[:3] == (losses.count(-1), losses.count(1), len(losses)) == pytest.approx(copied[:3])


@pytest.mark.parametrize("drop", [0, 0.05])
def test_patients_of_unequal_sizes_keep_the_level_and_the_coverage(drop):
    random, alarms, covered = np.random.default_rng(0), [], []
    for _ in range(200):
        patients = np.repeat(np.arange(60), random.geometric(0.08, 60))
        rates = random.beta(np.array([[0.2], [0.2 + drop]]), [[0.8], [0.8 - drop]], (2, 60))
        old, new = (random.random((2, len(patients))) < rates[:, patients]).astype(int)
        test = PairedTest.of(new - old, patients)
        low, high = test.drop_interval()
        alarms.append(test.p_of_drop(drop) <= 0.05)
        covered.append(low <= drop <= high)
    assert np.mean(alarms) <= 0.06
    assert np.mean(covered) >= 0.93
