"""A trained classifier, and the four scores. Each is a sum of one term for each concept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax

from conceptviews.documents.concepts import KeywordConcepts, batches, indicator, rarity_of
from conceptviews.documents.edge_network import EdgeNetwork
from conceptviews.documents.results import ClassifierSummary, Concept, Match, Recipe
from conceptviews_shared.records import validated
from conceptviews_shared.texts.phrases import PHRASES
from conceptviews_shared.texts.words import FORMAT_1_WORDS, WORDS, Tokeniser

UNDECIDED = -1

TokeniserName = Literal["format 1 words", "words", "phrases"]
TOKENISERS: dict[TokeniserName, Tokeniser] = {
    "format 1 words": FORMAT_1_WORDS,
    "words": WORDS,
    "phrases": PHRASES,
}


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    training: ClassifierSummary
    classes: Sequence[str]
    keywords: Sequence[str]
    documents: Sequence[str]
    """The training documents' names. Their text is not kept."""
    labels: NDArray[np.intp]
    incidence: csr_array
    """Training documents x keywords."""
    concepts: KeywordConcepts
    weights: NDArray[np.float64]
    """The part of each concept's term that does not depend on the document."""
    network: EdgeNetwork | None = None
    tokeniser: TokeniserName = "words"
    temperature: float | None = None
    """What turns its scores into probabilities. Only the default classifier has one."""

    @cached_property
    def rarity(self) -> NDArray[np.float64]:
        return rarity_of(self.incidence)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Each class's share of the training documents."""
        return np.bincount(self.labels, minlength=len(self.classes)) / max(len(self.labels), 1)

    def count(self, texts: Iterable[str]) -> csr_array:
        """Texts x keywords."""
        return TOKENISERS[self.tokeniser].count(texts).of(self.keywords)

    def concept(self, index: int) -> Concept:
        cues = tuple(self.keywords[cue] for cue in self.concepts.cues_of(index))
        match: Match = "all" if self.concepts.needed[index] == len(cues) else "any"
        return Concept(int(self.concepts.owner[index]), cues, match)

    def abstaining(self, abstain: bool) -> "Model":
        if abstain == self.recipe.abstain:
            return self
        return replace(self, recipe=validated(Recipe, **dict(self.recipe) | {"abstain": abstain}))


@dataclass(frozen=True)
class Scored:
    """The scores of a batch of documents."""

    model: Model
    rows: slice
    terms: csr_array
    """Documents x concepts."""
    scores: NDArray[np.float64]
    """Documents x classes."""
    grounded: NDArray[np.bool_]
    """Whether there is evidence: a term that rests on a keyword of the document."""

    @cached_property
    def predicted(self) -> NDArray[np.intp]:
        """With no evidence, UNDECIDED or the commonest class. Ties go to the first class."""
        fallback = UNDECIDED if self.model.recipe.abstain else self.model.shares.argmax()
        return np.where(self.grounded, self.scores.argmax(axis=1), fallback)

    @cached_property
    def ranked(self) -> NDArray[np.intp]:
        """Each document's classes, from the highest score down."""
        return np.argsort(-self.scores, kind="stable")

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """With no evidence, the classes' shares of the training documents."""
        assert self.model.temperature is not None
        calibrated = softmax(self.scores / self.model.temperature, axis=1)
        return np.where(self.grounded[:, None], calibrated, self.model.shares)


def score(model: Model, counts: csr_array) -> Iterator[Scored]:
    """Classify documents, given as documents x keywords, a memory's worth at a time."""
    concepts, classifier = model.concepts, model.recipe.classifier
    owners = indicator(concepts.owner, len(model.classes))
    width = concepts.reach(counts) if classifier == "default" else len(concepts)
    for rows in batches(counts.shape[0], width + len(model.classes)):
        terms = csr_array(_factors(model, counts[rows]), dtype=float)
        terms.data *= model.weights[terms.indices]
        terms.eliminate_zeros()
        grounded = (terms * concepts.matches(counts[rows])).sum(axis=1) > 0
        yield Scored(model, rows, terms, (terms @ owners).toarray(), grounded)


def _factors(model: Model, counts: csr_array) -> csr_array | NDArray[np.bool_]:
    """The part of each term that depends on the document g: documents x concepts."""
    concepts = model.concepts
    match model.recipe.classifier:
        case "default":
            return concepts.presence(counts, model.rarity)
        case "lazy":  # The paper's equation 1: |intent ∩ g|, if that is half of the intent or more.
            shared = concepts.matches(counts.sign())
            shared.data *= 2 * shared.data >= concepts.sizes[shared.indices]
            return shared
        case "edge":  # Its equation 2: whether the network sees an edge from the concept down to g.
            assert model.network is not None
            return model.network.edges(concepts.cues, counts.sign())
        case "containment":  # Whether intent ⊆ g.
            return concepts.matches(counts.sign()).toarray() == concepts.sizes
