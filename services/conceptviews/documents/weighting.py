"""The default classifier's score, and the weights that it learns."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from conceptviews.documents.concepts import KeywordConcepts

ITERATIONS = 25

Vector = NDArray[np.float64]


def rarity_of(incidence: csr_array) -> Vector:
    """Each keyword's inverse document frequency, 1 + ln((1 + N) / (1 + documents with it))."""
    return 1 + np.log((1 + incidence.shape[0]) / (1 + incidence.sum(axis=0)))


def presence(counts: csr_array, rarity: Vector, concepts: KeywordConcepts) -> csr_array:
    """How strongly each document has each concept: documents x concepts.

    A keyword's strength is (1 + ln count) * rarity, and a document's strengths are scaled to unit
    length. A concept's presence is the sum of its cues' strengths, or 0 if too few are there.
    """
    strength = counts.astype(float)
    strength.data = (1 + np.log(strength.data)) * rarity[strength.indices]
    strength.data /= np.repeat(np.sqrt(strength.power(2).sum(axis=1)), np.diff(strength.indptr))
    # One product gives both: the real part counts the cues, and the imaginary part adds them up.
    sums = concepts.matches(csr_array((1 + 1j * strength.data, *_layout(strength)), counts.shape))
    held = sums.data.real >= concepts.needed[sums.indices]
    present = csr_array((sums.data.imag * held, *_layout(sums)), sums.shape)
    present.eliminate_zeros()
    return present


def _layout(matrix: csr_array) -> tuple[NDArray, NDArray]:
    return matrix.indices, matrix.indptr


def learn_weights(
    present: csr_array,
    owner: NDArray[np.intp],
    labels: NDArray[np.intp],
    expected: Vector,
    variance: Vector,
) -> Vector:
    """The weights w ≥ 0 that minimise cross-entropy + Σ (w - expected)² / (2 · variance).

    The logit of a class is its score: the sum of w * presence over its own concepts. With no bias
    and no negative weight, every part of a score is evidence that stands in the text.
    """
    documents, concepts = present.shape
    classes = int(max(owner.max(initial=0), labels.max())) + 1
    cells = present.tocsc()
    # One row for each class and document, so that all scores are one sparse product.
    rows = np.repeat(owner * documents, np.diff(cells.indptr)) + cells.indices
    design = csc_array((cells.data, rows, cells.indptr), (classes * documents, concepts))
    transposed, truth = design.T, labels * documents + np.arange(documents)

    def loss_and_gradient(weights: Vector) -> tuple[float, Vector]:
        scores = (design @ weights).reshape(classes, documents)
        scores -= scores.max(axis=0)
        odds = np.exp(scores)
        total = odds.sum(axis=0)
        pull = (weights - expected) / variance
        loss = np.sum(np.log(total) - scores.ravel()[truth]) + pull @ (weights - expected) / 2
        odds /= total
        odds.ravel()[truth] -= 1
        return loss, transposed @ odds.ravel() + pull

    curvature = cells.power(2).sum(axis=0) / (4 * classes) + 1 / variance
    return _descend(loss_and_gradient, expected, curvature)


def _descend(
    loss_and_gradient: Callable[[Vector], tuple[float, Vector]], start: Vector, curvature: Vector
) -> Vector:
    """Spectral projected gradient descent over w ≥ 0 (Birgin, Martínez and Raydan, 2000).

    SciPy's L-BFGS-B takes longer to set up its bounds than this takes to finish.
    """
    weights, rate = start, 1.0
    loss, gradient = loss_and_gradient(weights)
    losses = [loss]
    for _ in range(ITERATIONS):
        step = np.maximum(weights - rate * gradient / curvature, 0) - weights
        if -step @ gradient <= 1e-9 * losses[-1]:
            break
        loss, slope = loss_and_gradient(weights + step)
        if loss > max(losses[-5:]):
            rate /= 4
            continue
        change = slope - gradient
        rate = float(step @ change / (change @ (change / curvature)))
        weights, gradient = weights + step, slope
        losses.append(loss)
    return weights
