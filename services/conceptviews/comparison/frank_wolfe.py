"""The permutation that best matches two spaces of one size.

The square loss is a constant less 2·⟨D, P E Pᵀ⟩ / n², for distances D and E and a coupling P. For
Euclidean distances that product is convex in P, so a permutation is optimal and every Frank-Wolfe
step is a whole one. With the sketches (U, u) and (V, v) the product is, up to a constant,
|UᵀPV|² + 2n·uᵀPv. So all that a step needs of the last one is the small matrix UᵀPV.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.auction import auction
from conceptviews.comparison.sketch import Sketch

MAX_STEPS = 200
_SCOUTS = 400
_MIRRORED_AXES = 4
_FIRST_INCREMENT = 0.05
_FINEST_INCREMENT = 1e-5
_PRECISION = 0.005


@dataclass(frozen=True, eq=False)
class Ascent:
    partners: NDArray[np.int64]
    alignment: NDArray[np.float64]
    """UᵀPV / n."""
    fit: float
    """The product over its Cauchy-Schwarz bound, so at most 1."""
    converged: bool


def best_partners(first: Sketch, second: Sketch, guesses: list[NDArray[np.int64]]) -> Ascent:
    """The problem has many local optima, so a few hundred points scout each start for the rest."""
    scouts = np.random.default_rng(0).permutation(len(first))[:_SCOUTS]
    few_first, few_second = first.of(scouts), second.of(guesses[0][scouts])
    starts = [*(_alignment(first, second, guess) for guess in guesses), *_mirrors(first, second)]
    scouted = (_ascend(few_first, few_second, start) for start in starts)
    return _ascend(first, second, max(scouted, key=lambda ascent: ascent.fit).alignment)


def _alignment(first: Sketch, second: Sketch, partners: NDArray[np.int64]) -> NDArray[np.float64]:
    return first.axes.T @ second.axes[partners] / len(first)


def _mirrors(first: Sketch, second: Sketch) -> Iterator[NDArray[np.float64]]:
    """The widest axes laid on each other, in every combination of directions."""
    spreads = first.axes.std(axis=0) * second.axes.std(axis=0)
    for signs in product([1, -1], repeat=min(_MIRRORED_AXES, len(spreads))):
        yield np.diag(np.pad(signs, (0, len(spreads) - len(signs))) * spreads)


def _ascend(first: Sketch, second: Sketch, alignment: NDArray[np.float64]) -> Ascent:
    """Each step is an auction from the last one's prices.

    Its increment falls whenever a step gains little, until it is a small part of what the fit
    still lacks.
    """
    n = len(first)
    bound = _magnitude(first) * _magnitude(second) or 1
    columns = np.column_stack([second.axes, second.remoteness]).astype(np.float32)
    gains, prices = np.empty((n, n), np.float32), np.zeros(n, np.float32)
    partners, fit, increment = np.arange(n), -np.inf, _FIRST_INCREMENT
    for _ in range(MAX_STEPS):
        rows = np.column_stack([first.axes @ alignment, first.remoteness]) / bound
        np.matmul(rows.astype(np.float32), columns.T, out=gains)
        found = auction(gains, prices, increment)
        aligned = _alignment(first, second, found)
        along = np.mean(first.remoteness * second.remoteness[found])
        gain = (reached := (np.square(aligned).sum() + 2 * along) / bound) - fit
        if gain > 0:
            partners, alignment, fit = found, aligned, reached
        finest = max(_PRECISION * (1 - fit), _FINEST_INCREMENT)
        if gain < max(finest / 2, increment / 50):
            if increment <= finest:
                return Ascent(partners, alignment, fit, converged=True)
            increment = max(increment / 3, 0.9 * finest)
    return Ascent(partners, alignment, fit, converged=False)


def _magnitude(sketch: Sketch) -> float:
    spread = sketch.axes.T @ sketch.axes / len(sketch)
    return float(np.sqrt(np.square(spread).sum() + 2 * np.square(sketch.remoteness).mean()))
