"""The paired test of two models' accuracy on the same objects.

Only the objects that one of them gets right tell them apart: `fixed` and `broken` of `size`. The
drop in accuracy is (broken - fixed) / size.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import bdtrc, ndtri
from scipy.stats import binom

from conceptviews.auditing.slices.confirmation import LEVEL, SMALLEST_P


def mcnemar(fixed: int, broken: int) -> float:
    """The exact two-sided p-value of equal accuracy.

    >>> mcnemar(1, 7)
    0.0703125
    """
    return min(1.0, 2 * p_of_drop(min(fixed, broken), max(fixed, broken), fixed + broken))


@lru_cache(2**16)
def p_of_drop(fixed: int, broken: int, size: int, tolerance: float = 0) -> float:
    """The chance of a drop this large, were the true one no more than `tolerance`.

    At 0 this is McNemar's exact test. Above, the chance also depends on how often the models
    disagree. It is then summed over all outcomes with a score (Tango, 1998) at least as high, at
    the rate of disagreement that fits the counts best.
    """
    p_value = float(bdtrc(broken - 1, fixed + broken, 0.5)) if broken else 1.0
    if tolerance and p_value < 1:
        p_value = max(p_value, _p_beyond(fixed, broken, size, tolerance))
    return min(1.0, max(p_value, SMALLEST_P))


def drop_interval(fixed: int, broken: int, size: int) -> tuple[float, float]:
    """Tango's 95% score interval.

    >>> [round(end, 3) for end in drop_interval(1, 7, 21)]
    [0.026, 0.517]
    """

    def upper_end(fixed: int, broken: int) -> float:
        def excess(drop: float) -> float:
            return float(_score(fixed, broken, size, drop) - ndtri(LEVEL / 2))

        return 1.0 if broken == size else brentq(excess, (broken - fixed) / size, 1)

    return -upper_end(broken, fixed), upper_end(fixed, broken)


def least_drop(fixed: int, most_broken: int, size: int, fails: Callable[..., bool]) -> float | None:
    """The smallest drop that `fails(fixed, broken, size)`, with as many objects fixed."""
    broken = bisect_left(range(most_broken + 1), True, key=lambda each: fails(fixed, each, size))
    return (broken - fixed) / size if broken <= most_broken else None


def _likeliest_fixed_rate(
    fixed: ArrayLike, broken: ArrayLike, size: int, drop: float
) -> np.ndarray:
    fixed, broken = np.asarray(fixed, float), np.asarray(broken, float)
    linear = (2 * size - broken + fixed) * drop - broken - fixed
    root = np.sqrt(np.maximum(linear**2 + 8 * size * fixed * drop * (1 - drop), 0))
    return (root - linear) / (4 * size)


def _score(fixed: ArrayLike, broken: ArrayLike, size: int, drop: float) -> np.ndarray:
    """How many standard errors the counts' drop lies above `drop`."""
    variance = 2 * _likeliest_fixed_rate(fixed, broken, size, drop) + drop * (1 - drop)
    return (np.subtract(broken, fixed) - size * drop) / np.sqrt(size * np.maximum(variance, 1e-24))


def _p_beyond(fixed: int, broken: int, size: int, tolerance: float) -> float:
    rate = min(1, 2 * float(_likeliest_fixed_rate(fixed, broken, size, tolerance)) + tolerance)
    mean, reach = size * rate, 40 * np.sqrt(size * rate) + 200
    changed = np.arange(int(max(0, mean - reach)), int(min(size, mean + reach)) + 1)
    # For each number of changed objects, the fewest broken ones that score as high.
    observed = _score(fixed, broken, size, tolerance) - 1e-9
    low, high = np.zeros_like(changed), changed + 1
    while (unsettled := low < high).any():
        middle = np.minimum((low + high) // 2, changed)
        enough = _score(changed - middle, middle, size, tolerance) >= observed
        high = np.where(unsettled & enough, middle, high)
        low = np.where(unsettled & ~enough, middle + 1, low)
    tails = binom.sf(low - 1, changed, min(1, (1 + tolerance / rate) / 2))
    return float(binom.pmf(changed, size, rate) @ tails)
