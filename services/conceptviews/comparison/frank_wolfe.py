"""The permutation that best matches two spaces of one size.

The square loss is a constant less 2·⟨D, P E Pᵀ⟩ / n², for distances D and E and a coupling P. For
Euclidean distances that product is convex in P, so a permutation is optimal and every Frank-Wolfe
step is a whole one. With the sketches (U, u) and (V, v) the product is, up to a constant,
|UᵀPV|² + 2n·uᵀPv. So all that a step needs of the last one is the small matrix UᵀPV.
"""

from collections.abc import Iterator
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.auction import auction
from conceptviews.comparison.sketch import Sketch

MAX_STEPS = 200
_SCOUTS = 400
_FINALISTS = 5
_MIRRORED_AXES = 4
_FIRST_INCREMENT = 0.05
_FINEST_INCREMENT = 1e-5
_PRECISION = 0.005
# The gains of so many points stay in the processor's cache.
_PART = 1024
# On all points the optimum is near, so a step goes on in the direction of the last.
_MOMENTUM = 0.7

Indices = NDArray[np.int64]


class Ascent:
    """Each step is an auction from the last one's prices.

    Its increment falls whenever a step gains little, until it is a small part of what the fit
    still lacks.
    """

    def __init__(
        self, first: Sketch, second: Sketch, alignment: NDArray, partners: Indices | None = None
    ) -> None:
        self.partners = np.arange(len(first)) if partners is None else partners
        self.alignment = self._aim = alignment
        """UᵀPV / n."""
        self.fit = -np.inf
        """The product over its Cauchy-Schwarz bound, so at most 1."""
        self.converged = False
        self._first, self._second, self._in_parts = first, second, len(first) > _PART
        self._bound = _magnitude(first) * _magnitude(second) or 1
        self._columns = np.column_stack([second.axes, second.remoteness]).astype(np.float32)
        self._prices = np.zeros(len(first), np.float32)
        self._increment, self._steps = _FIRST_INCREMENT, 0
        self._random = np.random.default_rng(0)

    def climb(self, until: float = 0) -> Self:
        """To the top, or until the increment has fallen below `until`."""
        while not self.converged and self._increment >= until and self._steps < MAX_STEPS:
            gain = self._step()
            finest = max(_PRECISION * (1 - self.fit), _FINEST_INCREMENT)
            if gain < max(finest / 2, self._increment / (20 if self._in_parts else 50)):
                self.converged = bool(self._increment <= finest)
                self._increment = max(self._increment / 3, 0.9 * finest)
        return self

    def _step(self) -> float:
        first, second = self._first, self._second
        rows = np.column_stack([first.axes @ self._aim, first.remoteness]) / self._bound
        found = self._assign(rows.astype(np.float32))
        aligned = _alignment(first, second, found)
        along = np.mean(first.remoteness * second.remoteness[found])
        gain = (reached := (np.square(aligned).sum() + 2 * along) / self._bound) - self.fit
        self._aim = self.alignment
        if gain > 0:
            momentum = _MOMENTUM if self._steps and self._in_parts else 0
            self._aim = aligned + momentum * (aligned - self.alignment)
            self.partners, self.alignment, self.fit = found, aligned, reached
        self._steps += 1
        return gain

    def _assign(self, rows: NDArray[np.float32]) -> Indices:
        """Points swap partners only within parts, which are drawn anew in each step.

        That costs n · _PART where one auction costs n². Most swaps that help are between pairs
        that lie close together, so those share a part once the pairs mean something.
        """
        if not self._in_parts:
            return auction(rows @ self._columns.T, self._prices, self._increment)
        found = self.partners.copy()
        if self._steps:
            places = rows / (rows.std() or 1) + self._columns[found] / (self._columns.std() or 1)
        else:
            places = self._random.random((len(rows), 1))
        for part in _parts(places, np.arange(len(rows)), self._random):
            prices = self._prices[columns := found[part]]
            usual = prices.mean()
            found[part] = columns[
                auction(rows[part] @ self._columns[columns].T, prices, self._increment)
            ]
            self._prices[columns] = prices + (usual - prices.mean())
        self._prices -= self._prices.min()
        return found


def best_partners(first: Sketch, second: Sketch, guesses: list[Indices]) -> Ascent:
    """The problem has many local optima, so a few hundred points scout each start for the rest.

    Only the starts that lead at the coarsest increment are followed to the top.
    """
    scouts = np.random.default_rng(0).permutation(len(first))[:_SCOUTS]
    few_first, few_second = first.of(scouts), second.of(guesses[0][scouts])
    starts = [*(_alignment(first, second, guess) for guess in guesses), *_mirrors(first, second)]
    heats = [Ascent(few_first, few_second, start).climb(until=_FIRST_INCREMENT) for start in starts]
    finalists = sorted(heats, key=lambda ascent: -ascent.fit)[:_FINALISTS]
    best = max((each.climb() for each in finalists), key=lambda ascent: ascent.fit)
    return Ascent(first, second, best.alignment, guesses[0]).climb()


def _parts(places: NDArray, points: Indices, random: np.random.Generator) -> Iterator[Indices]:
    """Halve the points along the line between two of them, and halve the halves."""
    if len(points) <= _PART:
        yield points
        return
    line = np.subtract(*places[random.choice(points, 2, replace=False)])
    for half in np.array_split(points[np.argsort(places[points] @ line)], 2):
        yield from _parts(places, half, random)


def _alignment(first: Sketch, second: Sketch, partners: NDArray[np.int64]) -> NDArray[np.float64]:
    return first.axes.T @ second.axes[partners] / len(first)


def _mirrors(first: Sketch, second: Sketch) -> Iterator[NDArray[np.float64]]:
    """The widest axes laid on each other, in every combination of directions."""
    spreads = first.axes.std(axis=0) * second.axes.std(axis=0)
    for signs in product([1, -1], repeat=min(_MIRRORED_AXES, len(spreads))):
        yield np.diag(np.pad(signs, (0, len(spreads) - len(signs))) * spreads)


def _magnitude(sketch: Sketch) -> float:
    spread = sketch.axes.T @ sketch.axes / len(sketch)
    return float(np.sqrt(np.square(spread).sum() + 2 * np.square(sketch.remoteness).mean()))
