"""Fitting a new head by logistic regression, with a penalty for leaving the old one.

logits = scale · old logits + activations @ change + shift, with a ridge penalty on the change. The
old head learned from far more rows than a repair has, so it is the prior, and not zero.
"""

from typing import NamedTuple

import numpy as np

from conceptviews.auditing.repair.regression import regress
from conceptviews.auditing.slices.whitening import leading_axes
from conceptviews_shared.stats.arrays import Floats, Indices
from conceptviews_shared.views.view import LinearHead, View

_MOST_AXES = 256
_BALANCING_ROUNDS = 3
_STANDARD_ERRORS = 4
# Nobody chooses to miss nearly all of a class, so a lower recall is a failure and no preference.
_LOWEST_CHOSEN_RECALL = 0.1


class TrainingSet(NamedTuple):
    """What a head is fitted to. The rows need not be the view's own."""

    activations: Floats
    labels: Indices
    weights: Floats
    penalty: float
    """How firmly the head is held near the old one."""


def fit_head(view: View, training: TrainingSet) -> LinearHead:
    """Fit a head in place of the view's, for use at the view's threshold.

    A class with no rows keeps its weights, apart from the scale. A head without a bias gets none.
    """
    old, has_bias = view.head, bool(view.head.bias.any())
    present, labels = np.unique(training.labels, return_inverse=True)
    inputs, penalties, to_head = _principal_axes(training, has_bias)
    # The fit is best where the classes meet, so the threshold is moved there, and back afterwards.
    cutoff = np.zeros(len(old.bias), np.float32)
    cutoff[-1] = view.cutoff
    moved, fixed = cutoff * has_bias, cutoff * (not has_bias)
    logits = training.activations @ old.weights[present].T + (old.bias - moved)[present]
    scale, change = regress(logits, inputs, penalties, labels, training.weights, -fixed[present])
    head = scale * np.column_stack([old.weights, old.bias - moved])
    head[present] += (to_head @ change).T
    return LinearHead(head[:, :-1].astype(np.float32), (head[:, -1] + moved).astype(np.float32))


def class_weights(view: View, activations: Floats, labels: Indices) -> Floats:
    """The weight of each class under which the view's head is calibrated on these rows.

    A model that was trained with class weights, or that has a threshold, prefers some mistakes to
    others. A fit without these weights would undo that choice, and give up the rare classes.
    """
    logits, weights = view.head.logits(activations), np.ones(len(view.classes))
    logits[:, -1] -= view.cutoff
    right, sizes = np.bincount(labels, logits.argmax(axis=1) == labels), np.bincount(labels)
    counted = (right >= _LOWEST_CHOSEN_RECALL * sizes)[labels]
    present, codes = np.unique(labels[counted], return_inverse=True)
    if len(present) < 2:
        return weights
    constant = np.ones((len(codes), 1), np.float32)
    logits, logs = logits[counted][:, present], np.zeros(len(present))
    # Weighing a class by w adds log w to its best bias, but only roughly, hence the rounds.
    for _ in range(_BALANCING_ROUNDS):
        of_rows = np.exp(logs)[codes]
        logs -= regress(logits, constant, np.ones(1), codes, of_rows / of_rows.mean())[1][0]
    kept = np.exp(_without_noise(logs, codes, logits.argmax(axis=1)))
    weights[present] = kept / kept[codes].mean()
    return weights


def _without_noise(log_weights: Floats, labels: Indices, predicted: Indices) -> Floats:
    """The part of the log-weights that follows the classes' sizes or is far beyond chance.

    Class weights and resampling give the first, and a chosen operating point the second. The rest
    is an accident of training, which a new head should be free to correct.
    """
    sizes, wrong = np.bincount(labels), predicted != labels
    errors = np.bincount(np.append(labels[wrong], predicted[wrong]), minlength=len(sizes))
    precision = np.sqrt(errors / 2 + 1)
    design = np.column_stack([np.ones(len(sizes)), np.log(sizes)])
    trend = design @ np.linalg.lstsq(design * precision[:, None], log_weights * precision)[0]
    scores = np.abs((log_weights - trend) * precision).clip(_STANDARD_ERRORS)
    kept = trend + (log_weights - trend) * (1 - (_STANDARD_ERRORS / scores) ** 2)
    # Among several classes, people favour some, and hold one back only for being large. One that
    # falls far below that has a kind of input that training lacked.
    lowest = np.median(kept) + np.log(np.minimum(1, np.median(sizes) / sizes) / 2)
    return kept.clip(lowest) if len(sizes) > 2 else kept


def _principal_axes(training: TrainingSet, has_bias: bool) -> tuple[Floats, Floats, Floats]:
    """The rows on their principal axes, each axis's penalty, and the axes as weights and bias.

    The loss hardly couples these axes, which saves most of the steps.
    """
    rows, count = training.activations, min(_MOST_AXES, *training.activations.shape)
    mean = rows.mean(axis=0) * has_bias
    standard = rows - mean
    # The columns of a table come in any units, and a neuron that seldom fires must not be blown up.
    deviations = np.sqrt(np.einsum("rf,rf->f", standard, standard) / len(rows))
    spreads = deviations + np.median(deviations) + np.finfo(np.float32).eps
    spreads *= np.linalg.norm(deviations / spreads) / 16 or 1
    standard /= spreads
    turns = leading_axes(standard, count)[1]
    axes = np.vstack([(turns / spreads).T, -(turns / spreads) @ mean])
    penalties = np.full(count, training.penalty)
    if has_bias:
        axes = np.column_stack([axes, np.arange(len(axes)) == len(axes) - 1])
        penalties = np.append(penalties, 1)
    axes = axes.astype(np.float32)
    return rows @ axes[:-1] + axes[-1], penalties, axes
