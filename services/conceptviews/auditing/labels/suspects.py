"""Ranks labels by the probability that the model gives them, and flags those that are likely wrong.

An outcome that is hard to predict gets fewer errors as the model's scores grow more extreme. Wrong
labels do not: they leave a floor of errors under even the most extreme scores. So we suppose that a
share ε of labels was replaced by another class at random, and that the model's probabilities p are
right after a calibration. A label y is then seen with the chance
(1 - ε) p(y) + ε (1 - p(y)) / (classes - 1). Nothing is flagged unless a likelihood-ratio test shows
that ε is above 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, log_softmax, softmax

from conceptviews.auditing.results import SuspectLabel, SuspectLabels
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.minimizing import lbfgs
from conceptviews_shared.stats.rates import design_effect
from conceptviews_shared.stats.units import Units
from conceptviews_shared.views.view import UNLABELLED, View

COLUMNS = ("object", "label", "suggested", "score", "flagged")
# Rows with such scores must carry the suggested class this many times as often as the given one.
MIN_ODDS = 7
# No calibration fits exactly, and what it misses can pass for a floor, so the level is low.
_NOISE_LEVEL = 1e-5
# The bounds on ε in the fits with wrong labels and without.
_MOST_LOG_ODDS = (-0.5, -20)
# Many models overstate their surest scores, so a second calibration flattens logits from about
# here. It can also mimic a true floor, which therefore need only remain at a lenient level.
_BEND, _BENT_LEVEL = 4, 0.1
# A log-probability below this is a probability of 0.
_ZERO = -100
_FITTED_LOGITS = 500_000
_LISTED = 24


@dataclass(frozen=True, eq=False)
class Ranking:
    """The labelled rows, the most suspect first. All arrays are in that order."""

    rows: Indices
    suggested: Indices
    """The likeliest class other than the label."""
    scores: Floats
    """1 less the probability of the label."""
    flagged: Flags

    @property
    def flagged_rows(self) -> Indices:
        return self.rows[self.flagged]

    def table(self, view: View) -> Iterator[tuple[object, ...]]:
        labels = np.asarray(view.labels)[self.rows]
        columns = self.rows, labels, self.suggested, self.scores, self.flagged
        for row, label, suggested, *rest in zip(*(each.tolist() for each in columns), strict=True):
            yield view.object_name(row), view.classes[label], view.classes[suggested], *rest

    def summary(self, view: View) -> SuspectLabels:
        places = np.flatnonzero(self.flagged)
        listed = [
            SuspectLabel(
                row=self.rows[at], suggested=view.classes[self.suggested[at]], score=self.scores[at]
            )
            for at in places[:_LISTED]
        ]
        cut_off = self.scores[places[-1]] if len(places) else None
        return SuspectLabels(flagged=len(places), cut_off=cut_off, most_suspect=listed)


class Tail(NamedTuple):
    """How much a model's lowest logits are believed."""

    lowest: float
    """The log-probability that stands for all below it."""
    is_bent: bool

    def apply(self, logits: Floats) -> Floats:
        logs = np.maximum(log_softmax(logits, axis=1), self.lowest)
        gaps = logs.max(axis=1, keepdims=True) - logs
        return -_BEND * np.log1p(gaps / _BEND) if self.is_bent else -gaps


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The share of labels that was replaced at random, and the calibration of the logits."""

    tail: Tail
    noise: float
    scale: float
    biases: Floats
    loss: float
    """The negative log-likelihood of the labels that it was fitted to."""

    def probabilities(self, logits: Floats) -> Floats:
        """Each row's probability of truly having each class."""
        return softmax(self.scale * self.tail.apply(logits) + self.biases, axis=1)

    def chances(self, probabilities: Floats) -> tuple[Floats, Floats]:
        """The chances that a row gets such a label rightly, and that it gets it by mistake."""
        others = len(self.biases) - 1
        return (1 - self.noise) * probabilities, self.noise * (1 - probabilities) / others


def rank_labels(view: View, units: Units, explained: Flags, seed: int) -> Ranking:
    """Rank all labels, and flag those with evidence against them.

    The `explained` rows lie in a confirmed slice. That accounts for their errors, so they are
    neither evidence of wrong labels nor flagged.
    """
    assert view.labels is not None
    labelled = view.labels != UNLABELLED
    if not view.has_scores:  # Then the model is sure of each prediction, and no label is flagged.
        rows = np.flatnonzero(labelled)
        rows = rows[np.argsort(view.predictions[rows] == view.labels[rows], kind="stable")]
        missed = (predicted := view.predictions[rows]) != view.labels[rows]
        suggested = np.where(missed, predicted, predicted == 0)
        return Ranking(rows, suggested, missed.astype(float), np.zeros(len(rows), bool))
    eligible = labelled & ~explained
    model = _confirmed_noise(view, np.flatnonzero(eligible), units, seed)
    log_probabilities, wrong = np.zeros((2, len(view)))
    suggested = np.empty(len(view), np.int64)
    for block in view.blocks():
        logits, labels = view.logits_of(block).astype(float), view.labels[block]
        at_label = np.arange(len(labels)), labels
        log_probabilities[block] = log_softmax(logits, axis=1)[at_label]
        if model:
            right, mistaken = model.chances(model.probabilities(logits))
            seen = right + mistaken
            is_rare = MIN_ODDS * seen[at_label] <= seen.max(axis=1)
            wrong[block] = is_rare * mistaken[at_label] / seen[at_label]
        logits[at_label] = -np.inf
        suggested[block] = logits.argmax(axis=1)
    flagged = _best_cut(wrong * eligible) & (view.predictions != view.labels)
    rows = np.flatnonzero(labelled)[np.argsort(log_probabilities[labelled], kind="stable")]
    return Ranking(rows, suggested[rows], -np.expm1(log_probabilities[rows]), flagged[rows])


def _best_cut(wrong: Floats) -> Flags:
    """The rows to flag for the highest expected F1, given each label's chance of being wrong."""
    ordered = np.sort(wrong)[::-1]
    expected_f1 = ordered.cumsum() / (np.arange(1, len(wrong) + 1) + wrong.sum())
    return (wrong >= ordered[expected_f1.argmax()]) & (ordered[0] > 0.5)


def _confirmed_noise(view: View, rows: Indices, units: Units, seed: int) -> NoiseModel | None:
    """The fitted model, if these rows show a floor of errors beyond chance."""
    assert view.labels is not None
    count = _FITTED_LOGITS // len(view.classes) + 1000
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:count])
    logits, labels = view.logits_of(rows).astype(float), view.labels[rows]
    logits -= logits.max(axis=1, keepdims=True)
    # Hard predictions in the form of logits cannot tell a floor from a slope.
    if len(np.unique(logits)) <= 2:
        return None
    # Where no tree or neighbour votes for a class, its chance is below one vote, and not 0.
    logs = log_softmax(logits, axis=1)
    lowest = logs[logs > _ZERO].min() - np.log(2)
    effect = design_effect(view.predictions[rows] != labels, units.take(rows))

    def p_value(noisy: float, clean: float) -> float:
        # ε = 0 lies on the edge of its range, which halves the p-value.
        return chdtrc(1, 2 * max(0, clean - noisy) / effect) / 2

    noisy, clean = (_fit(logits, labels, Tail(lowest, False), most) for most in _MOST_LOG_ODDS)
    if p_value(noisy.loss, clean.loss) > _NOISE_LEVEL:
        return None
    bent, bent_clean = (_fit(logits, labels, Tail(lowest, True), most) for most in _MOST_LOG_ODDS)
    if p_value(min(noisy.loss, bent.loss), min(clean.loss, bent_clean.loss)) > _BENT_LEVEL:
        return None
    return bent if p_value(bent.loss, noisy.loss) <= _NOISE_LEVEL else noisy


def _fit(logits: Floats, labels: Indices, tail: Tail, max_log_odds: float) -> NoiseModel:
    """Maximum likelihood, with a standard normal prior on the biases for the small classes."""
    logits = np.asfortranarray(tail.apply(logits))  # Sums over a few classes are then quick.
    spread, classes = float(logits.std(axis=1).mean()), logits.shape[1]
    at_label = np.arange(len(labels)), labels

    def unpack(free: Floats, loss: float = 0) -> NoiseModel:
        scale = float(np.exp(free[1])) / spread
        return NoiseModel(tail, float(expit(free[0])), scale, free[2:], loss)

    def loss_and_gradient(free: Floats) -> tuple[float, Floats]:
        model = unpack(free)
        probabilities = softmax(model.scale * logits + model.biases, axis=1)
        right, mistaken = model.chances(own := probabilities[at_label])
        seen = right + mistaken
        probabilities[at_label] -= 1
        by_row = (1 - model.noise * classes / (classes - 1)) * own / seen
        by_noise = np.sum(model.noise - mistaken / seen)
        by_scale = by_row @ np.einsum("rc,rc->r", probabilities, logits)
        gradient = np.r_[by_noise, model.scale * by_scale, by_row @ probabilities + model.biases]
        return model.biases @ model.biases / 2 - np.log(seen).sum(), gradient

    bounds = [(-20, max_log_odds), (-6, 6), *[(None, None)] * classes]
    start = np.r_[min(-3, max_log_odds), np.zeros(classes + 1)]
    fitted = lbfgs(loss_and_gradient, start, bounds=bounds, tol=1e-7)
    return unpack(fitted.x, fitted.fun)
