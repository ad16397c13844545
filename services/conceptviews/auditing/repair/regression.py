"""A logistic regression that starts from a model's logits."""

from collections.abc import Iterator

import numpy as np

from conceptviews_shared.blocks import blocks_of
from conceptviews_shared.stats.arrays import Floats, Indices
from conceptviews_shared.stats.minimizing import lbfgs

# The first few steps mend the scale of the logits, which changes the curvatures.
_STEPS = 6, 100
# A log-likelihood that rises by less than this in a step has risen by nothing that data can show.
_LEAST_GAIN = 0.01
# SciPy's tolerance is a share of the loss. On top of this constant, it is close to an absolute one.
_BASE = 1e4
# So many logits stay in the processor's cache, and so many rows keep the products efficient.
_CELLS_AT_ONCE, _FEWEST_ROWS = 2**17, 256


def regress(
    logits: Floats,
    inputs: Floats,
    penalties: Floats,
    labels: Indices,
    weights: Floats,
    offsets: Floats | None = None,
) -> tuple[float, Floats]:
    """The scale and change that make scale · logits + inputs @ change + offsets fit the labels.

    Each input's change has a ridge penalty of its own, and the scale's logarithm has the penalty 1.
    """
    weights, classes = weights.astype(np.float32), logits.shape[1]
    runs = list(blocks_of(len(labels), classes, max(_CELLS_AT_ONCE, _FEWEST_ROWS * classes)))
    # With the classes first, sums over them run along whole rows, which is several times as fast.
    centred = [
        np.ascontiguousarray((logits[run] - logits[run].mean(axis=1, keepdims=True)).T, np.float32)
        for run in runs
    ]
    penalties = np.append(1, np.tile(penalties, classes))

    def answers(point: Floats) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
        """For each run of rows, its scaled logits, probabilities and log-likelihoods."""
        scale, change = np.float32(np.exp(point[0])), point[1:].reshape(classes, -1).astype("f4")
        for run, old in zip(runs, centred, strict=True):
            new = np.dot(change, inputs[run].T)
            new += (scaled := scale * old)
            if offsets is not None:
                new += offsets[:, None]
            new -= new.max(axis=0)
            own = new[labels[run], np.arange(new.shape[1])]
            # Subnormal numbers would slow the products down.
            sums = np.exp(np.maximum(new, -40, out=new), out=new).sum(axis=0)
            yield run, scaled, np.multiply(new, 1 / sums, out=new), own - np.log(sums)

    def loss_and_gradient(steps: Floats) -> tuple[float, Floats]:
        gradient = penalties * (point := start + units * steps)
        loss, slopes = _BASE + gradient @ point / 2, np.zeros((classes, inputs.shape[1]), "f4")
        for run, scaled, residuals, likelihoods in answers(point):
            residuals[labels[run], np.arange(len(likelihoods))] -= 1
            residuals *= weights[run]
            loss -= weights[run] @ likelihoods.astype(float)
            gradient[0] += np.vdot(residuals, scaled)
            slopes += residuals @ inputs[run]
        gradient[1:] += slopes.ravel()
        return float(loss), units * gradient

    def curvatures(point: Floats) -> Floats:
        found = penalties.astype(float)
        for run, scaled, chances, _ in answers(point):
            weighted = chances * weights[run]
            found[0] += np.vdot(weighted, np.square(scaled - np.sum(chances * scaled, axis=0)))
            found[1:] += ((weighted * (1 - chances)) @ np.square(inputs[run])).ravel()
        return found

    start = np.zeros(len(penalties))
    for most in _STEPS:
        # In these units the loss curves alike along all parameters, for rare classes too.
        units, options = curvatures(start) ** -0.5, {"maxiter": most, "ftol": _LEAST_GAIN / _BASE}
        start = start + units * lbfgs(loss_and_gradient, np.zeros_like(start), options=options).x
    return float(np.exp(start[0])), start[1:].reshape(classes, -1).T
