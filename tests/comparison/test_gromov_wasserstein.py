import os
import subprocess
import sys
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from conceptviews.comparison import coupling, distances, frank_wolfe
from conceptviews.comparison.coupling import solve_coupling
from conceptviews.comparison.distances import space_of
from conceptviews.comparison.frank_wolfe import auction, best_partners, sketch_of

pytestmark = pytest.mark.xdist_group("comparison")
seeds = st.integers(0, 2**16)
normal = np.random.default_rng(0).normal


def loss(first, second, solver="auto"):
    return solve_coupling(space_of(np.array(first)), space_of(np.array(second)), solver)


def shuffled(points, seed=0):
    random = np.random.default_rng(seed)
    return random.permutation(random.permutation(points), axis=1)


@given(seeds, st.integers(2, 150), st.sampled_from([3, 1000]))
def test_the_auction_comes_within_its_increment_of_the_best_assignment(seed, n, values):
    random = np.random.default_rng(seed)
    prices = np.zeros(n, np.float32)
    for gains in np.float32(random.integers(values, size=(2, n, n)) / values):
        columns = auction(gains, prices, 1e-3)
        assert sorted(columns) == list(range(n))
        best = gains[linear_sum_assignment(gains, maximize=True)].sum()
        assert gains[range(n), columns].sum() >= best - n * 1e-3


def test_the_auction_ends_where_rounding_is_coarser_than_its_increment():
    gains = np.float32([[1e6, 1e6, 0]] * 3)
    assert sorted(auction(gains, np.zeros(3, np.float32), 1e-5)) == [0, 1, 2]


def test_distances_in_blocks_are_scipys(monkeypatch):
    monkeypatch.setattr(distances, "_ROWS_AT_ONCE", 21)
    points = np.float32(normal(1000, 1, (50, 4)))
    space, among = space_of(points), np.arange(3, 40, 2)
    true = cdist(points, points) / cdist(points, points).max()
    assert space.distances == pytest.approx(true, abs=1e-6)
    assert np.array_equal(space.distances, space.distances.T)
    assert space.row_means == pytest.approx(true.mean(axis=1))
    assert space.mean_square == pytest.approx(np.mean(true**2))
    assert np.array_equal(space.neighbours(among), true[np.ix_(among, among)].argsort()[:, 1:11])


@pytest.mark.parametrize("neurons", [3, 40])
def test_swapping_within_parts_ends_nearly_as_low_as_among_all_points(monkeypatch, neurons):
    random = np.random.default_rng(neurons)
    first = np.maximum(random.normal(size=(900, neurons)), 0)
    second = shuffled(np.tanh(first @ random.normal(size=(neurons, 10))))
    monkeypatch.setattr(frank_wolfe, "_PART", 900)
    among_all = loss(first, second)
    monkeypatch.setattr(frank_wolfe, "_PART", 400)
    in_parts = loss(first, second)
    assert in_parts.converged
    assert in_parts != among_all
    assert in_parts.mean_scaled <= 1.02 * among_all.mean_scaled


@pytest.mark.parametrize("solver", ["auto", "pot"])
def test_a_line_against_a_triangle_as_worked_out_on_paper(solver):
    found = loss([[0], [1], [2]], np.eye(3), solver)
    # Four of the nine distances differ by 1/2. The mean distances are 4/9 and 6/9.
    assert found.max_scaled == pytest.approx(1 / 9)
    assert found.mean_scaled == pytest.approx(
        (4 * (9 / 8 - 3 / 2) ** 2 + 2 * (9 / 4 - 3 / 2) ** 2) / 9
    )


def test_unequal_sizes_as_worked_out_on_paper():
    assert loss([[0]], [[0], [5]]).max_scaled == pytest.approx(0.5)
    assert loss([[0], [1]], [[0], [0], [3], [3]]).max_scaled == 0


@given(seeds, st.integers(1, 6))
def test_a_few_points_get_the_loss_of_a_permutation_and_nearly_the_best(seed, n):
    first, second = np.random.default_rng(seed).normal(size=(2, n, 3))
    d, e = space_of(first).distances, space_of(second).distances
    losses = np.array([np.mean((d - e[np.ix_(p, p)]) ** 2) for p in permutations(range(n))])
    found = loss(first, second).max_scaled
    assert np.abs(losses - found).min() < 1e-7
    assert found <= 1.05 * losses.min() + 1e-7


def test_the_loss_is_exact_for_the_coupling_and_not_the_sketchs():
    first, second = space_of(normal(size=(90, 200))), space_of(normal(size=(90, 70)))
    partners = best_partners(sketch_of(first), sketch_of(second), [np.arange(90)]).partners
    plan = np.eye(90)[partners] / 90
    exact = np.vdot(first.distances @ plan, plan @ second.distances)
    assert first.mean_product(second, partners) == pytest.approx(exact, rel=1e-12)


@pytest.mark.parametrize(("n", "neurons"), [(40, 2), (131, 16), (200, 300), (450, 8)])
def test_our_loss_is_no_higher_than_pots(n, neurons):
    random = np.random.default_rng(n)
    first = np.maximum(random.normal(size=(n, neurons)), 0)
    second = shuffled(np.tanh(first @ random.normal(size=(neurons, 10))))
    ours, pots = loss(first, second), loss(first, second, "pot")
    assert ours.converged
    assert ours.max_scaled <= pots.max_scaled
    assert ours.mean_scaled <= pots.mean_scaled


@pytest.mark.parametrize("n", [1, 2, 3, 41])
def test_unequal_sizes_get_the_exact_loss_of_a_coupling_with_even_weights(n, monkeypatch):
    pot, couplings = coupling._pot(), []
    emd = pot.emd
    monkeypatch.setattr(pot, "emd", lambda *given: couplings.append(emd(*given)) or couplings[-1])
    first, second = normal(size=(n, 4)), normal(size=(103, 3))
    found = loss(first, second)
    assert found == loss(second, first)
    d, e = (space_of(points).distances.astype(float) for points in (first, second))
    gaps = np.square(d[:, :, None, None] - e)
    each = couplings or [np.full((1, 103), 1 / 103)]
    assert np.allclose([one.sum(axis=1) for one in each], 1 / n)
    by_definition = min(np.einsum("ijkl,ik,jl", gaps, one, one, optimize=True) for one in each)
    assert found.max_scaled == pytest.approx(by_definition)


@pytest.mark.parametrize(
    ("n", "m"), [(2, 10), (3, 4), (7, 12), (20, 25), (10, 300), (30, 47), (131, 200), (90, 400)]
)
def test_on_points_of_unequal_number_our_loss_is_no_higher_than_pots(n, m):
    random = np.random.default_rng(n)
    first, second = random.normal(size=(n, 8)), random.normal(size=(m, 5))
    assert 0 < loss(first, second).max_scaled <= loss(first, second, "pot").max_scaled + 1e-7


@pytest.mark.parametrize(
    "points",
    [
        pytest.param(np.float32(normal(50, 1, (500, 300))), id="wide"),
        pytest.param(np.uint8(normal(size=(500, 4)) > 0) * 200, id="repeated integers"),
        pytest.param(np.array(list(product([0, 1], repeat=6))), id="cube"),
        pytest.param(np.array(list(product(range(9), repeat=2))), id="grid"),
        pytest.param(np.eye(20), id="equidistant"),
        pytest.param(np.ones((9, 3)), id="constant"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_shuffled_copy_gives_exactly_0(points, seed):
    found = loss(points, shuffled(points, seed))
    assert (found.max_scaled, found.mean_scaled, found.converged) == (0, 0, True)


def test_a_noisy_shuffled_copy_is_found_again():
    points, noise = np.random.default_rng(0).normal(size=(2, 500, 40))
    d, e = space_of(points).distances, space_of(points + 0.05 * noise).distances
    assert loss(points, shuffled(points + 0.05 * noise)).max_scaled <= np.mean((d - e) ** 2) + 1e-9


def test_one_outlier_decides_the_papers_loss_but_not_the_mean_scaled_one():
    points = np.random.default_rng(0).normal(size=(300, 20))
    odd = np.vstack([points[1:], 4 * points[:1]])
    line = np.linspace(0, 1, 300)[:, None]
    assert loss(points, odd).max_scaled > loss(points, points[:, :4]).max_scaled
    assert loss(points, odd).mean_scaled < loss(points, points[:, :4]).mean_scaled
    assert loss(points, odd).mean_scaled < loss(points, line).mean_scaled / 10


def test_the_loss_does_not_depend_on_the_number_of_threads():
    first, second = np.random.default_rng(0).normal(size=(2, 1100, 60))
    with threadpool_limits(1):
        alone = loss(first, second)
    with threadpool_limits(2):
        assert loss(first, second) == alone


def test_pot_does_not_bring_tensorflow():
    code = (
        "import sys, numpy as np; from conceptviews.comparison import coupling as g;"
        "g.solve_coupling(g.Space(1 - np.eye(11)), g.Space(1 - np.eye(12)));"
        "print('ot' in sys.modules, 'tensorflow' in sys.modules)"
    )
    plain = {name: value for name, value in os.environ.items() if not name.startswith("POT_")}
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=plain)
    assert ran.stdout == "True False\n"


@pytest.mark.parametrize("sides", [(2,) * 5, (2,) * 8, (3, 3, 3), (6, 7)])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_symmetric_view_against_its_shuffled_copy_gives_zero(sides, copies):
    grid = np.array(list(product(*map(range, sides))) * copies)
    assert loss(grid, shuffled(grid)).max_scaled == 0


def test_pot_finds_no_loss_between_a_square_and_itself():
    corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]], np.float32)
    assert loss(corners, corners, "pot").max_scaled == pytest.approx(0, abs=1e-7)


def test_a_price_war_is_settled_by_larger_bids_to_the_same_precision(monkeypatch):
    gains = np.outer(*np.random.default_rng(3).normal(size=(2, 200))).astype(np.float32)
    bid, increments = frank_wolfe._bid, []
    monkeypatch.setattr(frank_wolfe, "_bid", lambda *args: increments.append(args[2]) or bid(*args))
    columns = auction(gains, np.zeros(200, np.float32), 1e-4)
    assert max(increments) > increments[-1] == 1e-4
    assert sorted(columns) == list(range(200))
    best = gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert gains[range(200), columns].sum() >= best - 200 * 1e-4
