"""The default classifier's score, and the weights that it learns."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize
from scipy.sparse import csr_array

from conceptviews.documents.concepts import Concepts

ITERATIONS = 30


def rarity_of(incidence: csr_array) -> NDArray[np.float64]:
    """Each keyword's inverse document frequency, 1 + ln((1 + N) / (1 + documents with it))."""
    return 1 + np.log((1 + incidence.shape[0]) / (1 + incidence.sum(axis=0)))


def presence(counts: csr_array, rarity: NDArray[np.float64], concepts: Concepts) -> csr_array:
    """How strongly each document has each concept: documents x concepts.

    A keyword's strength is (1 + ln count) * rarity, and a document's strengths are scaled to unit
    length. A concept's presence is the sum of its cues' strengths, or 0 if too few are there.
    """
    strength = counts.astype(float)
    strength.data = (1 + np.log(strength.data)) * rarity[strength.indices]
    strength.data /= np.repeat(np.sqrt(strength.power(2).sum(axis=1)), np.diff(strength.indptr))
    return concepts.matches(strength) * concepts.held_by(counts.sign())


def learn_weights(
    present: csr_array, owner: NDArray[np.intp], labels: NDArray[np.intp], penalty: float
) -> NDArray[np.float64]:
    """The weights w ≥ 0 that minimise cross-entropy + penalty * |w|² / 2.

    The logit of a class is its score: the sum of w * presence over its own concepts. With no bias
    and no negative weight, every part of a score is evidence that stands in the text.
    """
    documents, concepts = present.shape
    if not concepts:
        return np.zeros(0)
    classes = int(max(owner.max(), labels.max())) + 1
    cells = present.tocoo()
    # One row for each class and document, so that all scores are one sparse product.
    rows = owner[cells.col] * documents + cells.row
    design = csr_array((cells.data, (rows, cells.col)), (classes * documents, concepts))
    transposed, truth = design.T, (labels, np.arange(documents))

    def loss_and_gradient(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        scores = (design @ weights).reshape(classes, documents)
        scores -= scores.max(axis=0)
        odds = np.exp(scores)
        total = odds.sum(axis=0)
        loss = np.sum(np.log(total) - scores[truth]) + penalty * np.sum(weights**2) / 2
        odds /= total
        odds[truth] -= 1
        return loss, transposed @ odds.ravel() + penalty * weights

    return minimize(
        loss_and_gradient,
        np.zeros(concepts),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, np.inf),
        options={"maxiter": ITERATIONS, "maxcor": 3, "ftol": 1e-4},
    ).x
