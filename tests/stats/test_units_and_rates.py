from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binomtest, chi2_contingency

from conceptviews import View
from conceptviews_shared.stats.rates import (
    design_effect,
    excess_p_value,
    excess_score,
    holm,
    rate_interval,
)
from conceptviews_shared.stats.splits import folds, shuffled_outcomes
from conceptviews_shared.stats.units import Units, independent_units


def patients(random, count=200):
    """The patient, label and error of each row. Some patients are much harder than others."""
    patient = np.repeat(np.arange(count), random.integers(1, 20, count))
    wrong = random.random(len(patient)) < random.beta(0.4, 2.4, count)[patient]
    return patient, random.integers(2, size=len(patient)), wrong


def view_of(labels, wrong, **more):
    return View(predictions=labels ^ wrong, labels=labels, **more)


def test_a_column_is_the_unit_only_if_errors_cluster_within_its_many_values():
    random = np.random.default_rng(0)
    patient, labels, wrong = patients(random)
    columns = {"case": patient, "site": patient % 8, "batch": random.permutation(patient)}
    units = independent_units(view_of(labels, wrong, metadata=columns))
    assert (units.name, units.kind, units.count) == ("case", "column", 200)
    assert "200 values of “case”" in units.sentence
    assert independent_units(view_of(labels, wrong, metadata=columns, groups="site")).count == 8


def test_a_few_people_are_units_by_their_attributes_but_a_few_cities_stay_a_category():
    random, code = np.random.default_rng(0), np.arange(1200) // 60
    labels = random.integers(2, size=1200)
    wrong = random.random(1200) < random.uniform(0, 0.6, 20)[code]
    names = [f"n{each}" for each in code]
    people = {"talker": names, "sex": code % 2, "site": code % 3}
    cities = {"city": names, "population": code * 1000.5, "region": code // 2, "land": code // 10}
    cities["price"] = random.random(1200)
    assert independent_units(view_of(labels, wrong, metadata=people)).name == "talker"
    assert independent_units(view_of(labels, wrong, metadata=cities)).are_rows


def test_faint_clustering_makes_ids_the_unit_but_one_weak_id_does_not():
    def share_of_units(rates_of):
        found = []
        for random in map(np.random.default_rng, range(60)):
            ids, labels = np.arange(2000) % 25, random.integers(2, size=2000)
            wrong = random.random(2000) < rates_of(random)[ids]
            found += [independent_units(view_of(labels, wrong, metadata={"user_id": ids})).is_id]
        return np.mean(found)

    assert share_of_units(lambda random: random.uniform(0.13, 0.27, 25)) > 0.5
    assert share_of_units(lambda _: np.where(np.arange(25) == 3, 0.4, 0.1)) < 0.1


def test_a_trend_in_age_and_one_weak_store_do_not_make_units():
    random = np.random.default_rng(0)
    age, store, labels = (random.integers(each, size=8000) for each in (70, 60, 2))
    wrong = random.random(8000) < np.where(store == 7, 0.7, age / 150)
    metadata = {"age": age, "store": [f"s{each}" for each in store]}
    assert independent_units(view_of(labels, wrong, metadata=metadata)).are_rows


@pytest.mark.parametrize("given", ["activations", "metadata"])
def test_copies_are_one_unit_but_rows_that_tie_by_chance_are_not(given):
    random = np.random.default_rng(0)
    labels, wrong = random.integers(2, size=600), random.random(600) < 0.2

    def units(values):
        values = dict(zip("abc", values.T, strict=True)) if given == "metadata" else values
        return independent_units(view_of(labels, wrong, **{given: values}))

    assert units(np.repeat(random.normal(size=(200, 3)), 3, axis=0)).count == 200
    assert units(random.integers(5, size=(600, 3))).are_rows


def test_a_category_under_two_names_does_not_make_its_rows_copies():
    random = np.random.default_rng(0)
    code, labels = random.integers(30, size=3000), random.integers(2, size=3000)
    columns = {"country": [f"c{each}" for each in code], "code": code, "region": code // 6}
    assert independent_units(view_of(labels, random.random(3000) < 0.1, metadata=columns)).are_rows


def test_folds_keep_units_together_and_share_out_a_rare_stratum():
    patient, _, _ = patients(np.random.default_rng(0))
    fold = folds(Units.of(patient), patient < 10, 5, seed=1)
    assert len(set(zip(patient, fold, strict=True))) == 200
    assert [len(set(patient[(fold == each) & (patient < 10)])) for each in range(5)] == [2] * 5


def test_shuffles_keep_each_class_s_errors_and_their_clustering():
    random = np.random.default_rng(0)
    patient, labels, wrong = patients(random)
    units = Units.of(patient)
    shuffles = list(shuffled_outcomes(wrong, labels, units, 30, random))
    assert all((np.bincount(labels, s) == np.bincount(labels, wrong)).all() for s in shuffles)
    effects = [design_effect(each, units) for each in shuffles]
    assert np.mean(effects) == pytest.approx(design_effect(wrong, units), rel=0.15)
    assert abs(np.corrcoef(wrong, np.mean(shuffles, axis=0))[0, 1]) < 0.4


def test_intervals_and_tests_hold_their_level_on_patients():
    random, covered, flagged = np.random.default_rng(0), [], []
    for _ in range(200):
        patient, labels, wrong = patients(random, 100)
        low, high = rate_interval(wrong, units := Units.of(patient))
        covered.append(low <= 0.4 / 2.8 <= high)
        flagged.append(excess_p_value(patient % 4 == 0, wrong, labels, units) <= 0.05)
    assert np.mean(covered) >= 0.91
    assert np.mean(flagged) <= 0.08


def test_on_independent_rows_the_figures_are_scipy_s():
    wrong, members, rows = np.arange(50) % 7 < 2, np.arange(50) % 7 < 3, Units.of_rows(50)
    wilson = binomtest(wrong.sum(), 50).proportion_ci(method="wilson")
    assert rate_interval(wrong, rows) == pytest.approx(tuple(wilson))
    table = np.bincount(2 * members + wrong, minlength=4).reshape(2, 2)
    g = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert excess_score(members, wrong, np.zeros(50, int), rows) == pytest.approx(g / 2)


def test_the_p_value_is_that_of_dealing_out_each_class_s_errors_in_every_way():
    labels, rows = np.repeat([0, 1], [6, 5]), np.arange(11)
    wrong, members = np.isin(rows, [0, 1, 6, 10]), np.isin(rows, [0, 1, 2, 6, 7])
    deals = [[*a, *b] for a in combinations(range(6), 2) for b in combinations(range(6, 11), 2)]
    share = np.mean([members[deal].sum() >= 3 for deal in deals])
    assert excess_p_value(members, wrong, labels, Units.of_rows(11)) == pytest.approx(share)


def test_holm_s_correction():
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])
