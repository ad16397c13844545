import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conceptviews_shared.fca.effort import Effort, TooLarge
from conceptviews_shared.fca.implications import canonical_basis
from tests.support import plain_fca as plain
from tests.support.plain_fca import context_of, contexts, dichotomic


@settings(max_examples=150)
@given(contexts(long=range(9)), st.sampled_from([0, 0, 1, 3]))
def test_the_basis_has_one_implication_for_each_pseudo_intent(context, min_support):
    def names(attributes):
        return tuple(context.attributes[at] for at in sorted(attributes))

    expected = [
        (names(premise), names(closure - premise), support)
        for premise, closure in plain.pseudo_intents(context).items()
        if (support := len(plain.extent(context, premise))) >= min_support
    ]
    found = [tuple(vars(each).values()) for each in canonical_basis(context, min_support)]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("attributes", plain.WORD_EDGES)
def test_a_nominal_scale_needs_one_implication_for_each_pair(attributes):
    basis = canonical_basis(context_of(np.eye(attributes, dtype=bool)))
    assert len(basis) == attributes * (attributes - 1) // 2


@pytest.mark.parametrize("min_support", [0, 1, 2])
def test_the_basis_of_a_sparse_table_is_that_of_its_closed_sets(min_support):
    """The premises have so many attributes to choose from that they are found by hashing."""
    context = context_of(np.random.default_rng(0).random((30, 70)) < 0.06)
    expected, extents = {}, plain.extents(context)
    sets = {plain.intent(context, extent) for extent in extents} | {frozenset()}
    candidates = {each | {new} for each in sets for new in range(70)} | sets
    while candidates:  # The smallest first, each replaced by what the smaller premises make of it.
        size = min(map(len, candidates))
        for each in [each for each in candidates if len(each) == size]:
            candidates.remove(each)
            grown = each.union(*(then for premise, then in expected.items() if premise < each))
            if grown != each:
                candidates.add(grown)
            elif (closure := plain.intent(context, plain.extent(context, each))) != each:
                expected[each] = closure
    found = [
        frozenset(int(name[1:]) for name in each.premise)
        for each in canonical_basis(context, min_support)
    ]
    assert len(found) == len(set(found))
    assert set(found) == {p for p in expected if len(plain.extent(context, p)) >= min_support}


def test_the_basis_of_d16_has_the_size_that_fcar_finds():
    assert len(canonical_basis(dichotomic(16))) == 38_778


def test_the_basis_keeps_to_the_budget():
    with pytest.raises(TooLarge, match="implications"):
        canonical_basis(dichotomic(32), 0, Effort(1000))
