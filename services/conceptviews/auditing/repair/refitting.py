"""A head fitted anew by logistic regression, and held near the old one.

logits = s · old logits + activations @ change + shift, with a ridge penalty on the change. The old
head learned from far more objects than a repair has, so it is the prior, and not zero.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.utils.extmath import randomized_svd

from conceptviews.auditing.slices.outcomes import Floats, Indices
from conceptviews_shared.views.view import LinearHead

_MOST_AXES = 256
_MOST_STEPS = 100
# About p · (1 - p) for a usual object. It only sets the size of the optimiser's first steps.
_CURVATURE = 0.02


class Lessons(NamedTuple):
    """What a head is fitted to."""

    activations: Floats
    labels: Indices
    weights: Floats
    penalty: float
    """How firmly the head is held near the old one."""


def refit(old: LinearHead, lessons: Lessons) -> LinearHead:
    """A class with no lesson keeps its weights, but for s. A head without a bias gets none."""
    taught, labels = np.unique(lessons.labels, return_inverse=True)
    weights, picked = lessons.weights.astype(np.float32), (np.arange(len(labels)), labels)
    inputs, penalties, to_head = _axes(lessons, has_bias=bool(old.bias.any()))
    before = lessons.activations @ old.weights[taught].T + old.bias[taught]
    before -= before.mean(axis=1, keepdims=True)
    unit = float(np.sqrt(_CURVATURE * weights @ np.square(before).mean(axis=1) + 1))

    def loss_and_slope(point: Floats) -> tuple[float, Floats]:
        log_scale, change = point[0] / unit, point[1:].reshape(-1, len(taught)).astype(np.float32)
        scaled = np.float32(np.exp(log_scale)) * before
        logs = log_softmax(scaled + inputs @ change, axis=1)
        misses, held = np.exp(logs), penalties[:, None] * change
        misses[picked] -= 1
        misses *= weights[:, None]
        loss = (np.vdot(held, change) + log_scale**2) / 2 - weights @ logs[picked].astype(float)
        along_scale = (np.vdot(misses, scaled) + log_scale) / unit
        return loss, np.append(along_scale, inputs.T @ misses + held).astype(float)

    start, options = np.zeros(1 + len(penalties) * len(taught)), {"maxiter": _MOST_STEPS}
    best = minimize(loss_and_slope, start, jac=True, method="L-BFGS-B", tol=1e-6, options=options).x
    head = np.exp(best[0] / unit) * np.column_stack(old)
    head[taught] += (to_head @ best[1:].reshape(-1, len(taught))).T
    return LinearHead(head[:, :-1].astype(np.float32), head[:, -1].astype(np.float32))


def _axes(lessons: Lessons, *, has_bias: bool) -> tuple[Floats, Floats, Floats]:
    """The lessons on their principal axes, each axis's penalty, and the axes as weights and bias.

    The axes are scaled so that the loss curves alike along all, which saves most of the steps.
    """
    rows, count = lessons.activations, min(_MOST_AXES, *lessons.activations.shape)
    mean = rows.mean(axis=0) * has_bias
    # The columns of a table come in any units, and a neuron that seldom fires must not be blown up.
    spreads = np.sqrt(np.square(rows - mean).mean(axis=0))
    spreads = spreads + np.median(spreads) + np.finfo(np.float32).eps
    standard = (rows - mean) / spreads
    standard /= (size := np.sqrt(np.square(standard).sum(axis=1).mean()) / 16 or 1)
    _, lengths, turns = randomized_svd(standard, count, n_iter=1, random_state=0)
    axes = np.vstack([(turns / spreads / size).T, -(turns / spreads / size) @ mean])
    penalties = np.full(count, lessons.penalty)
    if has_bias:
        axes = np.column_stack([axes, np.arange(len(axes)) == len(axes) - 1])
        lengths, penalties = np.append(lengths, len(rows) ** 0.5), np.append(penalties, 1)
    steps = 1 / np.sqrt(_CURVATURE * lessons.weights.mean() * lengths**2 + penalties)
    axes = (axes * steps).astype(np.float32)
    return rows @ axes[:-1] + axes[-1], (penalties * steps**2).astype(np.float32), axes
