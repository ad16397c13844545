import numpy as np
import pytest

from conceptviews_shared.views.soundness import Outcome
from tests.support.extraction import extract, write_onnx

RANDOM = np.random.default_rng(0)


def noisy(labels, classes, right):
    guesses = RANDOM.integers(classes, size=len(labels))
    return np.where(RANDOM.random(len(labels)) < right, labels, guesses)


@pytest.mark.parametrize("classes", [2, 10, 1000])
def test_guessing_and_one_answer_are_collapsed_and_a_weak_model_is_not(classes):
    labels = RANDOM.integers(classes, size=2000)
    assert "chance" in Outcome(noisy(labels, classes, 0), labels, classes).symptom()
    assert Outcome(labels * 0, labels, classes).symptom()
    assert "100% of the predictions fall on 1 class" in Outcome(labels * 0, None, classes).symptom()
    assert not Outcome(noisy(labels, classes, 0.3), labels, classes).symptom()
    assert not Outcome(noisy(labels, classes, 0.3), None, classes).symptom()


def test_data_with_few_classes_or_few_objects_is_no_collapse():
    one, ten = np.full(500, 7), RANDOM.integers(10, size=500)
    rare = (RANDOM.random(500) < 0.04).astype(int)
    for labels, classes in [(one, 1000), (ten, 1000), (rare, 2)]:
        assert not Outcome(labels, labels, classes).symptom()
    assert not Outcome(ten, None, 1000).symptom()
    assert not Outcome(one[:5], None, 1000).symptom()


@pytest.mark.parametrize("labelled", [True, False])
def test_arrays_of_raw_pixels_get_the_range_that_works(tmp_path, labelled):
    """The model says whether its one input is above 0.5."""
    nodes = [("Gemm", ["x", "w", "b"], "y", {})]
    model = write_onnx(tmp_path / "m.onnx", nodes, ["n", 1], {"w": [[-1, 1]], "b": [0.5, -0.5]})
    x = np.arange(1, 256, dtype=np.uint8)[:, None]
    np.savez(tmp_path / "data.npz", x=x, **({"y": x > 127} if labelled else {}))
    assert "Try --pixel-range 0..1:" in extract(model, tmp_path / "data.npz").notice("collapsed")
    assert not extract(model, tmp_path / "data.npz", pixel_range="0..1").notice("collapsed")
