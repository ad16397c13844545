"""Our Gromov-Wasserstein solver, which finds the permutation that best matches two spaces.

The square loss is a constant less 2·⟨D, P E Pᵀ⟩ / n², for distances D and E and a coupling P. For
Euclidean distances that product is convex in P, so a permutation is optimal and every Frank-Wolfe
step is a whole one. With low-rank sketches (U, u) and (V, v) of the distances, the product is
|UᵀPV|² + 2n·uᵀPv up to a constant. So a step needs only the small matrix UᵀPV of the last one,
and Bertsekas's auction solves its assignment problem from the last one's prices.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.distances import Space
from conceptviews_shared.fca.kernels.compiling import compiler
from conceptviews_shared.fca.kernels.words import inlined
from conceptviews_shared.stats.arrays import Indices

MAX_STEPS = 200
_TRIAL_POINTS = 256
_FINALISTS = 5
_MIRRORED_AXES = 4
_FIRST_INCREMENT = 0.2
_FINEST_INCREMENT = 1e-5
_PRECISION = 0.005
# The gains of so many points stay in the processor's cache.
_PART = 512
# On all points the optimum is near, so a step goes on in the direction of the last.
_MOMENTUM = 0.7
_PRICE_WAR = 100
"""Bids for each row."""
_LANES = 16
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Sketch:
    """distance[i, j] ≈ remoteness[i] + remoteness[j] - axes[i]·axes[j] + a constant, for i ≠ j."""

    axes: NDArray[np.float64]
    """Points × rank, the widest axis first."""
    remoteness: NDArray[np.float64]
    """Each point's mean distance, less the mean of all."""

    def __len__(self) -> int:
        return len(self.axes)

    def of(self, points: NDArray[np.int64]) -> "Sketch":
        return Sketch(self.axes[points], self.remoteness[points])


def sketch_of(space: Space) -> Sketch:
    return Sketch(space.axes, space.row_means - space.row_means.mean())


class Ascent:
    """One run of Frank-Wolfe steps, each of which is an auction from the last one's prices.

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
        """Take steps until convergence, or until the increment has fallen below `until`."""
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
    """Search for the best permutation from several starts, since there are many local optima.

    Each start is tried coarsely on a few hundred points. The best few are run to convergence there,
    and the best of those on all points.
    """
    few = np.random.default_rng(0).permutation(len(first))[:_TRIAL_POINTS]
    few_first, few_second = first.of(few), second.of(guesses[0][few])
    starts = [*(_alignment(first, second, guess) for guess in guesses), *_mirrors(first, second)]
    trials = [
        Ascent(few_first, few_second, start).climb(until=_FIRST_INCREMENT) for start in starts
    ]
    finalists = sorted(trials, key=lambda ascent: -ascent.fit)[:_FINALISTS]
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


def auction(gains: NDArray, prices: NDArray, increment: float) -> NDArray[np.int64]:
    """A column for each row of `gains` (n × n), whose sum is within n · increment of the most.

    A row without a column takes the one that is best for its price, and raises that price by its
    lead over the second best, plus `increment`. `prices` is updated in place: those that settled a
    similar problem leave few bids to make. All is float32, and n is at least 2.
    """
    columns = np.empty(len(gains), np.int64)
    if not _bid(gains, prices, increment, columns, _PRICE_WAR * len(gains)):
        # Among nearly equal rows prices creep up, so larger bids first bring them close.
        auction(gains, prices, 8 * increment)
        _bid(gains, prices, increment, columns, 2**62)
    return columns


@compiler(fastmath=True)
def _bid(gains: NDArray, prices: NDArray, increment: float, columns: NDArray, bids: int) -> bool:
    """Fill in `columns`, and return whether that took no more than so many bids."""
    n = len(gains)
    holders = np.full(n, -1)
    lanes = np.empty(_LANES, np.float32)
    for newcomer in range(n):
        row = newcomer
        while row >= 0:
            if (bids := bids - 1) < 0:
                return False
            column, lead = _best_column(gains[row], prices, lanes)
            # An outlier's gain and price can be so large that rounding would swallow the bid.
            least = _ROUNDING * (abs(gains[row, column]) + prices[column])
            prices[column] += lead + max(increment, least)
            columns[row] = column
            row, holders[column] = holders[column], row
    prices -= prices.min()
    return True


@inlined
def _best_column(gains: NDArray, prices: NDArray, lanes: NDArray) -> tuple[int, np.float32]:
    """Maxima of every 16th column vectorise, and then only the best lane needs a closer look."""
    lowest = np.float32(-1e30)
    lanes[:] = lowest
    whole = len(gains) - len(gains) % _LANES
    for start in range(0, whole, _LANES):
        some_gains, some_prices = gains[start:], prices[start:]
        for lane in range(_LANES):
            lanes[lane] = max(lanes[lane], some_gains[lane] - some_prices[lane])
    for column in range(whole, len(gains)):
        lanes[column - whole] = max(lanes[column - whole], gains[column] - prices[column])
    best_lane, top, second = 0, lowest, lowest
    for lane in range(_LANES):
        second = max(second, min(top, lanes[lane]))
        if lanes[lane] > top:
            best_lane, top = lane, lanes[lane]
    best, top = best_lane, lowest
    for column in range(best_lane, len(gains), _LANES):
        value = gains[column] - prices[column]
        second = max(second, min(top, value))
        if value > top:
            best, top = column, value
    return best, top - second
