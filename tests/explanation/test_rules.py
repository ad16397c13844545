import csv
import io
from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest

from conceptviews_shared.views import mapped
from tests.support.explanation import explain, noisy_view, table_of, view_of

VIEW = noisy_view(classes=120, objects=700)
ON = VIEW.weights > 0
KNOWN = np.arange(120) >= 20
COLUMNS = {
    "both": (ON[:, 1] & ~ON[:, 4]) ^ (np.arange(120) % 17 == 0),
    "=odd": ON[:, 7] ^ (np.arange(120) % 13 == 0),
    "noise": np.arange(120) % 2 == 0,
}
TABLES = [
    table_of(VIEW.classes, **COLUMNS),
    table_of(VIEW.classes[20:], partial=(ON[:, 2] | ON[:, 3])[20:]),
]


@pytest.fixture(scope="module")
def explained():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mapped, "BLOCK_CELLS", 5000)
        return explain(VIEW, TABLES)


def truth(literal, neurons, classes):
    """For rows with these neurons and of these classes: where a literal is true, and known."""
    name, known = literal.removeprefix("not "), np.ones(len(classes), bool)
    if name == "partial":
        value, known = (ON[:, 2] | ON[:, 3])[classes], KNOWN[classes]
    else:
        value = COLUMNS[name][classes] if name in COLUMNS else neurons[:, int(name[1:])] > 0
    return (value == (name == literal)) & known, known


def cover_of(rule, *rows):
    return np.all([truth(each, *rows)[0] for each in rule.premise], 0) & truth(rule.then, *rows)[1]


def test_every_figure_of_a_rule_can_be_recounted(explained):
    on_classes, on_objects = (VIEW.weights, np.arange(120)), (VIEW.activations, VIEW.labels)
    assert len(explained.summary.rules) > 20
    for rule in explained.summary.rules:
        cover, (then, known) = cover_of(rule, *on_classes), truth(rule.then, *on_classes)
        assert (rule.covered, rule.correct) == (cover.sum(), (cover & then).sum())
        assert rule.support == pytest.approx(cover[known].mean())
        assert rule.confidence == pytest.approx(then[cover].mean())
        assert rule.lift == pytest.approx(then[cover].mean() / then[known].mean())
        assert rule.counterexamples == [f"c{at}" for at in np.flatnonzero(cover & ~then)[:5]]
        cover, (then, known) = cover_of(rule, *on_objects), truth(rule.then, *on_objects)
        assert (rule.objects_covered, rule.objects_correct) == (cover.sum(), (cover & then).sum())
        assert rule.objects_lift == pytest.approx(then[cover].mean() / then[known].mean())


def test_rules_are_found_in_both_directions_and_not_for_noise(explained):
    found = [(rule.premise, rule.then) for rule in explained.summary.rules if rule.significant]
    assert (["n1", "not n4"], "both") in found
    assert (["n7"], "=odd") in found
    assert (["not partial"], "not n2") in found
    assert "noise" not in [then for _, then in found]


def test_short_rules_come_first_and_none_repeats_another(explained):
    order = [(not rule.significant, len(rule.premise)) for rule in explained.summary.rules]
    assert order == sorted(order)
    by_target = defaultdict(list)
    for rule in explained.summary.rules:
        by_target[rule.then].append(cover_of(rule, VIEW.weights, np.arange(120)))
    overlaps = [
        (a & b).sum() / (a | b).sum()
        for each in by_target.values()
        for a, b in combinations(each, 2)
    ]
    assert 0 < max(overlaps) < 0.7


def test_the_planted_rule_reaches_the_result_with_its_true_figures(explained):
    dumped = [rule.model_dump(mode="json") for rule in explained.summary.rules]
    (rule,) = (each for each in dumped if (each["if"], each["then"]) == (["n7"], "=odd"))
    odd = COLUMNS["=odd"]
    assert (rule["covered"], rule["correct"]) == (ON[:, 7].sum(), odd[ON[:, 7]].sum())
    assert rule["quality"] == pytest.approx(ON[:, 7].mean() * (odd[ON[:, 7]].mean() - odd.mean()))
    assert rule["direction"] == "neurons_to_attribute"
    assert 0 < rule["p_value"] < 0.05
    assert rule["significant"] is True


def test_the_csv_has_every_rule_and_no_formula(explained):
    rows = list(csv.DictReader(io.StringIO(explained.files["rules.csv"].decode("utf-8-sig"))))
    assert [int(row["covered"]) for row in rows] == [r.covered for r in explained.summary.rules]
    assert ("n7", "'=odd") in [(row["if"], row["then"]) for row in rows]
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_the_interpretation_by_jaccard_follows_definition_3(explained):
    expected = defaultdict(list)
    for name in [*COLUMNS, "partial"]:
        has, known = truth(name, VIEW.weights, np.arange(120))
        for neuron, on in enumerate(ON.T & known):
            if (on & has).sum() / (on | has).sum() > 0.5:
                expected[name].append(neuron)
    assert expected["=odd"] == [7]
    assert explained.summary.knowledge.interpretations[1].neurons == expected
    odd = COLUMNS["=odd"]
    largest = (ON[:, 7] & odd).sum() / (ON[:, 7] | odd).sum()
    assert explained.summary.knowledge.largest_overlap == pytest.approx(largest)


def test_the_interpretation_by_rules_links_what_goes_together(explained):
    linked = explained.summary.knowledge.interpretations[0]
    assert 1 in linked.neurons["both"]
    assert 4 not in linked.neurons["both"]
    assert {2, 3} <= set(linked.neurons["partial"])
    lines = explained.files["interpretation-rule.cxt"].decode().splitlines()
    assert lines[2:4] == ["10", "4"]
    assert [at for at, row in enumerate(lines[-10:]) if row[0] == "X"] == linked.neurons["both"]


def test_the_search_of_pysubgroup_can_be_chosen_and_finds_the_same_rule():
    view = noisy_view(neurons=4)
    table = table_of(view.classes, both=(view.weights[:, 1] > 0) & (view.weights[:, 2] < 0))
    rules = explain(view, [table], rules={"search": "pysubgroup", "depth": 2}).summary.rules
    assert (["n1", "not n2"], "both") in [(r.premise, r.then) for r in rules if r.significant]


def test_rules_that_hold_for_weights_but_not_for_objects_are_warned_of(explained):
    contrary = view_of(-VIEW.activations, VIEW.weights, labels=VIEW.labels)
    notices = explain(contrary, TABLES[:1], rules={"depth": 1}).summary.notices
    assert [notice.code for notice in notices] == ["rules_fail_on_objects"]
    assert "rules_fail_on_objects" not in [notice.code for notice in explained.summary.notices]


@pytest.mark.parametrize("weights", [[[1, 1], [-1, 1]], np.ones((6, 2))])
def test_a_view_with_nothing_to_find_has_no_rules(weights):
    view = view_of(np.eye(2), weights)
    assert (
        explain(view, [table_of(view.classes, a=np.arange(len(weights)) % 2)]).summary.rules == []
    )
