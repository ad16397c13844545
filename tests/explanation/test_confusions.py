import io
import re
from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from conceptviews.explanation.confusions import PairOutcomes, gaps_of
from conceptviews.explanation.page.confusions import Wording
from conceptviews.explanation.page.explanation import present
from conceptviews.registry import parse_job
from conceptviews_shared.errors import BadInput
from conceptviews_shared.pages.presentation import Subject
from tests.support.explanation import explain, noisy_view, view_of


def test_the_shares_of_the_neurons_add_up_to_the_logit_gap():
    view = noisy_view(classes=12, neurons=5, objects=600, bias=np.linspace(-1, 1, 12))
    explained = explain(view)
    logits, table = (
        view.logits_of(slice(None)),
        pd.read_csv(io.BytesIO(explained.files["confusions.csv"])),
    )
    wrong = zip(view.labels, view.predictions, strict=True)
    counts = Counter(frozenset(pair) for pair in wrong if pair[0] != pair[1])
    confusions = explained.summary.confusion.confusions
    assert [counts[frozenset(each.classes)] for each in confusions] == [
        n for _, n in counts.most_common(10)
    ]
    for mistake in (mistake for confusion in confusions for mistake in confusion.mistakes):
        objects = (view.labels == mistake.own) & (view.predictions == mistake.rival)
        gaps = (logits[:, mistake.rival] - logits[:, mistake.own])[objects]
        assert (mistake.count, mistake.members) == (objects.sum(), 50)
        assert mistake.objects[0] == np.flatnonzero(objects)[gaps.argmax()]
        rows = table[
            (table["class"] == f"c{mistake.own}") & (table.taken_for == f"c{mistake.rival}")
        ]
        assert [mistake.gap, rows.share.sum()] == pytest.approx([gaps.mean()] * 2, abs=1e-5)


def mistake_on(confused, typical_rival=(0, 4)):
    """Class 0 at (4, 0) and class 1 are right once each, and `confused` is taken for class 1."""
    view = view_of([(4, 0), typical_rival, confused], [[1, 0], [0, 3]], labels=[0, 1, 0])
    gaps = gaps_of(view, PairOutcomes.of(view), (0, 1))
    return Wording(Subject(view, 0, 1), gaps[0].mistake, labelled=True)


@pytest.mark.parametrize(
    ("confused", "typical_rival", "verdict", "why"),
    [
        ((4, 1.5), (0, 4), "narrow", "it is a close call"),
        ((1, 4), (0, 4), "like_rival", "already nearer to a typical row of “c1”"),
        ((4, 2), (0, 4), "like_own", "still nearer to a typical row of “c0”"),
        ((1, 4), (9, 0), "confident", "no row of “c1” that the model gets right"),
    ],
)
def test_the_verdict_says_why_an_object_is_confused(confused, typical_rival, verdict, why):
    words = mistake_on(confused, typical_rival)
    assert (words.mistake.objects, words.mistake.verdict) == ([2], verdict)
    assert why in words.why


def test_a_neuron_is_said_to_be_higher_or_lower_as_it_is():
    assert "right, n1 is higher (2 against 0). That makes 100%" in mistake_on((5, 2)).neurons
    assert "n0 is lower (0 against 4) and n1 is higher (1 against 0)" in mistake_on((0, 1)).neurons


@pytest.mark.parametrize("drawing", [None, [0.05, 0.1, 0.6, 0.15, 0.1]])
def test_errors_at_random_seldom_give_a_pair_beyond_chance(drawing):
    rng, own = np.random.default_rng(0), np.repeat(np.arange(5), [200, 100, 50, 25, 25])
    flagged = 0
    for _ in range(200):
        predicted = np.where(rng.random(400) < 0.25, rng.choice(5, 400, p=drawing), own)
        outcomes = PairOutcomes(own, predicted, labelled=True)
        flagged += any(
            outcomes.chance(a, b, len(outcomes.rows(a, b)), 5)[1] < 0.05
            for a, b in permutations(range(5), 2)
        )
    assert flagged <= 10
    assert outcomes.chance(4, 0, 15, 5)[1] < 0.001


def test_the_report_its_limit_and_its_csv_all_go_by_the_worse_direction():
    pairs = [(0, 1)] * 12 + [(1, 0)] * 11 + [(2, 3)] * 14 + [(at, at) for at in range(6)] * 5
    labels, predictions = np.transpose(pairs)
    view = view_of(np.eye(6)[predictions], np.eye(6), labels=labels)
    for count, listed in ((1, ["2-3"]), (10, ["2-3", "0-1"])):
        explained = explain(view, confusions=count)
        section = present(Subject(view, 0, 1), explained.summary).sections[0]
        assert re.findall(r'id="m0-pair-(.*?)"', section.body) == listed
        assert section.findings[0].text == "The model takes 14 of the 19 rows of “c2” for “c3”."
        assert explained.files["confusions.csv"].splitlines()[1].startswith(b"c2,c3,14")


def test_a_confusion_that_chance_explains_is_no_finding_to_act_on():
    labels = np.arange(600) % 60
    predictions = labels.copy()
    predictions[:30], predictions[60] = labels[:30] + 1, 1
    view = view_of(np.eye(60)[predictions], np.eye(60), labels=labels)
    section = present(Subject(view, 0, 1), explain(view).summary).sections[0]
    assert [(each.stake, each.advice) for each in section.findings] == [(0, "")]
    assert "fewer than 0.1 here, but one of the 3,540 possible confusions can" in section.body


def test_among_equally_confused_pairs_a_repeated_error_comes_first():
    outcomes = PairOutcomes(np.array([0, 1, 3, 3]), np.array([1, 0, 2, 2]), labelled=True)
    assert outcomes.confused_pairs() == ([(2, 3), (0, 1)], [2, 2])
    assert PairOutcomes(np.arange(2), np.arange(2), labelled=True).confused_pairs() == ([], [])


def test_a_page_has_the_separating_neurons_and_a_lattice_with_the_confused_objects():
    weights = [[1, 1, -1, -1], [1, -1, 1, -1], [-1, -1, -1, 1], [1, 1, 1, -1]]
    view = view_of([weights[0], weights[1]], weights, labels=[0, 0], classes=list("abcd"))
    (page,) = explain(view).summary.confusion.confusions
    assert (page.only_first, page.only_second, page.both) == ([1], [2], [0])
    extents = {frozenset(node.extent.names) for node in page.lattice.nodes}
    assert {"b", "[mistakes on a]"} in extents
    assert max(extents, key=len) == {"a", "b", "d", "[mistakes on a]"}


def test_without_labels_close_calls_stand_in_for_mistakes():
    study = explain(view_of([[1, 0.9, 0], [3, 0, 0], [0, 0, 3]], np.eye(3))).summary.confusion
    ((mistake,),) = (each.mistakes for each in study.confusions)
    assert (study.labelled, mistake.own, mistake.rival, mistake.objects) == (False, 0, 1, [0])
    assert mistake.gap == pytest.approx(-0.1)


def test_any_pair_can_be_asked_for_even_one_without_mistakes_or_objects():
    view = view_of(np.eye(4)[:2], np.eye(4), labels=[0, 1], classes=["Cat", "dog, tame", "c", "d"])
    pages = explain(view, pairs=["cat vs dog, tame", ("c", "d")]).summary.confusion.confusions
    assert [[mistake.verdict for mistake in page.mistakes] for page in pages] == [
        ["not_confused"] * 2,
        [],
    ]


@pytest.mark.parametrize(
    ("pair", "cause"),
    [("cat vs dogg", "“dogg”; the nearest is “dog”"), ("cat vs Cat", "one class")],
)
def test_a_pair_that_no_model_has_is_bad_input(pair, cause):
    with pytest.raises(BadInput, match=cause):
        explain(view_of(np.eye(2), np.eye(2), classes=["cat", "dog"]), pairs=[pair])


def test_a_pair_in_another_form_is_told_the_right_one():
    with pytest.raises(BadInput, match='as "A vs B"'):
        parse_job({"kind": "analyze", "views": ["v.npz"], "explanation": {"pairs": ["cat,dog"]}})


def test_scores_that_are_no_probabilities_have_no_close_calls():
    view = view_of([[1, 0], [0, 1], [0.4, 0.6]], np.eye(2), labels=[0, 1, 0])
    for raw, narrow in ((False, 1), (True, 0)):
        [gap] = gaps_of(each := view.replace(raw_scores=raw), PairOutcomes.of(each), (0, 1))
        assert gap.mistake.narrow == narrow
