import io
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.jobs import parse_job
from tests.support.explanation import explain, noisy_view, view_of


def test_the_shares_of_the_neurons_add_up_to_the_logit_gap():
    view = noisy_view(classes=12, neurons=5, objects=600, bias=np.linspace(-1, 1, 12))
    explained = explain(view)
    logits, table = (
        view.logits(slice(None)),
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
        parts = mistake.parting_share + mistake.shared_share + mistake.bias_share
        assert [mistake.gap, parts, rows.share.sum()] == pytest.approx([gaps.mean()] * 3, abs=1e-5)


@pytest.mark.parametrize(
    ("rival", "confused", "verdict", "lacking"),
    [
        ([2, 0.5, 0.5], [1, 0, 0], "same_symbols", []),
        ([1, -1, 1], [1, -1, 1], "lacks_parting_neurons", [1]),
        ([2, -1, 1], [1, 0.2, 1], "lacks_parting_neurons", [1]),
        ([2, -1, 1], [3, 1, 1], "outweighed", []),
    ],
)
def test_the_verdict_says_why_an_object_is_confused(rival, confused, verdict, lacking):
    view = view_of([[0.1, 1, 1], confused], [[1, 1, 1], rival], labels=[0, 0])
    ((mistake,),) = (each.mistakes for each in explain(view).summary.confusion.confusions)
    assert (mistake.objects, mistake.verdict, mistake.lacking) == ([1], verdict, lacking)


def test_a_page_has_the_parting_neurons_and_a_lattice_with_the_confused_objects():
    weights = [[1, 1, -1, -1], [1, -1, 1, -1], [-1, -1, -1, 1], [1, 1, 1, -1]]
    view = view_of([weights[0], weights[1]], weights, labels=[0, 0], classes="abcd")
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
