"""Training the classifiers that sum over whole class lattices: lazy, edge and containment."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, chain

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from conceptviews.documents.concepts import KeywordConcepts
from conceptviews.documents.corpus import Corpus
from conceptviews.documents.model import Model
from conceptviews.documents.results import ClassifierSummary, LatticeSize, Recipe
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.concepts import find_concepts, stream_concepts
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.covers import covering_pairs
from conceptviews_shared.fca.effort import TooLarge

MAX_KEYWORDS = 2000
MAX_CONCEPTS_OF_CLASS = 20_000
MAX_CONCEPTS = 200_000


def class_lattices(
    corpus: Corpus, incidence: csr_array, min_support: int
) -> tuple[KeywordConcepts, NDArray[np.intp], list[LatticeSize]]:
    """Return all classes' concepts, their edges as (upper, lower) pairs, and each class's size.

    A lattice that has too many concepts keeps those of the lowest support that will fit.
    """
    classes = len(corpus.classes)
    limit = min(MAX_CONCEPTS_OF_CLASS, MAX_CONCEPTS // classes)
    intents, covers = [], []
    sizes: list[LatticeSize] = []
    for label in range(classes):
        context = _context(incidence[corpus.labels == label])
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
    return concepts, np.concatenate(covers), sizes


def _context(incidence: csr_array) -> FormalContext:
    objects, attributes = (map(str, range(size)) for size in incidence.shape)
    return FormalContext(objects, attributes, incidence.astype(bool).toarray())


def _lowest_support(context: FormalContext, least: int, limit: int) -> int:
    def fits(support: int) -> bool:
        counts = accumulate(map(len, stream_concepts(context, support)))
        try:
            return all(count <= limit for count in counts)
        except TooLarge:
            return False

    if fits(least):
        return least
    return bisect_left(range(len(context.objects) + 1), True, lo=least + 1, key=fits)


def train_on_lattices(corpus: Corpus, recipe: Recipe, of_classes: Sequence[Sequence[str]]) -> Model:
    keywords = sorted(set(chain.from_iterable(of_classes)))
    if len(keywords) > MAX_KEYWORDS:
        raise BadInput(
            f"the {recipe.classifier} classifier takes at most {MAX_KEYWORDS:,} keywords, and the "
            f"classes have {len(keywords):,}; ask for fewer keywords per class"
        )
    incidence = corpus.words.of(keywords).sign()
    concepts, covers, sizes = class_lattices(corpus, incidence, recipe.min_support)
    support, counterexamples = concepts.tally(incidence, corpus.labels)
    if recipe.classifier == "lazy":
        terms, counted = support, counterexamples <= recipe.max_counterexamples
    else:
        terms, counted = 1 / (counterexamples + 1), np.full(len(concepts), True)
    # A class's score is the mean over those of its concepts that count.
    weights = terms * counted / np.maximum(np.bincount(concepts.owner, counted)[concepts.owner], 1)
    network, edge_accuracy = None, None
    if recipe.classifier == "edge":
        if not len(covers):
            raise BadInput(
                "the class lattices have no edge for the network to learn; "
                "give more varied documents, or a minimum support of 0"
            )
        from conceptviews.documents.edge_fitting import train_network

        network, edge_accuracy = train_network(concepts.cues, incidence, covers, recipe.seed)
    training = ClassifierSummary(
        classifier=recipe.classifier,
        keyword_source=recipe.keyword_source(recipe.classifier),
        keywords=len(keywords),
        lattices=sizes,
        held_out_edge_accuracy=edge_accuracy,
    )
    used = np.flatnonzero(weights)
    return Model(
        recipe,
        training,
        corpus.classes,
        keywords,
        corpus.names,
        corpus.labels,
        incidence,
        concepts[used],
        weights[used],
        network,
    )
