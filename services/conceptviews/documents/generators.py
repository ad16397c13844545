"""The default classifier's concepts: those that one keyword or a pair of them generates.

With thousands of keywords a class, the whole lattice is far too large, and its lower concepts
describe single documents. These are the ones near the top, which new documents have too.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, triu, vstack
from scipy.special import expit, logit

from conceptviews.documents.concepts import KeywordConcepts, indicator
from conceptviews.documents.keywords import chi2

# Purity is taken as if this many more documents, of any class, had the concept.
SMOOTHING = 1.5
# Without a limit, a common word would have a concept in half of all classes.
CLASSES_OF_KEYWORD = 20
PAIRED_WORDS = 300
PAIRS_OF_CLASS = 50
PAIR_SUPPORT = 5
PAIR_STANDARD_ERRORS = 2
# A phrase or a pair partly repeats what its words say, and is trusted less for that.
PHRASE_TRUST, PAIR_TRUST = 0.7, 0.5


@dataclass(frozen=True)
class Candidates:
    concepts: KeywordConcepts
    evidence: NDArray[np.float64]
    """The logarithm of how much each raises the odds of its class. For a pair, beyond its parts."""
    trust: NDArray[np.float64]
    held_out: NDArray[np.float64]
    """Concepts × 2: the evidence without one document that has it, of another class or its own."""

    def __add__(self, other: "Candidates") -> "Candidates":
        ours, theirs = self.concepts, other.concepts
        concepts = KeywordConcepts(
            np.r_[ours.owner, theirs.owner],
            vstack([ours.cues, theirs.cues], format="csr"),
            np.r_[ours.needed, theirs.needed],
        )
        evidence, trust = np.r_[self.evidence, other.evidence], np.r_[self.trust, other.trust]
        return Candidates(concepts, evidence, trust, np.r_[self.held_out, other.held_out])


def evidence_of(inside: NDArray, overall: NDArray, share: NDArray | float) -> NDArray[np.float64]:
    """logit(purity) - logit(share), where `share` is the purity that chance would give."""
    return logit((inside + SMOOTHING * share) / (overall + SMOOTHING)) - _even_odds(share)


def _held_out(inside: NDArray, overall: NDArray, share: NDArray) -> NDArray[np.float64]:
    """See `Candidates.held_out`. A concept that rests on that document alone would not exist."""
    own, rest = np.column_stack([np.minimum(inside, overall - 1), inside - 1]), overall[:, None] - 1
    return evidence_of(own, rest, share[:, None]).clip(0) * (own > 0)


def _shares(incidence: csr_array, labels: NDArray[np.intp]) -> NDArray[np.float64]:
    """Each class's share of all keywords. Its share of documents would favour long texts."""
    return np.bincount(labels, np.diff(incidence.indptr)) / max(incidence.nnz, 1)


def _even_odds(share: NDArray | float) -> NDArray[np.float64]:
    """A score has no bias, so the words of a class that is the majority must speak for it."""
    return logit(np.minimum(share, 0.5))


def single_keywords(
    incidence: csr_array,
    labels: NDArray[np.intp],
    phrases: NDArray[np.bool_],
    min_support: int,
    per_class: int | None,
) -> Candidates:
    """A concept for each class that a keyword favours. Keywords with one extent share theirs."""
    sizes, overall = np.bincount(labels), incidence.sum(axis=0)
    cells = (indicator(labels, len(sizes)).T @ incidence).tocsr().sorted_indices().tocoo()
    owner, keyword, inside = cells.row.astype(np.intp), cells.col, cells.data
    shares = _shares(incidence, labels)
    evidence = evidence_of(inside, overall[keyword], shares[owner])
    # A keyword that every document has tells nothing.
    useful = (evidence > 1e-9) & (inside >= min_support) & (overall[keyword] < len(labels))
    kept = np.flatnonzero(useful)
    if per_class or len(sizes) > CLASSES_OF_KEYWORD:
        strength = chi2(inside, overall[keyword], sizes[owner], len(labels))
        kept = kept[_rank_within(keyword[kept], strength[kept]) < CLASSES_OF_KEYWORD]
        kept = kept[_rank_within(owner[kept], strength[kept]) < (per_class or len(kept))]
    owner, keyword, evidence = owner[kept], keyword[kept], evidence[kept]

    identity = _extent_numbers(incidence)[keyword] * len(sizes) + owner
    _, first, concept = np.unique(identity, return_index=True, return_inverse=True)
    cues = csr_array((np.ones(len(kept)), (concept, keyword)), (len(first), incidence.shape[1]))
    trust = cues @ np.where(phrases, PHRASE_TRUST, 1) / np.diff(cues.indptr)
    concepts = KeywordConcepts(owner[first], cues, np.ones(len(first), np.intp))
    held_out = _held_out(inside[kept][first], overall[keyword[first]], shares[owner[first]])
    return Candidates(concepts, evidence[first], trust, held_out)


def pairs_of_words(
    incidence: csr_array, labels: NDArray[np.intp], words: NDArray[np.intp], min_support: int
) -> Candidates:
    """Pairs of the commonest `words` that, anywhere in a text, say more than their parts.

    The parts promise the evidence of the stronger one, or their sum if that is more. A pair is kept
    if its class has clearly more of its documents than that promise.
    """
    words = words[np.argsort(-incidence.sum(axis=0)[words], kind="stable")[:PAIRED_WORDS]]
    common = incidence[:, words]
    overall, none = (common.T @ common).toarray(), np.empty(0, np.intp)
    found = [(none, none, none, np.empty(0))]
    shares = _shares(incidence, labels)
    for label in np.flatnonzero(shares):
        own = common[labels == label]
        alone = evidence_of(own.sum(axis=0), overall.diagonal(), shares[label])
        cells = triu(own.T @ own, 1)
        often = cells.data >= max(min_support, PAIR_SUPPORT)
        first, second, inside = cells.row[often], cells.col[often], cells.data[often]
        both = overall[first, second]
        parts = np.max([alone[first], alone[second], alone[first] + alone[second]], 0, initial=0)
        purity = expit(parts + _even_odds(shares[label]))
        excess = (inside - both * purity) / np.sqrt(both * purity * (1 - purity) + 1e-9)
        beyond = evidence_of(inside, both, shares[label]) - parts
        clear = np.flatnonzero((excess > PAIR_STANDARD_ERRORS) & (beyond > 0))
        kept = clear[np.argsort(-excess[clear], kind="stable")[:PAIRS_OF_CLASS]]
        found.append((np.full(len(kept), label), first[kept], second[kept], beyond[kept]))
    owner, first, second, beyond = map(np.concatenate, zip(*found, strict=True))
    width = incidence.shape[1]
    cues = indicator(words[first], width) + indicator(words[second], width)
    concepts = KeywordConcepts(owner, cues, np.full(len(owner), 2))
    return Candidates(concepts, beyond, np.full(len(owner), PAIR_TRUST), np.c_[beyond, beyond])


def _extent_numbers(incidence: csr_array) -> NDArray[np.intp]:
    """Equal for keywords that the same documents have: a sum of one random number a document."""
    hashes = np.random.default_rng(0).integers(2**64, size=incidence.shape[0], dtype=np.uint64)
    return np.unique(incidence.T.astype(np.uint64) @ hashes, return_inverse=True)[1]


def _rank_within(groups: NDArray, strength: NDArray[np.float64]) -> NDArray[np.intp]:
    """0 for the strongest of each group."""
    order = np.lexsort((-strength, groups))
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return rank
