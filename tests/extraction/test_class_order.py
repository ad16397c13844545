import numpy as np
import pytest

from conceptviews import View
from conceptviews_shared.views.soundness import collapse_notices


def notices(predictions, labels, classes):
    view = View(np.ones((len(labels), 1)), logits=np.eye(classes)[predictions], labels=labels)
    return {notice.code: notice.message for notice in collapse_notices(view)}


def answers(classes, count=2000, right=0.8, seed=0):
    random = np.random.default_rng(seed)
    truth, wrong = random.integers(classes, size=(2, count))
    return truth, np.where(random.random(count) < right, truth, wrong)


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ([1, 0], "the reverse"),
        (np.arange(10)[::-1], "the reverse"),
        (np.roll(np.arange(1000), 1), "shifted by 1 "),
        (np.roll(np.arange(10), -1), "shifted by 1 "),
        (np.argsort(sorted(range(12), key=str)), "not the model's"),
        ([0, 1, 2, 4, 3, 5], "“3” is output 4, not 3, “4” is output 3"),
    ],
)
def test_another_order_of_the_classes_is_named_and_not_blamed_on_preprocessing(order, words):
    truth, predictions = answers(len(order))
    found = notices(predictions, np.array(order)[truth], len(order))
    assert list(found) == ["class_order"]
    assert words in found["class_order"]


@pytest.mark.parametrize("classes", [2, 3, 10, 100])
@pytest.mark.parametrize("right", [0, 0.2, 0.8])
def test_weak_and_random_models_are_not_said_to_be_out_of_order(classes, right):
    for seed in range(20):
        truth, predictions = answers(classes, 40 + 20 * seed, right, seed)
        assert "class_order" not in notices(predictions, truth, classes)


def test_one_answer_to_everything_is_no_reversed_order():
    assert "class_order" not in notices([0] * 100, [1] * 90 + [0] * 10, 2)


def test_a_table_with_one_answer_to_everything_is_not_said_to_be_of_other_rows():
    labels = np.where(np.arange(200) % 10, "well", "ill")
    (notice,) = collapse_notices(View(predictions=["well"] * 200, labels=labels))
    assert notice.message.endswith("Every row gets “well”.")
