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


def test_the_basis_of_d16_has_the_size_that_fcar_finds():
    assert len(canonical_basis(dichotomic(16))) == 38_778


def test_the_basis_keeps_to_the_budget():
    with pytest.raises(TooLarge, match="implications"):
        canonical_basis(dichotomic(32), 0, Effort(1000))
