"""The Gromov-Wasserstein loss between two spaces, as the paper's scripts define it.

With uniform weights, loss(T) = Σ (D[i, j] - E[k, l])² · T[i, k] · T[j, l] (Mémoli 2011; Peyré,
Cuturi and Solomon 2016). No solver is sure to find the best coupling T, so lower is better.
"""

import os
import warnings
from dataclasses import dataclass
from math import lcm
from operator import itemgetter
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.distances import ROUNDING, Space
from conceptviews.comparison.frank_wolfe import best_partners, sketch_of
from conceptviews.comparison.results import Solver
from conceptviews_shared.stats.arrays import Indices
from conceptviews_shared.threads import one_blas_thread

POT_STEPS = 10_000
POT_PIVOTS = 10**9
_DECIMALS = 12
_MAX_ANCHORS = 64
_MOST_COPIES = 100
_LEAST_GAIN = 0.0025


@dataclass(frozen=True)
class Loss:
    """The exact loss of the coupling that was found."""

    max_scaled: float
    mean_scaled: float
    """Scaling a space does not change which coupling is best, so one search gives both."""
    converged: bool


def solve_coupling(first: Space, second: Space, solver: Solver = "auto") -> Loss:
    size = lcm(len(first), len(second))
    if solver == "pot":
        product, converged = _by_pot(first, second)
    elif size <= max(len(first), len(second), _MOST_COPIES):
        # The best coupling of unequal sizes pairs equally many copies of their points.
        product, converged, _ = _by_permutation(first.repeated(size), second.repeated(size))
    else:
        product, converged = _by_transport(*sorted([first, second], key=len))
    means = (float(space.row_means.mean()) or 1 for space in (first, second))
    return Loss(_loss(first, second, product), _loss(first, second, product, *means), converged)


def _loss(first: Space, second: Space, product: float, unit: float = 1, other: float = 1) -> float:
    """From `product`, which is Σ D[i, j] · E[k, l] · T[i, k] · T[j, l], and the two units."""
    squares = first.mean_square / unit**2 + second.mean_square / other**2
    return max(0.0, round(squares - 2 * product / (unit * other), _DECIMALS))


def _by_permutation(first: Space, second: Space) -> tuple[float, bool, Indices]:
    """The product, whether the search converged, and each point's partner."""

    def tried(partners: Indices) -> tuple[float, Indices]:
        return first.mean_product(second, partners), partners

    # Rows often correspond as they stand, and a shuffled copy is undone by the mean distances.
    by_remoteness = np.argsort(second.row_means)[np.argsort(np.argsort(first.row_means))]
    guesses = sorted(map(tried, [np.arange(len(first)), by_remoteness]), key=lambda each: -each[0])
    product, partners = guesses[0]
    if len(first) < 3 or _loss(first, second, product) == 0:
        return product, True, partners
    if (isometry := _isometry(first, second)) is not None:
        product, partners = max(guesses[0], tried(isometry), key=itemgetter(0))
        if _loss(first, second, product) == 0:
            return product, True, partners
    # BLAS rounds differently on more threads, and the last bit can lead to another optimum.
    with one_blas_thread():
        ascent = best_partners(sketch_of(first), sketch_of(second), [each for _, each in guesses])
    product, partners = max((product, partners), tried(ascent.partners), key=itemgetter(0))
    return product, ascent.converged, partners


def _by_transport(fewer: Space, more: Space) -> tuple[float, bool]:
    """Pair `more` with copies of `fewer`, and take exact Frank-Wolfe steps from there.

    Some points have one copy more than others. The first step evens out their weights.
    """
    from scipy.sparse import csr_array

    _, converged, partners = _by_permutation(fewer.repeated(size := len(more)), more)
    coupling = csr_array((np.full(size, 1 / size), (np.arange(size) % len(fewer), partners)))
    d, e = fewer.distances.astype(np.float64), more.distances.astype(np.float64)
    with one_blas_thread():
        gradient, product, gain = d @ (coupling @ e), -np.inf, np.inf
        while gain > _LEAST_GAIN * _loss(fewer, more, max(product, 0)) + ROUNDING**2:
            coupling = csr_array(_pot().emd([], [], gradient.max() - gradient, POT_PIVOTS))
            gradient = d @ (coupling @ e)
            gain = (reached := float((coupling * gradient).sum())) - product
            product = max(product, reached)
    return product, converged


def _pot() -> ModuleType:
    for backend in ("TENSORFLOW", "PYTORCH", "JAX", "CUPY"):  # POT imports all that it finds.
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{backend}", "1")
    import ot

    return ot


def _by_pot(first: Space, second: Space) -> tuple[float, bool]:
    d, e = first.distances.astype(np.float64), second.distances.astype(np.float64)
    solve, ends = _pot().gromov.gromov_wasserstein, []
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
