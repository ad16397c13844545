import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from conceptviews.explanation import significance
from conceptviews.explanation.results import RuleOptions
from conceptviews.explanation.rules import find_rules
from conceptviews.explanation.significance import (
    Checkpoint,
    Claim,
    benjamini_hochberg,
    judge,
    shuffle_cap,
)
from conceptviews.explanation.subgroups import Literals, SubgroupSearch
from conceptviews_shared.fca.bitsets import pack
from conceptviews_shared.fca.effort import Effort
from tests.support.explanation import attributes_of


def coin_flips(seed, classes, neurons, attributes):
    rng = np.random.default_rng(seed)
    class_view = rng.integers(0, 2, (classes, neurons), np.uint8)
    return class_view, rng.random((attributes, classes)) < 0.3


def planted(attributes):
    class_view, columns = coin_flips(0, 131, 16, attributes)
    columns[0] = (class_view[:, 3] > 0) & (class_view[:, 9] == 0)
    return class_view, attributes_of(columns)


def test_a_rule_planted_among_random_neurons_is_found_and_significant():
    rules = find_rules(*planted(8), RuleOptions(), seed=0)
    about_it = [rule for rule in rules if rule.target.direction == "neurons_to_attribute"]
    assert {rule.target.literal for rule in about_it if rule.significant} == {0}
    assert about_it[0].premise == [3, 16 + 9]
    assert about_it[0].p_value < 0.01


def test_one_true_rule_among_a_thousand_targets_gets_a_small_enough_p_value():
    class_view, columns = coin_flips(0, 131, 4, 1000)
    columns[0] = class_view[:, 3] > 0
    attributes = attributes_of(columns)
    options = RuleOptions(depth=1, beam_width=1)
    rule = find_rules(class_view, attributes, options, seed=0)[0]
    assert (rule.premise, rule.significant) == ([3], True)
    assert rule.p_value <= 0.05 / 1000


def test_shuffled_knowledge_flags_a_rule_in_about_one_run_of_twenty():
    class_view, attributes = planted(10)
    columns = np.array([attribute.has for attribute in attributes])
    flagged = 0
    for seed in range(100):
        shuffled = attributes_of(columns[:, np.random.default_rng(seed).permutation(131)])
        rules = find_rules(class_view[:, :10], shuffled, RuleOptions(beam_width=10), seed)
        flagged += any(rule.significant for rule in rules)
    # A true rate of 5% gives more than 8 in one of 16 such trials.
    assert flagged <= 8


def test_p_values_are_valid_and_near_those_of_trying_every_target():
    truth = np.random.default_rng(0).random((5, 14)) < 0.5
    (rows,) = pack(np.ones((1, 14), bool))
    search = SubgroupSearch(Literals.of(np.vstack([truth, ~truth])), rows, 1.0, depth=2, width=5)
    targets = pack(np.array([np.isin(range(14), each) for each in combinations(range(14), 5)]))
    best = np.array([search.subgroups(target).qualities.max() for target in targets])
    qualities, counts = np.unique(best, return_counts=True)
    exact = np.array([np.mean(best >= quality) for quality in qualities])
    claim = Claim("all", search, 5, qualities[exact > 0.01])
    found = np.array([judge([claim], 14, seed, Effort())[0].p_values for seed in range(30)])
    assert np.median(found, axis=0) == pytest.approx(exact[exact > 0.01], rel=0.25)
    for level in (0.05, 0.2, 0.5):
        wrongly = (found <= level).mean(axis=0) @ counts[exact > 0.01] + counts[exact <= 0.01].sum()
        assert wrongly / len(best) <= 1.2 * level


@given(st.lists(st.floats(1e-4, 0.3), min_size=1, max_size=30))
def test_the_false_discovery_limit_rejects_what_scipy_rejects(p_values):
    p_values = np.array(p_values)
    rejected = p_values <= benjamini_hochberg(p_values, 0.0512345)
    assert (rejected == (false_discovery_control(p_values) <= 0.0512345)).all()


def test_threads_do_not_change_a_p_value():
    alone, shared = (
        [rule.p_value for rule in find_rules(*planted(8), RuleOptions(), 3, Effort(threads=count))]
        for count in (1, 3)
    )
    assert alone == shared


@pytest.mark.parametrize("size_weight", [1.0, 0.2])
def test_the_bound_by_counting_is_never_below_the_share_of_all_targets(size_weight):
    truth = np.random.default_rng(1).random((2, 16)) < 0.4
    (rows,) = pack(np.ones((1, 16), bool))
    search = SubgroupSearch(Literals.of(np.vstack([truth, ~truth])), rows, size_weight, 2, 5)
    targets = pack(np.array([np.isin(range(16), each) for each in combinations(range(16), 5)]))
    best = search.best_qualities(targets, 0.0)
    qualities = np.unique(best[best > 0])
    bounds = search.chance_at_most(5, qualities)
    assert (bounds >= (best >= qualities[:, None]).mean(axis=1)).all()
    assert bounds.min() < 0.1


def searches_of(class_view, attributes, options):
    states = []
    rules = find_rules(class_view, attributes, options, 0, Effort(), Checkpoint(save=states.append))
    return rules, json.loads(states[-1])


def test_a_plain_truth_among_much_noise_takes_few_shuffles(monkeypatch):
    monkeypatch.setattr(significance, "_SPARE_WORK", 0)
    rules, state = searches_of(*planted(300), RuleOptions(beam_width=5, rules_per_target=1))
    about_traits = [rule for rule in rules if rule.target.direction == "neurons_to_attribute"]
    assert {rule.target.literal for rule in about_traits if rule.significant} == {0}
    assert state["searches"] < shuffle_cap(300, 2)  # What the true rule alone might take.


def test_a_lone_rule_that_never_loses_is_significant_at_the_cap(monkeypatch):
    monkeypatch.setattr(significance, "_PROOF_MARGIN", np.inf)
    class_view, columns = coin_flips(0, 131, 2, 400)
    columns[0] = class_view[:, 1] > 0
    rules, state = searches_of(class_view, attributes_of(columns), RuleOptions(depth=1))
    assert state["done"] <= shuffle_cap(400, 2) == 16_000
    assert (rules[0].significant, rules[0].p_value) == (True, 1 / 16_001)


def test_a_test_resumed_from_any_round_ends_as_one_that_was_never_stopped():
    def p_values(checkpoint):
        rules = find_rules(*planted(8), RuleOptions(), 3, Effort(), checkpoint)
        return [(rule.p_value, rule.chance_quality, rule.significant) for rule in rules]

    states, later = [], []
    whole = p_values(Checkpoint(save=states.append))
    assert p_values(Checkpoint(states[1], later.append)) == whole
    assert later == states[2:] != []
    assert p_values(Checkpoint(states[-1])) == whole


def test_progress_keeps_near_the_share_of_the_searches_that_are_done(monkeypatch):
    monkeypatch.setattr(significance, "_SPARE_WORK", 0)
    shown, rounds = [], []
    effort = Effort(progress=lambda done, total: shown.append(done / total))
    note = Checkpoint(save=lambda state: rounds.append((json.loads(state)["searches"], shown[-1])))
    find_rules(*planted(300), RuleOptions(beam_width=5), 0, effort, note)
    assert shown == sorted(shown)
    assert all(abs(share - searches / rounds[-1][0]) < 0.35 for searches, share in rounds), rounds
