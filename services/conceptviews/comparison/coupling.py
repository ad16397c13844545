"""The Gromov-Wasserstein loss between two spaces, as the paper's scripts define it.

With uniform weights, loss(T) = Σ (D[i, j] - E[k, l])² · T[i, k] · T[j, l] (Mémoli 2011; Peyré,
Cuturi and Solomon 2016). No solver is sure to find the best coupling T, so lower is better.
"""

import os
import warnings
from dataclasses import dataclass
from math import lcm

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.distances import ROUNDING, Space
from conceptviews.comparison.frank_wolfe import best_partners, sketch_of
from conceptviews.comparison.results import Solver
from conceptviews_shared.threads import one_blas_thread

POT_STEPS = 10_000
POT_PIVOTS = 10**9
_DECIMALS = 12
_MAX_ANCHORS = 64
_MOST_COPIES = 100


@dataclass(frozen=True)
class Loss:
    """The exact loss of the coupling that was found."""

    max_scaled: float
    mean_scaled: float
    """Scaling a space does not change which coupling is best, so one search gives both."""
    converged: bool


def solve_coupling(first: Space, second: Space, solver: Solver = "auto") -> Loss:
    size = lcm(len(first), len(second))
    if solver == "auto" and (len(first) == len(second) or size <= _MOST_COPIES):
        # The best coupling of unequal sizes pairs equally many copies of their points.
        product, converged = _by_permutation(first.repeated(size), second.repeated(size))
    else:
        product, converged = _by_pot(first, second)
    means = (float(space.row_means.mean()) or 1 for space in (first, second))
    return Loss(_loss(first, second, product), _loss(first, second, product, *means), converged)


def _loss(first: Space, second: Space, product: float, unit: float = 1, other: float = 1) -> float:
    """From `product`, which is Σ D[i, j] · E[k, l] · T[i, k] · T[j, l], and the two units."""
    squares = first.mean_square / unit**2 + second.mean_square / other**2
    return max(0.0, round(squares - 2 * product / (unit * other), _DECIMALS))


def _by_permutation(first: Space, second: Space) -> tuple[float, bool]:
    # Rows often correspond as they stand, and a shuffled copy is undone by the mean distances.
    by_remoteness = np.argsort(second.row_means)[np.argsort(np.argsort(first.row_means))]
    guesses = [np.arange(len(first)), by_remoteness]
    products = [first.mean_product(second, guess) for guess in guesses]
    if len(first) < 3 or _loss(first, second, max(products)) == 0:
        return max(products), True
    if (partners := _isometry(first, second)) is not None:
        products.append(first.mean_product(second, partners))
        if _loss(first, second, products[-1]) == 0:
            return products[-1], True
    if products[1] > products[0]:
        guesses.reverse()
    # BLAS rounds differently on more threads, and the last bit can lead to another optimum.
    with one_blas_thread():
        ascent = best_partners(sketch_of(first), sketch_of(second), guesses)
    return max(*products, first.mean_product(second, ascent.partners)), ascent.converged


def _by_pot(first: Space, second: Space) -> tuple[float, bool]:
    for backend in ("TENSORFLOW", "PYTORCH", "JAX", "CUPY"):  # POT imports all that it finds.
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{backend}", "1")
    from ot.gromov import gromov_wasserstein as solve

    d, e = first.distances.astype(np.float64), second.distances.astype(np.float64)
    ends = []
    # POT's own start, the uniform coupling, is a stationary point of any symmetric space.
    for start in [None, np.eye(len(d)) / len(d)] if len(d) == len(e) else [None]:
        # A warning is POT's only word on an inner solver that gave up before the last step.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            coupling, log = solve(
                d,
                e,
                G0=start,
                symmetric=True,
                log=True,
                max_iter=POT_STEPS,
                numItermaxEmd=POT_PIVOTS,
            )
        gave_up = any("numItermax" in str(warning.message) for warning in caught)
        converged = len(log["loss"]) <= POT_STEPS and not gave_up
        ends.append((float(np.vdot(d @ coupling, coupling @ e)), converged))
    return max(ends)


def _isometry(first: Space, second: Space) -> NDArray[np.int64] | None:
    """A guess at partners that keep every distance, or None. The spaces are of one size.

    It undoes the shuffle of a symmetric space, in which mean distances do not tell points apart.
    A point's partner has its mean distance, and its distance to each anchor. Where that leaves a
    choice, the first is taken, and the pair becomes an anchor. No choice is taken back.
    """
    partners, free = np.empty(len(first), np.int64), np.ones(len(first), np.bool_)
    anchors: list[int] = []
    for point, mean in enumerate(first.row_means):
        fitting = np.flatnonzero(free & (np.abs(second.row_means - mean) < ROUNDING))
        for anchor in anchors:
            gaps = second.distances[partners[anchor], fitting] - first.distances[anchor, point]
            fitting = fitting[np.abs(gaps) < ROUNDING]
        if not len(fitting):
            return None
        partners[point], free[fitting[0]] = fitting[0], False
        if len(anchors) < _MAX_ANCHORS and second.distances[fitting[0], fitting].max() > ROUNDING:
            anchors.append(point)
    return partners
