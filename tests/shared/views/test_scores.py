import numpy as np
import pandas as pd
import pytest

from conceptviews import BadInput, View, compare, scale
from conceptviews_shared.views.view import open_view

pytestmark = pytest.mark.filterwarnings("error")

CHANCES = np.round(np.linspace(0, 1, 101), 2)
LABELS = np.arange(101) % 2
VIEWS = {
    "probabilities": {"probabilities": CHANCES, "threshold": 0.3, "labels": LABELS},
    "deciles": {"probabilities": np.arange(101) % 10, "threshold": 5, "labels": LABELS},
    "names": {"predictions": np.array(["b", "a"])[LABELS], "labels": ["a"] * 100 + ["c"]},
    "numbers": {"predictions": 1 + LABELS, "labels": [1] * 100 + [-1]},
    "head": {"activations": CHANCES[:, None], "weights": [[4]], "bias": [-2], "threshold": 0.7},
}


@pytest.mark.parametrize("threshold", [0.01, 0.07, 0.3, 0.5, 0.99])
def test_a_score_of_at_least_the_threshold_predicts_the_second_class(threshold):
    both = np.c_[1 - CHANCES, CHANCES]
    for view in (
        View(probabilities=CHANCES, threshold=threshold),
        View(probabilities=both, threshold=threshold),
        View(probabilities=both).with_threshold(threshold),
    ):
        np.testing.assert_array_equal(view.predictions, threshold <= CHANCES)
        np.testing.assert_array_equal(view.decide(view.logits), view.predictions)
        np.testing.assert_allclose(view.probabilities, both, atol=1e-6)


def test_a_threshold_on_a_head_is_one_on_its_probability():
    view = View(**VIEWS["head"])
    np.testing.assert_array_equal(view.predictions, 1 / (1 + np.exp(2 - 4 * CHANCES)) >= 0.7)


@pytest.mark.parametrize("scores", [CHANCES, np.c_[CHANCES / 2, CHANCES / 2, 1 - CHANCES]])
def test_probabilities_given_as_logits_are_recognised(scores):
    np.testing.assert_array_equal(View(logits=scores).logits, View(probabilities=scores).logits)


def test_a_score_on_another_scale_needs_a_threshold_and_gives_no_probabilities():
    view = View(**VIEWS["deciles"])
    np.testing.assert_array_equal(view.predictions, np.arange(101) % 10 >= 5)
    assert view.has_scores
    assert not view.has_probabilities
    with pytest.raises(BadInput, match=r"from 0 to 9.*threshold"):
        View(probabilities=np.arange(10))


def test_predictions_alone_make_a_view_of_all_the_classes_that_occur():
    names, numbers = View(**VIEWS["names"]), View(**VIEWS["numbers"])
    assert (names.classes, names.accuracy, names.neurons) == (("a", "b", "c"), 50 / 101, 0)
    assert (numbers.classes, numbers.accuracy, numbers.has_scores) == (("1", "2"), 0.5, False)


@pytest.mark.parametrize("kind", VIEWS)
def test_all_parts_outlast_a_file_a_selection_and_a_new_order_of_classes(kind, tmp_path):
    table = {"patient": ["p", "", "q", ""] * 25 + ["p"], "note": ["x" * 50_000] + [""] * 100}
    view = View(**VIEWS[kind], metadata=table, groups="patient")
    assert len(set(view.groups)) == 52
    view.save(path := tmp_path / "view.npz")
    assert path.stat().st_size < 100_000
    order = np.arange(len(view.classes))[::-1]
    turned = view.reorder_classes(order)
    np.testing.assert_array_equal(order[turned.predictions], view.predictions)
    for copy in (View.load(path), open_view(path), view.take(np.arange(101))):
        for part in ("predictions", "labels", "classes", "threshold", "raw_scores", "group_name"):
            np.testing.assert_equal(getattr(copy, part), getattr(view, part))
        np.testing.assert_equal(pd.factorize(copy.groups)[0], pd.factorize(view.groups)[0])
        pd.testing.assert_frame_equal(copy.metadata, view.metadata)


@pytest.mark.parametrize("function", [scale, lambda view: compare(view, view)])
def test_a_plain_function_warns_as_analyze_does(function):
    labels = np.arange(90) % 3
    view = View(np.eye(3)[2 - labels] + np.arange(90)[:, None] / 900, np.eye(3), labels=labels)
    with pytest.warns(UserWarning, match=".") as warned:
        function(view)
    assert "order of the classes seems to be the reverse" in str(warned[0].message)
