from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression

from conceptviews_shared.fca.layout import flaws, spread

seeds = st.integers(0, 2**16)


@given(seeds, st.integers(1, 12))
def test_boxes_are_spread_as_isotonic_regression_would(seed, count):
    wanted, widths = np.random.default_rng(seed).uniform(1, 50, (2, count))
    offsets = np.cumsum(widths) - widths / 2
    assert spread(wanted, widths) == pytest.approx(
        isotonic_regression(wanted - offsets).x + offsets
    )


@given(seeds)
def test_crossings_and_grazed_nodes_are_those_that_involve_a_moved_node(seed):
    random = np.random.default_rng(seed)
    x, y, moved = random.uniform(0, 99, 9), np.arange(9) // 2 * 30.0, random.random(9) < 0.5
    edges = [(a, b) for a, b in combinations(range(9), 2) if y[a] < y[b] and random.random() < 0.5]
    points = x + 1j * y

    def side(edge, node):
        line = points[edge[1]] - points[edge[0]]
        return ((points[node] - points[edge[0]]) * line.conjugate()).imag / abs(line)

    crossings = sum(
        side(e, f[0]) * side(e, f[1]) < 0 and side(f, e[0]) * side(f, e[1]) < 0
        for e, f in combinations(edges, 2)
        if len({*e, *f}) == 4 and moved[[*e, *f]].any()
    )
    grazed = sum(
        abs(side(e, node)) < 11 and y[e[0]] < y[node] < y[e[1]] and moved[[*e, node]].any()
        for e in edges
        for node in range(9)
    )
    assert flaws(x, y, np.array(edges).reshape(-1, 2), moved, 11)[:2] == (crossings, grazed)
