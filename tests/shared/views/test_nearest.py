import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from conceptviews_shared.views import mapped
from conceptviews_shared.views.hamming import nearest_hamming
from conceptviews_shared.views.nearest import nearest_cosine, nearest_euclidean

seeds = st.integers(0, 2**16)


def assert_matches(nearest, distances):
    best = distances <= distances.min(axis=1, keepdims=True) + 1e-11
    assert nearest.classes.tolist() == best.argmax(axis=1).tolist()
    assert nearest.tied.tolist() == (best.sum(axis=1) > 1).tolist()


@given(seeds, st.integers(1, 1200), st.integers(1, 40), st.sampled_from([0.002, 0.5, 1]))
def test_popcount_finds_the_class_and_the_ties_of_brute_force(seed, neurons, count, density):
    random = np.random.default_rng(seed)
    objects = (random.random((30, neurons)) < density).view(np.uint8)
    classes = (random.random((count, neurons)) < 0.5 * density).view(np.uint8)
    assert_matches(nearest_hamming(objects, classes), cdist(objects, classes, "cityblock"))


@pytest.mark.parametrize("neurons", [1, 7, 8, 63, 64, 511, 512, 4095, 4096])
def test_full_and_empty_rows_do_not_overflow_a_count(neurons):
    rows = np.uint8([np.arange(neurons) < ones for ones in (0, 1, neurons - 1, neurons)])
    assert_matches(nearest_hamming(rows, rows), cdist(rows, rows, "cityblock"))


def test_objects_whose_squares_underflow_keep_their_ties():
    random = np.random.default_rng(0)
    objects, classes = (random.integers(-2, 3, (rows, 5)) for rows in (400, 12))
    cosines = np.nan_to_num(cdist(objects, classes, "cosine"), nan=1)
    assert_matches(nearest_cosine(np.float32(objects * 2.0**-80), classes), cosines)


@given(seeds, st.integers(1, 20), st.integers(1, 12))
def test_matrix_products_find_the_class_and_the_ties_of_brute_force(seed, neurons, count):
    random = np.random.default_rng(seed)
    objects, classes = (random.integers(-2, 3, (rows, neurons)) for rows in (40, count))
    assert_matches(nearest_euclidean(objects, classes), cdist(objects, classes))
    cosines = np.nan_to_num(cdist(objects, classes, "cosine"), nan=1)
    assert_matches(nearest_cosine(objects, classes), cosines)


@pytest.mark.parametrize(("unit", "offset"), [(1, 3000), (1e25, 0), (1e-30, 0)])
def test_values_that_single_precision_cannot_rank_still_get_the_right_class(unit, offset):
    random = np.random.default_rng(0)
    objects, classes = (np.float32(random.normal(offset, unit, (n, 30))) for n in (200, 9))
    nearest = nearest_euclidean(objects, classes)
    assert nearest.classes.tolist() == cdist(objects, classes).argmin(axis=1).tolist()


@pytest.mark.parametrize("nearest", [nearest_euclidean, nearest_hamming])
def test_streaming_in_blocks_changes_nothing(nearest, monkeypatch):
    monkeypatch.setattr(mapped, "BLOCK_CELLS", 100)
    random = np.random.default_rng(0)
    objects, classes = (random.integers(0, 2, (n, 14), np.uint8) for n in (1101, 9))
    assert_matches(nearest(np.asfortranarray(objects), classes), cdist(objects, classes))
