"""The concepts that describe each class best over all the folds, and their diagram."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice

import numpy as np
from numpy.typing import NDArray

from conceptviews.documents.concepts import KeywordConcepts, as_matrix
from conceptviews.documents.corpus import Corpus
from conceptviews.documents.results import ClassifierResult, Concept, FoldResult, TopConcept
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import line_diagram
from conceptviews_shared.fca.drawing import Diagram, Node
from conceptviews_shared.texts.words import KeywordCounts

TOP_CONCEPTS = 10
DRAWN_KEYWORDS = 4
DRAWN_CLASSES = 30


def top_concepts(corpus: Corpus, folds: Sequence[FoldResult]) -> list[list[TopConcept]]:
    """By contribution, as published, and for the default classifier by contribution · lead².

    The published scores discount a concept for its counterexamples, and the default's does not. A
    word such as "said" adds much to several classes' scores there, and describes none of them.
    A concept's lead is how far its purity lies on the way from its class's share up to 1.
    """
    totals: dict[Concept, float] = defaultdict(float)
    for concept, contribution in chain.from_iterable(fold.contributions for fold in folds):
        totals[concept] += contribution
    top: list[list[TopConcept]] = [[] for _ in corpus.classes]
    if not totals or (training := folds[0].training) is None:
        return top
    concepts, merit = list(totals), np.array(list(totals.values()))
    owner = np.array([each.label for each in concepts])
    counted = corpus.keywords(training.classifier)
    if training.classifier == "default":
        supports, others = _tally(counted, corpus.labels, concepts)
        share = np.bincount(corpus.labels)[owner] / len(corpus.labels)
        lead = (supports / (supports + others) - share) / (1 - share)
        merit = merit * lead * abs(lead)
    by_class = groupby((concepts[at] for at in np.lexsort((-merit, owner))), lambda c: c.label)
    best = [concept for _, ranked in by_class for concept in islice(_once(ranked), TOP_CONCEPTS)]
    for concept, support, others in zip(best, *_tally(counted, corpus.labels, best), strict=True):
        top[concept.label].append(
            TopConcept(
                keywords=concept.keywords,
                match=concept.match,
                contribution=totals[concept],
                support=support,
                counterexample_count=others,
            )
        )
    return top


def _once(ranked: Iterable[Concept]) -> Iterator[Concept]:
    """The words of a signature form one concept, which differs a little from fold to fold."""
    told: set[str] = set()
    for concept in ranked:
        if concept.match == "all" or told.isdisjoint(concept.keywords):
            yield concept
        if concept.match == "any":
            told.update(concept.keywords)


def _tally(
    counted: KeywordCounts, labels: NDArray[np.intp], found: Sequence[Concept]
) -> tuple[NDArray, NDArray]:
    """Each one's support and counterexamples among all the documents."""
    keywords = sorted({keyword for each in found for keyword in each.keywords})
    column = {keyword: index for index, keyword in enumerate(keywords)}
    concepts = KeywordConcepts(
        np.array([each.label for each in found], np.intp),
        as_matrix([[column[word] for word in each.keywords] for each in found], len(keywords)),
        np.array([len(each.keywords) if each.match == "all" else 1 for each in found], np.intp),
    )
    return concepts.tally(counted.of(keywords).sign(), labels)


def class_diagrams(corpus: Corpus, result: ClassifierResult) -> dict[str, Diagram]:
    diagrams = {}
    for label, of_class in enumerate(result.classes[:DRAWN_CLASSES]):
        ranked = (keyword for concept in of_class.top_concepts for keyword in concept.telling)
        if keywords := list(dict.fromkeys(ranked))[:DRAWN_KEYWORDS]:
            rows = np.flatnonzero(corpus.labels == label).tolist()
            incidence = corpus.keywords(result.training[0].classifier).of(keywords)[rows].toarray()
            context = FormalContext([corpus.names[row] for row in rows], keywords, incidence)
            diagram = line_diagram(context, min_support=1)
            nodes = [_counted(node) for node in diagram.nodes]
            diagrams[of_class.class_] = diagram.model_copy(update={"nodes": nodes})
    return diagrams


def _counted(node: Node) -> Node:
    """How many documents a concept has says more than a few of their names."""
    extent = node.extent.model_copy(update={"label": [f"{node.extent.size:,}"]})
    return node.model_copy(update={"extent": extent})
