"""The concepts that describe each class best over all the folds, and their diagram."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from conceptviews.documents.concepts import KeywordConcepts, as_matrix
from conceptviews.documents.corpus import Corpus
from conceptviews.documents.keywords import combined
from conceptviews.documents.results import ClassifierResult, FoldResult, Match, TopConcept
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import line_diagram
from conceptviews_shared.fca.drawing import Diagram, Node
from conceptviews_shared.texts.words import KeywordCounts

TOP_CONCEPTS = 10


class _Identity(NamedTuple):
    """What makes a concept the same in two folds."""

    label: int
    keywords: tuple[str, ...]
    match: Match


def top_concepts(corpus: Corpus, folds: Sequence[FoldResult]) -> list[list[TopConcept]]:
    """By contribution, as published, and for the default classifier by contribution · lead².

    The published scores discount a concept for its counterexamples, and the default's does not. A
    word such as "said" adds much to several classes' scores there, and describes none of them.
    A concept's lead is how far its purity lies on the way from its class's share up to 1.
    """
    totals: dict[_Identity, float] = defaultdict(float)
    for fold in folds:
        for each in fold.contributions:
            totals[_Identity(each.class_, tuple(each.keywords), each.match)] += each.contribution
    if not totals or (training := folds[0].training) is None:
        return [[] for _ in corpus.classes]
    counted, merit = corpus.keywords(training.classifier), totals
    if training.classifier == "default":
        support, others = _tally(counted, corpus.labels, list(totals))
        share = np.bincount(corpus.labels)[[each.label for each in totals]] / len(corpus.labels)
        lead = (support / (support + others) - share) / (1 - share)
        discounted = np.array([*totals.values()]) * lead * abs(lead)
        merit = dict(zip(totals, discounted.tolist(), strict=True))
    of_classes: dict[int, list[_Identity]] = defaultdict(list)
    for concept in totals:
        of_classes[concept.label].append(concept)
    best = [
        concept
        for own in of_classes.values()
        for concept in islice(_once(sorted(own, key=merit.__getitem__, reverse=True)), TOP_CONCEPTS)
    ]
    top: list[list[TopConcept]] = [[] for _ in corpus.classes]
    for concept, own_count, other_count in zip(
        best, *_tally(counted, corpus.labels, best), strict=True
    ):
        top[concept.label].append(
            TopConcept(
                keywords=concept.keywords,
                match=concept.match,
                contribution=totals[concept],
                support=own_count,
                counterexample_count=other_count,
            )
        )
    return top


def _once(ranked: Sequence[_Identity]) -> Iterator[_Identity]:
    """The words of a signature form one concept, which differs a little from fold to fold."""
    told: set[str] = set()
    for concept in ranked:
        if concept.match == "all" or told.isdisjoint(concept.keywords):
            yield concept
        if concept.match == "any":
            told.update(concept.keywords)


def _tally(
    counted: KeywordCounts, labels: NDArray[np.intp], found: Sequence[_Identity]
) -> tuple[NDArray, NDArray]:
    """Each one's support and counterexamples among all the documents."""
    keywords = combined([each.keywords for each in found])
    column = {keyword: index for index, keyword in enumerate(keywords)}
    concepts = KeywordConcepts(
        np.array([each.label for each in found], np.intp),
        as_matrix([[column[word] for word in each.keywords] for each in found], len(keywords)),
        np.array([len(each.keywords) if each.match == "all" else 1 for each in found], np.intp),
    )
    return concepts.tally(counted.of(keywords).sign(), labels)


DRAWN_KEYWORDS = 4
DRAWN_CLASSES = 30


def class_diagrams(corpus: Corpus, result: ClassifierResult) -> dict[str, Diagram]:
    diagrams = {}
    for label, of_class in enumerate(result.classes[:DRAWN_CLASSES]):
        ranked = (keyword for concept in of_class.top_concepts for keyword in _telling(concept))
        if keywords := list(dict.fromkeys(ranked))[:DRAWN_KEYWORDS]:
            rows = np.flatnonzero(corpus.labels == label).tolist()
            incidence = corpus.keywords(result.training[0].classifier).of(keywords)[rows].toarray()
            context = FormalContext([corpus.names[row] for row in rows], keywords, incidence)
            diagram = line_diagram(context, min_support=1)
            nodes = [_counted(node) for node in diagram.nodes]
            diagrams[of_class.class_] = diagram.model_copy(update={"nodes": nodes})
    return diagrams


def _telling(concept: TopConcept) -> list[str]:
    """Keywords of which any will do have the same documents, so one stands for all."""
    return concept.keywords[:1] if concept.match == "any" else concept.keywords


def _counted(node: Node) -> Node:
    """How many documents a concept has says more than a few of their names."""
    extent = node.extent.model_copy(update={"label": [f"{node.extent.size:,}"]})
    return node.model_copy(update={"extent": extent})
