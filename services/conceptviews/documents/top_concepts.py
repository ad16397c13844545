"""The concepts that describe each class best, over all the folds."""

from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from conceptviews.documents.concepts import Concepts, as_matrix
from conceptviews.documents.corpus import Corpus
from conceptviews.documents.keywords import combined
from conceptviews_shared.messages.document_results import FoldResult, Match, TopConcept

TOP_CONCEPTS = 10


class _Identity(NamedTuple):
    """What makes a concept the same in two folds."""

    label: int
    keywords: tuple[str, ...]
    match: Match


def top_concepts(corpus: Corpus, folds: Sequence[FoldResult]) -> list[list[TopConcept]]:
    """By contribution, as published, and for the default classifier by contribution · purity².

    The published scores discount a concept for its counterexamples, and the default's does not. A
    word such as "said" adds much to several classes' scores there, and describes none of them.
    Purity is support / (support + counterexamples).
    """
    totals: dict[_Identity, float] = defaultdict(float)
    for fold in folds:
        for each in fold.contributions:
            totals[_Identity(each.class_, tuple(each.keywords), each.match)] += each.contribution
    merit = totals
    if any(fold.training and fold.training.classifier == "default" for fold in folds):
        support, others = _tally(corpus, list(totals))
        discounted = np.array([*totals.values()]) * (support / (support + others)) ** 2
        merit = dict(zip(totals, discounted.tolist(), strict=True))
    of_classes: dict[int, list[_Identity]] = defaultdict(list)
    for concept in totals:
        of_classes[concept.label].append(concept)
    best = [
        concept
        for own in of_classes.values()
        for concept in nlargest(TOP_CONCEPTS, own, key=merit.__getitem__)
    ]
    top: list[list[TopConcept]] = [[] for _ in corpus.classes]
    for concept, own_count, other_count in zip(best, *_tally(corpus, best), strict=True):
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


def _tally(corpus: Corpus, found: Sequence[_Identity]) -> tuple[NDArray, NDArray]:
    """Each one's support and counterexamples among all the documents."""
    keywords = combined([each.keywords for each in found])
    column = {keyword: index for index, keyword in enumerate(keywords)}
    concepts = Concepts(
        np.array([each.label for each in found], np.intp),
        as_matrix([[column[word] for word in each.keywords] for each in found], len(keywords)),
        np.array([len(each.keywords) if each.match == "all" else 1 for each in found], np.intp),
    )
    return concepts.tally(corpus.words.of(keywords).sign(), corpus.labels)
