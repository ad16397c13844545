"""Training the classifiers that sum over whole class lattices: lazy, edge and containment."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.edge_network import EdgeNetwork
from conceptviews.documents.edge_pairs import PairSampler
from conceptviews.documents.keywords import combined
from conceptviews.documents.lattices import ClassLattices, class_lattices
from conceptviews.documents.model import Model
from conceptviews.documents.options import Recipe
from conceptviews.documents.results import ClassifierSummary
from conceptviews_shared.errors import BadInput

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
