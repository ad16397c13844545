import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conceptviews_shared.fca import concepts as module
from conceptviews_shared.fca import crosses, effort
from conceptviews_shared.fca.concepts import Count, count_concepts, find_concepts, stream_concepts
from conceptviews_shared.fca.covers import count_covers, covering_pairs, fewest_covers
from conceptviews_shared.fca.effort import Effort, TooLarge
from tests.support import plain_fca as plain
from tests.support.plain_fca import as_sparse, context_of, contexts, dichotomic, members


def assert_is_the_lattice(context, min_support, *, with_covers=True):
    expected = plain.extents(context, min_support)
    found = find_concepts(context, min_support, Effort(threads=2))
    extents = list(map(members, found.extents()))
    assert (set(extents), len(extents)) == (expected, len(expected))
    assert list(map(members, found.intents())) == [plain.intent(context, e) for e in extents]
    assert found.supports.tolist() == list(map(len, extents))
    assert count_concepts(context, min_support) == Count(len(expected), True)
    if with_covers:
        pairs = covering_pairs(found)
        assert {(extents[a], extents[b]) for a, b in pairs} == plain.covers(expected)
        assert (pairs[:, 0] < pairs[:, 1]).all()
        edges = count_covers(stream_concepts(context, min_support), len(found))
        assert edges == len(pairs) == len(plain.covers(expected))


@settings(max_examples=250)
@given(contexts(), st.sampled_from([0, 0, 1, 2, 3, 20]))
def test_concepts_and_covers_are_those_of_the_definition(context, min_support):
    assert_is_the_lattice(context, min_support)


@settings(max_examples=120)
@given(contexts(), st.sampled_from([0, 0, 1, 2, 3]))
def test_a_sparse_context_searched_by_lists_has_the_same_lattice(context, min_support):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "lists_are_quicker", lambda table: True)
        assert_is_the_lattice(as_sparse(context), min_support)


@pytest.mark.parametrize("min_support", [1, 3])
def test_a_long_sparse_table_has_the_same_concepts_by_lists_and_by_words(monkeypatch, min_support):
    monkeypatch.setattr(module, "SHORTEST_TURN", 2**12)
    incidence = np.random.default_rng(0).random((1500, 5000)) < 0.9 / np.arange(1, 5001) ** 0.9
    context = as_sparse(context_of(np.vstack([incidence, incidence[:50]]).repeat(2, axis=0)))
    by_lists = find_concepts(context, min_support, Effort(threads=3))
    assert module.lists_are_quicker(by_lists.table)
    assert np.array_equal(by_lists.keys, find_concepts(context, min_support).keys)
    monkeypatch.setattr(module, "lists_are_quicker", lambda table: False)
    by_words = find_concepts(context, min_support)
    assert sorted(map(bytes, by_lists.keys)) == sorted(map(bytes, by_words.keys))


def test_a_table_too_large_for_bits_is_searched_and_refuses_only_what_needs_them(monkeypatch):
    monkeypatch.setattr(crosses, "MAX_TABLE_BYTES", 4)
    dense = context_of(np.random.default_rng(0).random((30, 12)) < 0.3)
    found = find_concepts(as_sparse(dense))
    assert list(map(members, found.intents())) == [
        plain.intent(dense, members(extent)) for extent in found.extents()
    ]
    assert set(map(members, found.extents())) == plain.extents(dense)
    with pytest.raises(TooLarge, match="all 30 × 12 cells"):
        covering_pairs(found)


@given(contexts(), st.sampled_from([0, 2]))
def test_no_lattice_has_fewer_covers_than_the_bound(context, min_support):
    extents = plain.extents(context, min_support)
    width = context.shape[1] if min_support else min(context.shape)
    assert fewest_covers(len(extents), width) <= len(plain.covers(extents))


def test_the_bound_on_covers_is_exact_for_a_boolean_lattice():
    assert fewest_covers(2**26, 26) == 26 * 2**25


@pytest.mark.parametrize("attributes", plain.WORD_EDGES)
@pytest.mark.parametrize("min_support", [0, 2])
def test_every_bit_of_a_word_counts(attributes, min_support):
    incidence = np.random.default_rng(attributes).random((140, attributes)) < 0.05
    assert_is_the_lattice(context_of(incidence), min_support)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (1, 1), (64, 64), (65, 65)])
@pytest.mark.parametrize("cell", [False, True])
def test_empty_and_full_tables_have_their_one_or_two_concepts(shape, cell):
    assert_is_the_lattice(context_of(np.full(shape, cell)), 0)


@pytest.mark.parametrize("length", [64, 65, 300])
def test_a_chain_may_be_longer_than_a_word(length):
    assert count_concepts(context_of(np.tri(length, dtype=bool))) == Count(length, True)


@pytest.mark.parametrize(("shape", "density"), [((200, 12), 0.6), ((90, 70), 0.15)])
@pytest.mark.parametrize("min_support", [0, 4])
def test_a_search_cut_into_many_turns_loses_nothing(monkeypatch, shape, density, min_support):
    monkeypatch.setattr(module, "SHORTEST_TURN", 1)
    monkeypatch.setattr(module, "TURN_WORDS", 1)
    context = context_of(np.random.default_rng(1).random(shape) < density)
    assert len(list(stream_concepts(context, min_support))) > 3
    assert_is_the_lattice(context, min_support, with_covers=False)


def test_the_benchmark_tables_have_the_counts_that_other_programs_find():
    assert len(covering_pairs(found := find_concepts(dichotomic(16)))) == 799_258
    assert len(found) == 140_507
    assert count_concepts(dichotomic(32), effort=Effort(threads=2)) == Count(3_944_567, True)


@pytest.mark.parametrize("neurons", [32, 200])
def test_a_budget_stops_at_the_same_count_on_any_number_of_threads(neurons):
    efforts = (Effort(1_000_000, threads) for threads in (1, 2, 5))
    (count,) = {count_concepts(dichotomic(neurons), 0, each) for each in efforts}
    assert not count.complete
    assert 100_000 < count.concepts < 1_200_000


def test_concepts_come_in_the_same_order_on_any_number_of_threads():
    one, many = (find_concepts(dichotomic(20), 0, Effort(threads=n)) for n in (1, 4))
    assert np.array_equal(one.keys, many.keys)


def test_twenty_million_units_finish_ten_million_concepts_of_64_attributes():
    count = count_concepts(dichotomic(32, objects=190), 0, Effort(20_000_000, 2))
    assert count.complete
    assert count.concepts > 10_000_000


def test_counting_holds_no_concepts():
    count_concepts(dichotomic(4))
    tracemalloc.start()
    count_concepts(dichotomic(32))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def test_counting_covers_holds_neither_concepts_nor_covers():
    count_covers(stream_concepts(dichotomic(4)), 0)
    tracemalloc.start()
    covers = count_covers(stream_concepts(dichotomic(32)), 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert covers == 25_829_878
    assert peak < 3_944_567 * 8  # Less than the concepts alone would take.


@pytest.mark.parametrize("min_support", [0, 30])
def test_small_and_large_extents_over_several_words_have_their_covers(min_support):
    incidence = np.random.default_rng(2).random((300, 7)) < np.linspace(0.05, 0.9, 7)
    assert_is_the_lattice(context_of(incidence), min_support)


def test_storing_stops_at_the_budget_and_at_the_limit_on_memory(monkeypatch):
    with pytest.raises(TooLarge, match="budget was spent"):
        find_concepts(dichotomic(32), 0, Effort(1000))
    monkeypatch.setattr(effort, "MAX_STORED_BYTES", 2**20)
    with pytest.raises(TooLarge, match="do not fit"):
        find_concepts(dichotomic(32))


def test_an_interrupt_ends_an_endless_search_and_its_threads():
    def interrupt(done, total):
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        count_concepts(context_of(~np.eye(60, dtype=bool)), 0, Effort(10**15, 2, interrupt))
    assert set(threading.enumerate()) <= before
