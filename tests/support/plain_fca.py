"""Formal concept analysis straight from the definitions: the kernels' plain twins."""

from itertools import chain, combinations

import numpy as np
from hypothesis import strategies as st
from scipy.sparse import csr_array

from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.crosses import SparseCrosses

WORD_EDGES = [63, 64, 65, 128, 129]


def context_of(incidence):
    objects, attributes = np.shape(incidence)
    names = [f"g{at}" for at in range(objects)], [f"m{at}" for at in range(attributes)]
    return FormalContext(*names, incidence)


def as_sparse(context):
    crosses = SparseCrosses(csr_array(context.incidence))
    return FormalContext(context.objects, context.attributes, crosses)


def dichotomic(neurons, objects=131):
    """The tables d16 and d32 of the benchmarks."""
    positive = np.random.default_rng(0).random((objects, neurons)) < 0.5
    return context_of(np.hstack([positive, ~positive]))


@st.composite
def contexts(draw, short=8, long=(*range(10), *WORD_EDGES)):
    """Tall or wide, from empty to full, and perhaps with repeated rows and columns."""
    shape = draw(st.integers(0, short)), draw(st.sampled_from(long))
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    incidence = random.random(shape) < draw(st.sampled_from([0.5, 0.3, 0.8, 0.1, 0, 1]))
    if all(shape) and draw(st.booleans()):
        incidence[-1], incidence[:, -1] = incidence[0], incidence[:, 0]
    return context_of(incidence.T if draw(st.booleans()) else incidence)


def members(flags):
    return frozenset(np.flatnonzero(flags).tolist())


def subsets(elements):
    elements = list(elements)
    return map(frozenset, chain(*(combinations(elements, n) for n in range(len(elements) + 1))))


def intent(context, objects):
    return members(context.incidence[list(objects)].all(axis=0))


def extent(context, attributes):
    return members(context.incidence[:, list(attributes)].all(axis=1))


def extents(context, min_support=0):
    """All intersections of attribute extents."""
    found = {frozenset(range(len(context.objects)))}
    for column in map(members, context.incidence.T):
        found |= {each & column for each in found}
    return {each for each in found if len(each) >= min_support}


def covers(all_extents):
    pairs = set()
    for upper in all_extents:
        below = [each for each in all_extents if each < upper]
        pairs |= {(upper, lower) for lower in below if not any(lower < each for each in below)}
    return pairs


def stability(context, objects):
    generating = [intent(context, some) == intent(context, objects) for some in subsets(objects)]
    return sum(generating) / len(generating)


def pseudo_intents(context):
    """Each with its closure: not closed, yet holding the closure of each smaller one within it."""
    found = {}
    for some in subsets(range(len(context.attributes))):
        closure = intent(context, extent(context, some))
        if closure != some and all(found[each] <= some for each in found if each < some):
            found[some] = closure
    return found
