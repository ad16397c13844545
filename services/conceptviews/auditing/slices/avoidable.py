"""Whether a slice's errors are avoidable: does it say more about the label than the scores do?

Take the class that most of its errors go to, the target. One logistic regression predicts "the
label is the target" from the model's margin for it. A second also knows which rows meet the slice's
condition, in a form that uses no label. If the second is no better, the slice is only hard.
"""

from math import exp
from typing import NamedTuple

import numpy as np

from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.rates import design_effect
from conceptviews_shared.stats.units import Units
from conceptviews_shared.views.view import UNLABELLED, View

# No trained model is perfect, so with enough rows any condition tells something. It must also be
# worth this share of the slice's errors into the target.
MIN_GAIN = 0.05
# A slice was chosen for its errors, from many, so this second claim is held to a low level.
AVOIDABLE_LEVEL = 1e-4
_TESTED_ROWS, _TESTED_LOGITS, _COMPARED_ROWS = 16_000, 10**7, 2000
# A trait is common in a class if this share of the class has it.
_COMMON = 0.25


class Avoidability(NamedTuple):
    avoidable: bool | None
    """None if the view has no scores or no labels."""
    pulls_towards: int | None = None


class Information(NamedTuple):
    """What some features say about the label beyond the model's margin."""

    p_value: float
    gain: float
    """The errors that they would save, as a share of the slice's errors into the target."""

    @property
    def is_avoidable(self) -> bool:
        return self.p_value <= AVOIDABLE_LEVEL and self.gain >= MIN_GAIN


def added_information(
    is_target: Flags, terms: Floats, features: Floats, drawn: Flags, units: Units
) -> Information:
    """A likelihood-ratio test of whether two features tell the label better than the terms alone.

    Args:
        is_target: Whether each row's label is the target.
        terms: From `margin_terms`, and perhaps more columns.
        features: Rows × 2. They must not depend on the labels.
        drawn: The slice's errors into the target.
        units: The independent unit of each row.
    """
    weights = _fit_logistic(terms, is_target, np.zeros(terms.shape[1]))
    both = np.hstack([terms, (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-12)])
    before, after = terms @ weights, both @ _fit_logistic(both, is_target, np.r_[weights, 0, 0])
    if (after - before)[drawn].sum() >= 0:
        return Information(1.0, 0.0)
    ratio = _log_loss(before, is_target) - _log_loss(after, is_target)
    ratio /= design_effect((is_target - expit(before)) * (after - before), units)
    # The model decides at a margin of 0. The chance there sets what each kind of error costs, so
    # that a threshold which was chosen to favour one class is not held against it.
    cost = max(float(expit(weights[0])), 1e-9)
    changed = (before > weights[0]) != (after > weights[0])
    saved = np.abs(expit(after[changed]) - cost).sum() / cost
    # Half the tail of a chi-square with two degrees of freedom, as only one direction counts.
    return Information(exp(-max(0, ratio)) / 2, float(saved / drawn.sum()))


def margin_terms(logits: Floats, target: int, cutoff: float) -> Floats:
    """Rows × 4: a 1, the margin for the target, and two bends for miscalibrated scores."""
    top = (others := np.delete(logits, target, axis=1)).max(axis=1)
    margins = logits[:, target] - top - np.log(np.exp(others.T - top).sum(axis=0, dtype=float))
    margins -= cutoff if target else -cutoff
    margins /= margins.std() or 1
    # Stored by columns, as sums over the rows are then several times as fast.
    return np.array([np.ones(len(margins)), margins, np.tanh(margins), np.abs(margins)]).T


def judge_slice(view: View, condition: Flags, members: Flags, units: Units) -> Avoidability:
    """Whether a slice on metadata, columns or words is avoidable, and what it then pulls towards.

    Args:
        view: The audited view.
        condition: The rows that meet its conditions other than those on the class.
        members: The rows that meet all of them.
        units: The independent unit of each row.
    """
    if view.labels is None or not view.has_scores:
        return Avoidability(None)
    labelled, errors = view.labels != UNLABELLED, members & (view.labels != view.predictions)
    target = int(np.bincount(view.predictions[errors], minlength=1).argmax())
    # Rows that are chosen without regard to their labels leave the regressions sound.
    count = min(_TESTED_ROWS, _TESTED_LOGITS // len(view.classes)) // 2
    rows = np.sort(np.r_[_some(labelled & condition, count), _some(labelled & ~condition, count)])
    terms = margin_terms(view.logits_of(rows), target, view.cutoff)
    # The second feature finds a part of the data in which the scores point the wrong way.
    features, drawn = (
        condition[rows, None] * terms[:, [0, 2]],
        errors & (view.predictions == target),
    )
    is_target = view.labels[rows] == target
    found = added_information(is_target, terms, features, drawn[rows], units.take(rows))
    if not found.is_avoidable:
        return Avoidability(False)
    strength = condition.astype(float)
    return Avoidability(True, pulls_towards(view, view.labels, members, condition, strength))


def pulls_towards(
    view: View, labels: Indices, members: Flags, has_trait: Flags, strength: Floats
) -> int | None:
    """The class that most of a slice's errors go to, if its trait is what draws them there.

    The trait must be common in that class, and without it most of them must not go there.
    """
    errors = members & (labels != view.predictions)
    target = int(np.bincount(view.predictions[errors]).argmax())
    drawn, in_target = errors & (view.predictions == target), has_trait[labels == target]
    if 2 * drawn.sum() <= errors.sum() or in_target.sum() <= _COMMON * len(in_target):
        return None
    rows = _some(labels != UNLABELLED, 10 * _COMPARED_ROWS)
    # The trait's effect on the logits is their slope on it within classes.
    means = np.bincount(labels[rows], strength[rows]) / np.bincount(labels[rows]).clip(1)
    centred = strength[rows] - means[labels[rows]]
    effect = centred @ view.logits_of(rows) / (centred @ centred + 1e-12)
    rows = _some(drawn, _COMPARED_ROWS)
    without = view.logits_of(rows) - np.outer(strength[rows], effect)
    return target if np.mean(view.decide(without) != target) > 0.5 else None


def _some(mask: Flags, count: int) -> Indices:
    """At most that many of the rows, chosen at random but the same each time."""
    rows = np.flatnonzero(mask)
    return np.sort(np.random.default_rng(0).choice(rows, min(count, len(rows)), replace=False))


def _fit_logistic(terms: Floats, outcome: Flags, weights: Floats) -> Floats:
    """Newton's method with step halving. A slight penalty keeps separable classes finite.

    scikit-learn would take longer to import than the audit of a table takes to run.
    """
    penalty = 0.05

    def loss(weights: Floats) -> float:
        return _log_loss(terms @ weights, outcome) + penalty * float(weights @ weights) / 2

    current = loss(weights)
    for _ in range(30):
        chances = expit(terms @ weights)
        hessian = (terms.T * (chances * (1 - chances))) @ terms + penalty * np.eye(len(weights))
        step = np.linalg.solve(hessian, terms.T @ (outcome - chances) - penalty * weights)
        while (lowered := loss(weights + step)) > current + 1e-6:
            step /= 2
        weights, gained, current = weights + step, current - lowered, lowered
        if gained < 1e-3:
            break
    return weights


def _log_loss(log_odds: Floats, outcome: Flags) -> float:
    softplus = log_odds.clip(0) + np.log1p(np.exp(-np.abs(log_odds)))
    return float(softplus.sum() - log_odds @ outcome)


def expit(log_odds: Floats) -> Floats:
    """The logistic function. NumPy vectorises exp, so this is far quicker than SciPy's."""
    # Far below 0 it is cut to 0, since products of tiny numbers are subnormal, and so slow.
    return (log_odds > -17) / (1 + np.exp(-log_odds.clip(-17, 17)))
