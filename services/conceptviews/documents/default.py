"""Training the default classifier. Its settings are the same for every corpus."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.sparse import csc_array, csr_array
from scipy.special import log_softmax

from conceptviews.documents.concepts import KeywordConcepts, indicator, rarity_of
from conceptviews.documents.corpus import Corpus
from conceptviews.documents.generators import pairs_of_words, single_keywords
from conceptviews.documents.model import Model
from conceptviews.documents.results import ClassifierSummary, LatticeSize, Recipe, Tuning
from conceptviews_shared.texts.phrases import is_phrase

# A weight is expected to follow its concept's evidence, and the penalty holds it there.
EXPECTED_WEIGHT = 2.5
PENALTY = 0.7
CALIBRATION_FOLDS = 5
ENOUGH_TO_CALIBRATE = 600
ITERATIONS = 25

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class _Fit:
    columns: NDArray[np.intp]
    """The keywords that it knows, of those that it was offered."""
    incidence: csr_array
    concepts: KeywordConcepts
    weights: NDArray[np.float64]


def train_default(corpus: Corpus, recipe: Recipe) -> Model:
    counted = corpus.phrases
    phrases = np.fromiter(map(is_phrase, counted.columns), bool)
    usable = _usable(counted.counts, phrases)
    keywords = list(compress(counted.columns, usable))
    counts, phrases = counted.counts[:, usable], phrases[usable]
    fit = _fit(counts, corpus.labels, phrases, recipe)
    return Model(
        recipe,
        _summary(fit, len(corpus.classes), recipe),
        corpus.classes,
        [keywords[column] for column in fit.columns.tolist()],
        corpus.names,
        corpus.labels,
        fit.incidence,
        fit.concepts,
        fit.weights,
        tokeniser="phrases",
        temperature=_temperature(corpus, counts, phrases, recipe),
    )


def _usable(counts: csr_array, phrases: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Every word, and the phrases of more than one document. The rest are most of all phrases."""
    return np.bincount(counts.indices, minlength=len(phrases)) > phrases


def _fit(
    counts: csr_array, labels: NDArray[np.intp], phrases: NDArray[np.bool_], recipe: Recipe
) -> _Fit:
    columns = np.flatnonzero(_usable(counts, phrases) & (labels.min() < labels.max()))
    incidence, least = counts[:, columns].sign(), recipe.min_support
    found = single_keywords(incidence, labels, phrases[columns], least, recipe.keywords_per_class)
    chosen = found.concepts.cues.sum(axis=0) > 0
    # Words that say nothing alone may still say much together, unless the keywords are rationed.
    pairable = ~phrases[columns] & (chosen | (recipe.keywords_per_class is None))
    found += pairs_of_words(incidence, labels, np.flatnonzero(pairable), least)

    known = np.flatnonzero(found.concepts.cues.sum(axis=0))
    columns, incidence = columns[known], incidence[:, known]
    owner, needed = found.concepts.owner, found.concepts.needed
    concepts = KeywordConcepts(owner, found.concepts.cues[:, known], needed)
    present = concepts.presence(counts[:, columns], rarity_of(incidence))
    # Keywords that share a concept share its weight, which is then held as firmly as all theirs.
    variance = found.evidence * found.trust**2 / PENALTY * needed / concepts.sizes
    # A common keyword has a low presence, so a decisive one needs a weight far above its evidence.
    variance *= np.bincount(present.indices, minlength=len(owner)) ** 0.25
    # The presences of a text's n keywords add up to about √n, and long texts are no surer for that.
    unit = found.trust * EXPECTED_WEIGHT / np.sqrt(max(incidence.nnz / len(labels), 1))
    expected, held_out = unit * found.evidence, unit[:, None] * found.held_out
    weights = learn_weights(present, owner, labels, expected, variance, held_out)
    used = np.flatnonzero(weights)
    return _Fit(columns, incidence, concepts[used], weights[used])


def _temperature(
    corpus: Corpus, counts: csr_array, phrases: NDArray[np.bool_], recipe: Recipe
) -> float:
    """From the scores of held-out documents. A large corpus needs only one fold for that."""
    fold_of = corpus.folds(CALIBRATION_FOLDS, recipe.seed)
    if not fold_of.any():  # All texts are the same.
        return 1.0
    scores, scored = np.zeros((len(fold_of), len(corpus.classes))), np.full(len(fold_of), False)
    for held_out in (fold_of == fold for fold in np.unique(fold_of)):
        fit = _fit(counts[~held_out], corpus.labels[~held_out], phrases, recipe)
        present = fit.concepts.presence(counts[held_out][:, fit.columns], rarity_of(fit.incidence))
        weights = indicator(fit.concepts.owner, len(corpus.classes)) * fit.weights[:, None]
        scores[held_out] = (present @ weights).toarray()
        scored |= held_out
        if scored.sum() >= ENOUGH_TO_CALIBRATE:
            break
    return fit_temperature(scores[scored], corpus.labels[scored])


def _summary(fit: _Fit, classes: int, recipe: Recipe) -> ClassifierSummary:
    owner, paired = fit.concepts.owner, fit.concepts.needed > 1
    most_keywords = int(np.bincount(owner, fit.concepts.sizes * ~paired, classes).max())
    return ClassifierSummary(
        classifier="default",
        keyword_source="chi2",
        keywords=len(fit.columns),
        lattices=[
            LatticeSize(concepts=size, covers=None, min_support=max(recipe.min_support, 1))
            for size in np.bincount(owner, minlength=classes)
        ],
        tuning=Tuning(
            keywords_per_class=recipe.keywords_per_class or most_keywords,
            pairs_per_class=np.bincount(owner[paired], minlength=classes).max(),
            penalty=PENALTY,
        ),
    )


def fit_temperature(scores: NDArray[np.float64], labels: NDArray[np.intp]) -> float:
    """The T under which softmax(scores / T) fits the labels of held-out documents best.

    A few documents that are all right would ask for certainty. So, as in Platt's scaling, each of
    n labels is taken to be wrong with probability 1 / (n + 2).
    """
    doubt = 1 / (len(labels) + 2)
    targets = np.full(scores.shape, doubt / (scores.shape[1] - 1))
    targets[np.arange(len(labels)), labels] = 1 - doubt

    def loss(log_temperature: float) -> float:
        fit = -np.sum(targets * log_softmax(scores / np.exp(log_temperature), axis=1))
        return fit + log_temperature**2 / 2  # Where the scores tell nothing, T stays 1.

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 5), options={"xatol": 1e-3}).x))


def learn_weights(
    present: csr_array,
    owner: NDArray[np.intp],
    labels: NDArray[np.intp],
    expected: Vector,
    variance: Vector,
    held_out: NDArray[np.float64],
) -> Vector:
    """The weights w ≥ 0 that minimise cross-entropy + Σ (w - expected)² / (2 · variance).

    The logit of a class is its score: the sum of w * presence over its own concepts. With no bias
    and no negative weight, every part of a score is evidence that stands in the text.

    A document's own rare words would give away its class, and leave nothing to learn. So its scores
    start from `held_out`, the weights expected without it (see `Candidates.held_out`).
    """
    documents, concepts = present.shape
    classes = int(max(owner.max(initial=0), labels.max())) + 1
    cells = present.tocsc()
    # One row for each class and document, so that all scores are one sparse product.
    rows = np.repeat(owner * documents, np.diff(cells.indptr)) + cells.indices
    design = csc_array((cells.data, rows, cells.indptr), (classes * documents, concepts))
    transposed, truth = design.T, labels * documents + np.arange(documents)
    shift, of_own_class = (design @ (held_out - expected[:, None])).T
    shift[truth] = of_own_class[truth]

    def loss_and_gradient(weights: Vector) -> tuple[float, Vector]:
        scores = (design @ weights + shift).reshape(classes, documents)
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
