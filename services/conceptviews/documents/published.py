"""Training the classifiers that sum over whole class lattices: lazy, edge and containment."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from conceptviews.documents.concepts import KeywordConcepts
from conceptviews.documents.corpus import Corpus
from conceptviews.documents.edge_network import EdgeNetwork, PairSampler
from conceptviews.documents.keywords import combined
from conceptviews.documents.model import Model
from conceptviews.documents.results import ClassifierSummary, LatticeSize, Recipe
from conceptviews_shared.errors import BadInput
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


MAX_KEYWORDS = 2000
# A small graph is learned sooner: it gets the fewest rounds, and one more for each 1,000 edges.
FEWEST_ROUNDS, MOST_ROUNDS, BATCHES_IN_ROUND, BATCH_SIZE = 4, 12, 100, 128
HELD_OUT_SHARE = 0.1
# A small graph cannot spare any edge.
HOLD_OUT_FROM_COVERS = 100
HELD_OUT_PAIRS = 4000


def train_on_lattices(corpus: Corpus, recipe: Recipe, of_classes: Sequence[Sequence[str]]) -> Model:
    keywords = combined(of_classes)
    if len(keywords) > MAX_KEYWORDS:
        raise BadInput(
            f"the {recipe.classifier} classifier takes at most {MAX_KEYWORDS:,} keywords, and the "
            f"classes have {len(keywords):,}; ask for fewer keywords per class"
        )
    incidence = corpus.words.of(keywords).sign()
    lattices = class_lattices(incidence, corpus.labels, len(corpus.classes), recipe.min_support)
    concepts = lattices.concepts
    support, counterexamples = concepts.tally(incidence, corpus.labels)
    if recipe.classifier == "lazy":
        weights = _for_mean(support, concepts.owner, counterexamples <= recipe.max_counterexamples)
    else:
        weights = _for_mean(1 / (counterexamples + 1), concepts.owner, np.full(len(concepts), True))
    network, edge_accuracy = None, None
    if recipe.classifier == "edge":
        network, edge_accuracy = _train_network(lattices, incidence, recipe.seed)
    training = ClassifierSummary(
        classifier=recipe.classifier,
        keyword_source=recipe.keyword_source(recipe.classifier),
        keywords=len(keywords),
        lattices=lattices.sizes,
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


def _for_mean(
    values: NDArray, owner: NDArray[np.intp], counted: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Weights whose sum over a class is the mean of `values` over its counted concepts."""
    return values * counted / np.maximum(np.bincount(owner, counted)[owner], 1)


def _train_network(
    lattices: ClassLattices, incidence: csr_array, seed: int
) -> tuple[EdgeNetwork, float | None]:
    """The network, and its accuracy on edges that it has not seen and as many other pairs."""
    if not len(lattices.covers):
        raise BadInput(
            "the class lattices have no edge for the network to learn; "
            "give more documents or a lower minimum support"
        )
    from conceptviews.documents import edge_fitting

    rng = np.random.default_rng(seed)
    covers = rng.permutation(lattices.covers)
    spared = int(HELD_OUT_SHARE * len(covers)) if len(covers) >= HOLD_OUT_FROM_COVERS else 0
    sampler = PairSampler(lattices.concepts.cues, incidence, covers[spared:], rng)
    rounds = min(FEWEST_ROUNDS + len(covers) // 1000, MOST_ROUNDS)
    samples = (sampler.sample(BATCHES_IN_ROUND * BATCH_SIZE) for _ in range(rounds))
    batches = (
        batch
        for sample in samples
        for batch in zip(*(np.split(part, BATCHES_IN_ROUND) for part in sample), strict=True)
    )
    learner = edge_fitting.build(2 * incidence.shape[1], seed)
    edge_fitting.fit(learner, batches, rounds * BATCHES_IN_ROUND)
    network = edge_fitting.export(learner)
    if not spared:
        return network, None
    pairs, is_edge = replace(sampler, covers=covers[:spared]).sample(HELD_OUT_PAIRS)
    return network, float(np.mean((network.logits(pairs) > 0) == is_edge))
