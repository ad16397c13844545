"""The paired test of two models on the same rows, which may come in groups.

Only the rows that one model gets right and the other wrong tell them apart. For independent rows,
this is McNemar's exact test with Tango's (1998) interval. Rows of one unit change together, so
their changes are summed first, and the sums count for as many independent rows as have the same
mean and variance (Durkalski and others, 2003). Ten copies of each row then count as one.
"""

from bisect import bisect_left
from functools import lru_cache
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import betainc, betaln, ndtri, xlog1py, xlogy

from conceptviews_shared.stats.arrays import Indices
from conceptviews_shared.stats.rates import LEVEL, SMALLEST_P


class PairedTest(NamedTuple):
    """Counts of independent rows. The drop in accuracy is (broken - fixed) / size.

    >>> test = PairedTest.of([1] * 7 + [-1] + [0] * 13, np.arange(21))
    >>> test.p_value, [round(end, 3) for end in test.drop_interval()]
    (0.0703125, [0.026, 0.517])
    """

    fixed: float
    broken: float
    size: float
    step: float = 1
    """How many real rows each of these stands for."""

    @classmethod
    def of(cls, losses: ArrayLike, units: Indices) -> Self:
        """Count each row's loss, which is 1 if it broke, -1 if it was fixed, and otherwise 0."""
        _, units, sizes = np.unique(units, return_inverse=True, return_counts=True)
        sums = np.bincount(units, np.asarray(losses, float))
        # Where nothing changed, nothing shows that a unit would not change as a whole.
        amounts = np.abs(sums) if sums.any() else sizes
        step = max(1.0, float(amounts @ amounts / max(amounts.sum(), 1)))
        fixed, broken = (float(side.clip(0).sum()) for side in (-sums, sums))
        return cls(fixed / step, broken / step, len(units) / step, step)

    def backwards(self) -> Self:
        """The test with the two models swapped."""
        return self._replace(fixed=self.broken, broken=self.fixed)

    @property
    def p_value(self) -> float:
        """The two-sided p-value of equal accuracy."""
        return min(1.0, 2 * min(self.p_of_drop(), self.backwards().p_of_drop()))

    def p_of_drop(self, tolerance: float = 0) -> float:
        """The chance of a drop this large, if the true one were no more than `tolerance`."""
        p_value = float(_tail(self.broken, self.fixed + self.broken, 0.5))
        if tolerance and p_value < 1:
            p_value = max(p_value, _p_beyond(self.fixed, self.broken, self.size, tolerance))
        return min(1.0, max(p_value, SMALLEST_P))

    def drop_interval(self) -> tuple[float, float]:
        """The 95% score interval of the drop."""
        fixed, broken, size, _ = self
        return -_upper_end(broken, fixed, size), _upper_end(fixed, broken, size)

    def detectable_drop(self, most_broken: float, level: float, tolerance: float) -> float | None:
        """The smallest drop that would be significant with as many rows fixed, if there is one."""

        def is_significant(rows: int) -> bool:
            return self._replace(broken=rows / self.step).p_of_drop(tolerance) <= level

        possible = range(round(most_broken * self.step) + 1)
        rows = bisect_left(possible, True, key=is_significant)
        return (rows / self.step - self.fixed) / self.size if rows in possible else None


def _tail(successes: ArrayLike, trials: ArrayLike, chance: float) -> np.ndarray:
    """The binomial chance of at least so many successes, for counts that need not be whole."""
    some, failures = np.asarray(successes, float), np.subtract(trials, successes)
    tail = betainc(some.clip(1e-300), (failures + 1).clip(1e-300), chance)
    return np.where(some <= 0, 1, np.where(failures <= -1, 0, tail))


def _likeliest_fixed_rate(
    fixed: ArrayLike, broken: ArrayLike, size: float, drop: float
) -> np.ndarray:
    """The maximum-likelihood share of fixed rows, given the true drop."""
    fixed, broken = np.asarray(fixed, float), np.asarray(broken, float)
    linear = (2 * size - broken + fixed) * drop - broken - fixed
    root = np.sqrt(np.maximum(linear**2 + 8 * size * fixed * drop * (1 - drop), 0))
    return (root - linear) / (4 * size)


def _score(fixed: ArrayLike, broken: ArrayLike, size: float, drop: float) -> np.ndarray:
    """How many standard errors the counts' drop lies above `drop`."""
    variance = 2 * _likeliest_fixed_rate(fixed, broken, size, drop) + drop * (1 - drop)
    return (np.subtract(broken, fixed) - size * drop) / np.sqrt(size * np.maximum(variance, 1e-12))


@lru_cache(2**16)  # Small classes have few different counts.
def _upper_end(fixed: float, broken: float, size: float) -> float:
    def excess(drop: float) -> float:
        return float(_score(fixed, broken, size, drop) - ndtri(LEVEL / 2))

    return 1.0 if excess(1) >= 0 else brentq(excess, (broken - fixed) / size, 1)


@lru_cache(2**16)
def _p_beyond(fixed: float, broken: float, size: float, tolerance: float) -> float:
    """The chance of all outcomes that score at least as high, if the true drop is `tolerance`.

    That chance depends on how often the models disagree, so the likeliest rate is taken.
    """
    if tolerance >= 1:
        return 1.0
    rate = min(1, 2 * float(_likeliest_fixed_rate(fixed, broken, size, tolerance)) + tolerance)
    observed, size = _score(fixed, broken, size, tolerance) - 1e-9, ceil(size - 1e-9)
    mean, reach = size * rate, (10 + max(0, observed)) * np.sqrt(size * rate) + 50
    changed = np.arange(int(max(0, mean - reach)), int(min(size, mean + reach)) + 1)
    # For each number of changed rows, bisect for the fewest broken ones that score as high.
    low, high = np.zeros_like(changed), changed + 1
    while (unsettled := low < high).any():
        middle = np.minimum((low + high) // 2, changed)
        enough = _score(changed - middle, middle, size, tolerance) >= observed
        high = np.where(unsettled & enough, middle, high)
        low = np.where(unsettled & ~enough, middle + 1, low)
    same = size - changed
    log_ways = -np.log(size + 1) - betaln(changed + 1, same + 1)
    chances = np.exp(log_ways + xlogy(changed, rate) + xlog1py(same, -rate))
    return float(chances @ _tail(low, changed, min(1, (1 + tolerance / rate) / 2)))
