"""A trained classifier, and the four scores. Each is a sum of one term for each concept."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from conceptviews.documents.concepts import Concepts, as_matrix, batches
from conceptviews.documents.edge_network import EdgeNetwork
from conceptviews.documents.weighting import presence, rarity_of
from conceptviews_shared.messages.document_results import Classifier, Training
from conceptviews_shared.messages.documents import Recipe

UNDECIDED = -1


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    training: Training
    classes: Sequence[str]
    keywords: Sequence[str]
    documents: Sequence[str]
    """The training documents' names. Their text is not kept."""
    labels: NDArray[np.intp]
    incidence: csr_array
    """Training documents x keywords."""
    concepts: Concepts
    weights: NDArray[np.float64]
    """The part of each concept's term that does not depend on the document."""
    network: EdgeNetwork | None = None


@dataclass(frozen=True)
class Scored:
    """A run of documents."""

    rows: slice
    terms: csr_array
    """Documents x concepts."""
    scores: NDArray[np.float64]
    """Documents x classes."""
    predicted: NDArray[np.intp]
    """UNDECIDED where no term rests on a keyword of the document. Ties go to the first class."""


def score(model: Model, counts: csr_array) -> Iterator[Scored]:
    """Classify documents, given as documents x keywords, a memory's worth at a time."""
    concepts = model.concepts
    owners = as_matrix(concepts.owner[:, None].tolist(), len(model.classes))
    for rows in batches(counts.shape[0], len(concepts)):
        terms = csr_array(FACTORS[model.recipe.classifier](model, counts[rows]), dtype=float)
        terms.data *= model.weights[terms.indices]
        terms.eliminate_zeros()
        scores = (terms @ owners).toarray()
        grounded = (terms * concepts.matches(counts[rows])).sum(axis=1) > 0
        yield Scored(rows, terms, scores, np.where(grounded, scores.argmax(axis=1), UNDECIDED))


def predict(model: Model, counts: csr_array) -> NDArray[np.intp]:
    return np.concatenate([np.empty(0, np.intp), *(run.predicted for run in score(model, counts))])


def _presence(model: Model, counts: csr_array) -> csr_array:
    return presence(counts, rarity_of(model.incidence), model.concepts)


def _overlap(model: Model, counts: csr_array) -> csr_array:
    """|intent ∩ g|, where that is at least half of the intent (the paper's equation 1)."""
    shared = model.concepts.matches(counts.sign())
    shared.data *= 2 * shared.data >= model.concepts.sizes[shared.indices]
    return shared


def _predicted_edge(model: Model, counts: csr_array) -> NDArray[np.bool_]:
    """Whether the network sees an edge from the concept down to g (the paper's equation 2)."""
    assert model.network is not None
    return model.network.edges(model.concepts.cues, counts.sign())


def _contained(model: Model, counts: csr_array) -> NDArray[np.bool_]:
    """Whether intent ⊆ g."""
    return model.concepts.matches(counts.sign()).toarray() == model.concepts.sizes


FACTORS: dict[Classifier, Callable[[Model, csr_array], csr_array | NDArray[np.bool_]]] = {
    "default": _presence,
    "lazy": _overlap,
    "edge": _predicted_edge,
    "containment": _contained,
}
"""The part of each term that depends on the document g: documents x concepts."""
