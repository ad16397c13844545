from itertools import combinations

import numpy as np
import pandas as pd
import pysubgroup as ps
import pytest
from hypothesis import given
from hypothesis import strategies as st

import conceptviews
from conceptviews.explanation.pysubgroup_search import beam_search_subgroups
from conceptviews.explanation.subgroups import Literals, SubgroupSearch
from conceptviews_shared.fca.bitsets import pack, unpack


def problem(seed, rows, columns, size_weight=1.0, depth=3, width=50):
    """Literals with and without complements, rows of which some are searched, and a target."""
    rng = np.random.default_rng(seed)
    truth = rng.random((columns, rows)) < rng.random((columns, 1))
    truth = np.vstack([truth, ~truth[1:], truth[:1]])
    searched = (rng.random(rows) < 0.9) | (np.arange(rows) == 0)
    target = searched & (rng.random(rows) < 0.3)
    packed_rows, packed_target = pack(np.array([searched, target]))
    search = SubgroupSearch(Literals.of(truth), packed_rows, size_weight, depth, width)
    return search, packed_target, truth[:, searched], target[searched]


def quality(cover, target, size_weight):
    return cover.mean() ** size_weight * (target[cover].mean() - target.mean())


def plain_beam_search(truth, target, depth, width):
    """The kernel's twin, for a size weight of 1: the covers that each level keeps."""
    truth = sorted(
        truth,
        key=lambda literal: min(
            at
            for at, other in enumerate(truth)
            if (other == literal).all() or (other != literal).all()
        ),
    )
    beam = [np.ones(len(target), bool)]
    seen, found = {beam[0].tobytes()}, []
    for _ in range(depth):
        refined = {
            (parent & literal).tobytes(): parent & literal for parent in beam for literal in truth
        }
        fresh = [cover for key, cover in refined.items() if key not in seen and cover.any()]
        fresh.sort(key=lambda c: target.sum() * c.sum() - len(target) * (c & target).sum())
        beam = fresh[:width]
        seen |= {cover.tobytes() for cover in beam}
        found += beam
    return found


@given(
    st.integers(0, 999),
    st.integers(60, 200),
    st.integers(1, 8),
    st.integers(1, 4),
    st.integers(1, 9),
)
def test_the_kernel_keeps_what_a_plain_beam_search_keeps(seed, rows, columns, depth, width):
    search, packed, truth, target = problem(seed, rows, columns, depth=depth, width=width)
    found = search.subgroups(packed)
    expected = [quality(c, target, 1) for c in plain_beam_search(truth, target, depth, width)]
    assert sorted(found.qualities) == pytest.approx(sorted(expected))
    covers = unpack(found.covers, rows)[:, unpack(search.rows, rows)]
    for literals, cover in zip(found.conjunctions(), covers, strict=True):
        assert (truth[literals].all(axis=0) == cover).all()


@pytest.mark.parametrize("size_weight", [0.2, 1.0])
def test_a_wide_beam_finds_the_best_of_all_conjunctions(size_weight):
    search, packed, truth, target = problem(1, 150, 6, size_weight, width=200)
    covers = (np.all(each, axis=0) for k in (1, 2, 3) for each in combinations(truth, k))
    best = max(quality(cover, target, size_weight) for cover in covers if cover.any())
    assert search.subgroups(packed).qualities.max() == pytest.approx(best)


@given(st.integers(0, 999), st.integers(2, 200), st.sampled_from([0.2, 1.0]), st.integers(1, 5))
def test_a_bar_saves_work_without_changing_whether_it_is_reached(seed, rows, size_weight, depth):
    search, packed, _, _ = problem(seed, rows, 12, size_weight, depth, width=4)
    best = search.subgroups(packed).qualities.max(initial=0)
    for bar in (0.0, best / 2, best):
        assert search.best_qualities([packed], bar)[0] == best
    assert search.best_qualities([packed], best + 1e-9)[0] <= best


def test_shuffled_targets_are_spread_evenly_over_the_searched_rows():
    search, *_ = problem(0, 70, 2)
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(70), (4000, 1)), axis=1)
    targets, searched = unpack(search.first_rows(20, ranks), 70), unpack(search.rows, 70)
    assert set(targets.sum(axis=1)) == {20}
    assert targets.mean(axis=0) == pytest.approx(searched * 20 / searched.sum(), abs=0.03)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("size_weight", [0.2, 1.0])
def test_the_best_rule_is_as_good_as_that_of_pysubgroup(seed, size_weight):
    search, packed, _, _ = problem(seed, 131, 16, size_weight, width=10)
    theirs = beam_search_subgroups(search, packed).qualities.max()
    assert search.subgroups(packed).qualities.max() >= theirs > 0


def task_on_a_frame(**options):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(0, 90, 400), "port": rng.choice(list("abc"), 400)})
    frame["saved"] = ((frame.age < 35) & (frame.port == "b")) ^ (rng.random(400) < 0.1)
    selectors = ps.create_selectors(frame, ignore=["saved"])
    options = {"qf": ps.WRAccQF(), "result_set_size": 5, "depth": 2, **options}
    return ps.SubgroupDiscoveryTask(frame, ps.BinaryTarget("saved", True), selectors, **options)


def test_the_search_runs_a_task_of_pysubgroup():
    ours = conceptviews.BitsetSearch().execute(task_on_a_frame()).to_dataframe()
    pd.testing.assert_frame_equal(
        ours, ps.SimpleSearch(False).execute(task_on_a_frame()).to_dataframe()
    )


@pytest.mark.parametrize(
    "options", [{"qf": ps.ChiSquaredQF()}, {"constraints": [ps.MinSupportConstraint(5)]}]
)
def test_a_task_that_the_search_cannot_honour_is_refused(options):
    with pytest.raises(ValueError, match="StandardQF and without constraints"):
        conceptviews.BitsetSearch().execute(task_on_a_frame(**options))
