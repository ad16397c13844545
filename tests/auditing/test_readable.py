"""Slices on metadata and columns, of views that have only predictions or scores."""

import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from conceptviews import View, analyze, audit
from conceptviews.auditing.slices.readable import scan
from conceptviews.auditing.slices.readable.conditions import readable_conditions
from conceptviews.auditing.slices.readable.search import find_readable_slices
from conceptviews_shared.stats.rates import excess_score
from conceptviews_shared.stats.units import Units
from tests.support.error_tables import (
    duplicates,
    lopsided_groups,
    patients,
    rare_positives,
    view_of,
    weak_group,
)

ROWS = 1500


def failing(where, metadata, rate=0.6, **more):
    """Wrong on that share of `where`, and on 5% of the rest."""
    random = np.random.default_rng(3)
    wrong = random.random(len(where)) < np.where(where, rate, 0.05)
    return view_of(random.integers(2, size=len(where)), wrong, metadata, **more)


def conditions(view):
    return [each.conditions for each in audit(view).slices]


@pytest.mark.parametrize(
    "simulate",
    [
        lambda seed: patients(seed, named=True, count=80, largest=20),
        lambda seed: patients(seed, named=False, count=80, largest=20),
        lopsided_groups,
        lambda seed: duplicates(seed, 150),
        lambda seed: rare_positives(seed, 2000),
    ],
    ids=["groups", "column", "lopsided", "duplicates", "rare positives"],
)
def test_noise_rarely_gives_a_slice(simulate):
    assert sum(bool(audit(simulate(seed)).slices) for seed in range(10)) <= 1


def test_a_weak_site_is_found_among_patients_and_the_unit_is_named():
    found = audit(patients(0, named=False, weak_site=True, largest=20))
    assert [each.conditions for each in found.slices] == [["site is c"]]
    assert (found.unit.kind, found.unit.name, found.unit.count) == ("column", "case", 200)
    assert list(found.left_out) == ["case"]


def test_the_first_slice_is_the_best_that_brute_force_finds():
    random = np.random.default_rng(0)
    columns = {name: random.choice(["x", "y"], ROWS) for name in "abcde"}
    group = (columns["a"] == "x") & (columns["c"] == "y") & (columns["e"] == "x")
    labels, rows = random.integers(3, size=ROWS), Units.of_rows(ROWS)
    wrong = random.random(ROWS) < np.where(group, 0.4, 0.03) + 0.03 * labels
    view = View(predictions=(labels + wrong) % 3, labels=labels, metadata=columns)
    known = readable_conditions(view, None, rows)

    def score(chosen):
        return excess_score(np.all([c.holds for c in chosen], axis=0), wrong, labels, rows)

    best = max((each for size in (1, 2, 3) for each in combinations(known, size)), key=score)
    (first,), _ = find_readable_slices(known, labels, wrong, None, rows)
    assert first.conditions == best
    assert (first.members == group).all()
    # The p-value falls by a factor of e with each unit of the score.
    assert -np.log(first.p_value) == pytest.approx(score(best) - 7, abs=3)


@pytest.mark.parametrize(
    "view", [weak_group(1, 1800, 2)[0], patients(1, named=True, weak_site=True)]
)
def test_neither_the_seed_nor_the_order_of_rows_matters(view):
    def figures(each, seed):
        return [(s.conditions, s.objects, s.p_value) for s in audit(each, seed=seed).slices]

    shuffled = view.take(np.random.default_rng(0).permutation(len(view)))
    assert figures(view, 0) == figures(shuffled, 1) != []


def test_false_positives_and_false_negatives_that_cancel_out_are_both_found():
    random = np.random.default_rng(0)
    labels, town = random.integers(2, size=ROWS), random.choice(["north", "south"], ROWS)
    wrong = random.random(ROWS) < np.where((town == "north") == labels, 0.1, 0.4)
    found = {s.mistaken_for: s for s in audit(view_of(labels, wrong, {"town": town})).slices}
    assert found["1"].conditions == ["town is north", "class is 0"]
    assert found["0"].conditions == ["town is south", "class is 1"]
    assert found["1"].other_error_rate == pytest.approx(
        wrong[(town == "south") & (labels == 0)].mean()
    )
    assert found["1"].avoidable is None


def test_a_slice_about_errors_into_one_class_says_so_and_counts_only_those():
    random = np.random.default_rng(0)
    labels, marked = random.integers(8, size=4000), random.random(4000) < 0.1
    predicted = np.where(random.random(4000) < 0.4, random.integers(8, size=4000), labels)
    predicted[marked & (predicted != labels)] = 5
    (first,) = audit(View(predictions=predicted, labels=labels, metadata={"mark": marked})).slices
    assert (first.conditions, first.mistaken_for) == (["mark is True", "class is not 5"], "5")
    assert first.members == np.flatnonzero(marked & (labels != 5)).tolist()
    assert first.error_rate == np.mean(predicted[first.members] == 5)
    assert first.expected_error_rate < 0.1


def test_missing_numbers_codes_with_gaps_and_infinity_are_conditions():
    random = np.random.default_rng(0)
    dose, ward = random.normal(size=ROWS), random.integers(100, 120, ROWS).astype(float)
    dose[:100], dose[100:160], ward[-50:] = np.nan, np.inf, np.nan
    found = conditions(failing(~np.isfinite(dose) | (ward == 107), {"dose": dose, "ward": ward}))
    assert sorted(found) == [["dose is infinite"], ["dose is missing"], ["ward is 107"]]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_date_is_a_condition_in_its_own_time_zone(zone, as_text):
    when = pd.Series(pd.date_range("2024-01-01", periods=1500, freq="4h", tz=zone))
    recent = (when >= "2024-07-19").to_numpy()
    view = failing(recent, {"when": when.astype(str) if as_text else when})
    first = audit(view).slices[0]
    assert first.conditions == ["when ≥ 2024-07-20"]
    assert first.members == np.flatnonzero(when >= "2024-07-20").tolist()


@pytest.mark.parametrize(
    ("start", "width", "kind"),
    [(1.7e9, 3e4, float), (1.7e18, 1e6, np.int64), (1e-7, 1e-9, float), (-0.31, 0.02, np.float32)],
)
def test_a_printed_threshold_picks_the_rows_that_were_tested(start, width, kind):
    values = (start + width * np.random.default_rng(0).random(ROWS)).astype(kind)
    view = failing(values > values.mean(), {"x": values})
    known = [c for c in readable_conditions(view, None, Units.of_rows(ROWS)) if "≥" in c.text]
    assert len(known) == 11
    for each in known:
        bound = re.fullmatch("x ≥ (.*)", each.text)[1]
        assert (each.holds == (values >= (int if kind is np.int64 else float)(bound))).all()


def test_ids_and_columns_that_restate_the_label_or_the_prediction_are_named_and_left_out():
    random = np.random.default_rng(0)
    risk, site = random.random(ROWS), random.choice(["a", "b"], ROWS)
    labels = (random.random(ROWS) < risk).astype(int)
    metadata = {
        "id": np.argsort(np.argsort(risk)) * 3,
        "site": site,
        "outcome": np.where(labels, "yes", "no"),
        "risk": 100 * risk,
        "band": np.digitize(risk, [0.2, 0.5, 0.8]),
    }
    found = audit(View(probabilities=risk, labels=labels, metadata=metadata))
    assert found.slices == []
    assert found.left_out == {
        "id": "it only identifies rows",
        "outcome": "it restates the label",
        "risk": "it restates the prediction",
        "band": "it restates the prediction",
    }


def test_a_slice_that_adds_nothing_is_folded_under_the_one_above_it():
    random = np.random.default_rng(0)
    site = random.choice(list("abcdef"), ROWS)
    scanner = np.where(random.random(ROWS) < np.where(site == "b", 0.9, 0.1), "old", "new")
    (first,) = audit(failing(site == "b", {"scanner": scanner, "site": site})).slices
    assert first.conditions == ["site is b"]
    assert ["scanner is old"] in [each.conditions for each in first.folded]


def test_the_interval_of_a_barely_found_slice_still_holds_the_true_rate():
    runs = [weak_group(seed, 300, 1) for seed in range(15)]
    found = [(s, group) for view, group in runs for s in audit(view).slices]
    truths = [(s.interval, np.where(group, 0.3, 0.1)[s.members].mean()) for s, group in found]
    assert len(truths) >= 4
    assert all(low <= truth <= high for (low, high), truth in truths)


def test_a_class_with_a_very_low_recall_is_a_finding_unless_it_is_tiny():
    labels = np.repeat([0, 1, 2, 3], [300, 300, 100, 1])
    predicted = np.where(
        (np.arange(701) >= 621) | (np.arange(701) % 9 == 4), (labels + 1) % 4, labels
    )
    (weak,) = audit(View(predictions=predicted, labels=labels)).weak_classes
    assert (weak.name, weak.recall) == ("2", pytest.approx(np.mean(predicted[labels == 2] == 2)))
    assert weak.interval[0] < weak.recall < weak.interval[1] < 0.4
    assert weak.explained_by is None


def test_a_weak_class_names_the_slice_that_explains_it():
    random = np.random.default_rng(0)
    labels, night = random.integers(4, size=ROWS), random.random(ROWS) < 0.7
    wrong = random.random(ROWS) < np.where(night & (labels == 1), 0.9, 0.05)
    view = View(predictions=(labels + wrong) % 4, labels=labels, metadata={"night": night})
    found = audit(view)
    assert found.slices[0].conditions == ["night is True", "class is 1"]
    assert [(each.name, each.explained_by) for each in found.weak_classes] == [("1", "s1")]


def test_compas_has_more_false_positives_for_black_defendants(reference):
    table = reference / "real/compas.csv"
    found = audit(View.from_table(table, label="two_year_recid", score="decile_score", threshold=5))
    by_race = ["race is African-American", "class is 0"]
    (ours,) = [each for each in found.slices[:4] if each.conditions == by_race]
    # ProPublica's published figure.
    assert (round(ours.error_rate, 3), ours.avoidable) == (0.448, False)


def test_infinite_values_at_a_quantile_are_named_in_words():
    rows = np.arange(1000)
    dose, labels = np.where(rows < 100, np.inf, rows * 7919 % 1000 / 7), rows % 2
    view = View(predictions=labels ^ (rows < 90), labels=labels, metadata={"dose": dose})
    assert [each.conditions for each in audit(view).slices] == [["dose is infinite"]]


@pytest.mark.parametrize(("unit", "words"), [("min", "20:00:00"), ("h", "50 days")])
def test_a_duration_is_a_quantity(unit, words):
    wait = pd.Series(pd.to_timedelta(np.arange(ROWS), unit))
    view = failing(np.arange(ROWS) >= 1200, pd.DataFrame({"wait": wait.mask(wait.index == 3)}))
    assert conditions(view)[0] == [f"wait ≥ {words}"]


def test_of_very_many_conditions_the_most_promising_are_joined_at_no_cost_in_false_slices(
    monkeypatch,
):
    def columns(seed):
        return pd.DataFrame(np.random.default_rng(seed).random((ROWS, 30))).add_prefix("c")

    monkeypatch.setattr(scan, "_MOST_JOINED", 40)
    table = columns(10)
    first = conditions(failing(((table.c3 >= 0.7) & (table.c27 < 0.3)).to_numpy(), table))[0]
    assert [each.split()[:2] for each in first] == [["c27", "<"], ["c3", "≥"]]
    assert sum(bool(conditions(failing(np.zeros(ROWS), columns(s)))) for s in range(10, 30)) <= 2


@pytest.mark.parametrize(
    "written",
    [
        str,
        lambda each: each.isoformat(),
        lambda each: each.to_pytimedelta(),
        lambda each: (pd.Timestamp(0) + each).time(),
    ],
    ids=["pandas", "ISO", "objects", "time of day"],
)
def test_a_duration_or_a_time_of_day_is_a_quantity_as_text_too(written):
    cells = [written(each) for each in pd.to_timedelta(np.arange(1440), "min")]
    view = failing(np.arange(1440) >= 720, {"at": pd.Series([None, *cells[1:]], dtype=object)})
    assert conditions(view)[0] == ["at ≥ 12:00:00"]


def test_months_are_dates_and_no_independent_units():
    months = np.repeat(pd.period_range("2020-01", periods=48, freq="M").astype(str), 40)
    view = failing(np.asarray(months >= "2022-01"), {"month": np.array(months, object)})
    assert conditions(view)[0] == ["month ≥ 2022-01-01"]


@pytest.mark.parametrize("weak", [2, 3, 5])
def test_a_few_weak_states_of_fifty_are_findings_and_make_no_units(weak):
    state = np.arange(3000) % 50
    found = conditions(failing(state < weak, {"state": np.char.add("s", state.astype(str))}))
    assert sorted(found) == [[f"state is s{at}"] for at in range(weak)]


def test_finding_no_group_names_the_column_that_was_not_tested(tmp_path):
    analyze(view=patients(0, named=False, largest=20), out=tmp_path / "out", progress=False)
    report = (tmp_path / "out" / "report.html").read_text()
    assert re.search("Apart from “case”, the model.{1,5}s [0-9]+ errors form no group", report)
