"""Each class's concept lattice and its covering graph, as the components of one graph."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from conceptviews.documents.concepts import KeywordConcepts
from conceptviews.documents.results import LatticeSize
from conceptviews_shared.fca.concepts import find_concepts, stream_concepts
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.covers import covering_pairs
from conceptviews_shared.fca.effort import TooLarge

MAX_CONCEPTS_OF_CLASS = 20_000
MAX_CONCEPTS = 200_000


@dataclass(frozen=True)
class ClassLattices:
    concepts: KeywordConcepts
    covers: NDArray[np.intp]
    """Edges x 2: the more general concept, and the one directly below it."""
    sizes: list[LatticeSize]


def class_lattices(
    incidence: csr_array, labels: NDArray[np.intp], classes: int, min_support: int
) -> ClassLattices:
    """A lattice that has too many concepts keeps those of the lowest support that will fit."""
    limit = min(MAX_CONCEPTS_OF_CLASS, MAX_CONCEPTS // classes)
    intents, covers = [], []
    sizes: list[LatticeSize] = []
    for label in range(classes):
        context = _context(incidence[labels == label])
        # A class that a training fold lacks gets no concept, not even the empty one.
        least = min_support if context.objects else max(min_support, 1)
        support = _lowest_support(context, least, limit)
        found = find_concepts(context, support)
        edges = covering_pairs(found).astype(np.intp)
        intents += [csr_array(block.intents(), dtype=float) for block in found.blocks()]
        covers.append(edges + sum(size.concepts for size in sizes))
        sizes.append(LatticeSize(concepts=len(found), covers=len(edges), min_support=support))
    cues = vstack(intents, format="csr")
    owner = np.repeat(np.arange(classes), [size.concepts for size in sizes])
    concepts = KeywordConcepts(owner, cues, np.diff(cues.indptr).astype(np.intp))
    return ClassLattices(concepts, np.concatenate(covers), sizes)


def _context(incidence: csr_array) -> FormalContext:
    objects, attributes = (map(str, range(size)) for size in incidence.shape)
    return FormalContext(objects, attributes, incidence.astype(bool).toarray())


def _lowest_support(context: FormalContext, least: int, limit: int) -> int:
    fits = partial(_fits, context, limit)
    if fits(least):
        return least
    return bisect_left(range(len(context.objects) + 1), True, lo=least + 1, key=fits)


def _fits(context: FormalContext, limit: int, min_support: int) -> bool:
    count = 0
    try:
        for batch in stream_concepts(context, min_support):
            if (count := count + len(batch)) > limit:
                return False
    except TooLarge:
        return False
    return True
