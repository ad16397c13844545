import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from conceptviews.training.class_codes import class_codes


def least_distance(codes):
    return round(pdist(codes, "hamming").min() * codes.shape[1])


@given(st.integers(1, 7), st.floats(0, 1), st.integers(0, 99), st.booleans())
def test_every_class_gets_its_own_code_even_if_all_are_needed(neurons, fullness, seed, alike):
    classes = max(2, round(fullness * 2**neurons))
    weights = np.random.default_rng(seed).normal(size=(classes, neurons)).astype(np.float32)
    codes = class_codes(np.zeros_like(weights) if alike else weights)
    assert set(np.unique(codes)) <= {-1, 1}
    assert least_distance(codes) >= 1


@pytest.mark.parametrize(("neurons", "distance"), [(16, 4), (32, 8)])
def test_codes_of_131_classes_lie_apart_and_keep_most_learned_signs(neurons, distance):
    weights = np.random.default_rng(0).normal(size=(131, neurons)).astype(np.float32)
    weights[1] = weights[0]
    codes = class_codes(weights)
    assert least_distance(codes) >= distance
    assert np.mean(codes == np.sign(weights)) > 0.85


def test_twins_part_on_their_least_certain_neuron():
    weights = np.array([[3, -2, 0.1, 4], [3, -2, 1.0, 4]], np.float32)
    assert class_codes(weights).tolist() == [[1, -1, -1, 1], [1, -1, 1, 1]]
