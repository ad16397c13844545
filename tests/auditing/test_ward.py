import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import is_valid_linkage, linkage
from scipy.spatial.distance import cdist

from conceptviews.auditing.slices.ward import ward_linkage


def tree_of(points):
    return ward_linkage(np.float32(cdist(points, points, "sqeuclidean")))


@given(st.integers(0, 2**16), st.integers(2, 120), st.integers(2, 30))
def test_the_tree_is_scipys(seed, count, axes):
    points = np.random.default_rng(seed).normal(size=(count, axes))
    assert tree_of(points) == pytest.approx(linkage(points, "ward"), rel=1e-4)


@given(st.integers(0, 2**16), st.integers(2, 120), st.integers(1, 4))
def test_tied_points_give_a_tree_whose_merges_add_up_to_their_spread(seed, count, axes):
    points = np.random.default_rng(seed).integers(3, size=(count, axes)) / 7
    tree = tree_of(points)
    assert is_valid_linkage(tree)
    assert np.sum(tree[:, 2] ** 2) / 2 == pytest.approx(count * points.var(axis=0).sum(), abs=1e-4)
