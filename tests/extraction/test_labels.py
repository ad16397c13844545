import numpy as np
import pytest

from conceptviews_shared.views.labels import LabelledObjects, OutputNames, match_labels
from conceptviews_shared.views.view import View


def match(predicted_for, outputs, names=None, ids=None):
    """Ten objects of each class, for which the model predicts the given output."""
    values = np.repeat(list(predicted_for), 10)
    scores = np.eye(outputs, dtype=np.float32)
    view = View(scores[np.repeat(list(predicted_for.values()), 10)], scores)
    known = OutputNames(names=names, ids=ids) if names else None
    matched = match_labels(LabelledObjects.of(values), known, view)
    return matched, None if matched.labels is None else matched.labels[::10].tolist()


@pytest.mark.parametrize(
    ("predicted_for", "outputs", "method"),
    [
        ({"1": 0, "2": 1, "10": 2}, 3, "numeric order"),
        ({"1": 0, "2": 2, "10": 1}, 3, "sorted order"),
        ({"c1": 0, "c2": 1, "c10": 2}, 3, "numeric order"),
        ({"Zebra": 0, "ant": 1}, 2, "sorted order"),
        ({"3": 3, "7": 7}, 10, "index"),
        ({"3": 2, "7": 6}, 10, "index"),
        ({0: 0, 2: 2, 11: 11}, 12, "index"),
        ({1: 0, 2: 1, 3: 2}, 3, "numeric order"),
        ({-1: 0, 1: 1}, 2, "numeric order"),
        ({-1: 0, 0: 1, 1: 2}, 3, "numeric order"),
    ],
)
def test_without_names_classes_take_the_order_that_fits(predicted_for, outputs, method):
    matched, labels = match(predicted_for, outputs)
    assert (labels, matched.method) == (list(predicted_for.values()), method)


def test_the_folders_name_the_outputs_of_a_model_that_has_no_names():
    assert match({"1": 0, "2": 1, "10": 2}, 3)[0].classes == ("1", "2", "10")
    assert match({"1": 0, "2": 2, "10": 1}, 3)[0].classes == ("1", "10", "2")


def test_a_wrong_model_is_not_flattered_by_another_order():
    assert match({"cat": 1, "dog": 0}, 2)[1] == [0, 1]
    assert match({1: 0, 2: 1}, 3)[1] == [1, 2]


@pytest.mark.parametrize(
    ("predicted_for", "outputs", "names"),
    [
        ({"1": 0, "2": 0, "10": 0}, 3, None),
        ({"cat": 3, "dog": 5}, 10, None),
        ({"a": 0, "b": 1, "c": 1}, 2, None),
        ({"Hund": 1, "Katze": 0}, 2, ["cat", "dog"]),
    ],
)
def test_no_accuracy_is_given_where_it_could_be_wrong(predicted_for, outputs, names):
    matched, labels = match(predicted_for, outputs, names)
    assert labels is None
    assert "--classes" in matched.notices[0].message


def test_some_of_the_models_classes_match_by_name_in_any_spelling():
    names = ["tench", "great_white_shark", "hen"]
    matched, labels = match({"Hen": 0, "Great White Shark": 0, "yeti": 0}, 3, names)
    assert (labels, matched.method) == ([2, 1, -1], "name")
    assert "yeti" in matched.notices[0].message


def test_two_classes_with_one_name_are_told_apart_by_id_or_left_unlabelled():
    names, ids = ["crane", "hen", "crane"], ["n1", "n2", "n3"]
    assert match({"n3": 0, "n1": 0}, 3, names, ids)[1] == [2, 0]
    matched, labels = match({"crane": 0, "hen": 1}, 3, names, ids)
    assert labels == [-1, 1]
    assert "several classes of that name: crane" in matched.notices[0].message


def test_minus_one_is_no_label():
    assert match({-1: 0, 0: 0, 4: 4}, 5)[1] == [-1, 0, 4]
