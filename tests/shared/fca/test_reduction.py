from collections import Counter

import numpy as np
from hypothesis import given

from conceptviews_shared.fca.reduction import irreducible, reduced
from tests.support import plain_fca as plain
from tests.support.plain_fca import context_of, contexts, members


@given(contexts(short=6))
def test_irreducibles_are_the_concepts_with_one_neighbour(context):
    covers = plain.covers(plain.extents(context))
    uppers, lowers = Counter(b for _, b in covers), Counter(a for a, _ in covers)
    meets = [members(context.incidence[:, m]) for m in irreducible(context.crosses.transposed)]
    joins = [
        plain.extent(context, plain.intent(context, [g])) for g in irreducible(context.crosses)
    ]
    assert Counter(meets) == Counter(each for each, count in uppers.items() if count == 1)
    assert Counter(joins) == Counter(each for each, count in lowers.items() if count == 1)


@given(contexts(short=6))
def test_clarifying_and_reducing_keep_the_lattice(context):
    clarified = context.clarified()
    assert len(plain.extents(reduced(context))) == len(plain.extents(context))
    assert len(plain.extents(clarified)) == len(plain.extents(context))
    assert len(set(map(members, clarified.incidence))) == len(clarified.objects)
    assert len(set(map(members, clarified.incidence.T))) == len(clarified.attributes)


def test_of_all_1024_subsets_only_the_ten_coatoms_are_irreducible():
    subsets = np.arange(1024)[:, None] >> np.arange(10) & 1
    assert subsets[irreducible(context_of(subsets).crosses)].sum(axis=1).tolist() == [9] * 10
