"""Tests and intervals for a rate, such as that of errors, on rows that may come in groups."""

from functools import reduce
from math import erfc, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.units import Units

LEVEL = 0.05
SMALLEST_P = 1e-300
# With very many rows, a difference that nobody would act on is significant too.
LEAST_ODDS_RATIO = 1.5


def holm(p_values: ArrayLike) -> Floats:
    """Adjust p-values so that the chance of any false finding among them is at most the level."""
    p_values = np.asarray(p_values, float)
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def class_rates(classes: Indices, outcome: Flags) -> Floats:
    """For each row, the rate of the outcome in its class. The class -1 counts as one more."""
    return (np.bincount(classes + 1, outcome) / np.bincount(classes + 1).clip(1))[classes + 1]


def design_effect(values: np.ndarray, units: Units) -> float:
    """By what factor the units raise the variance of the mean of these values, and at least 1.

    Where the values do not vary, nothing shows that a unit is worth more than one row.
    """
    if units.are_rows:
        return 1.0
    residuals = values - values.mean()
    if units.count == 1 or not residuals.any():
        return float(units.sizes @ units.sizes / len(values))
    sums = np.bincount(units.ids, residuals)
    # A large unit pulls the mean towards itself, which hides a part of its residual.
    variance = np.sum(sums**2 / (1 - units.sizes / len(values)))
    return max(1.0, float(variance / (residuals @ residuals)))


def rate_interval(outcome: Flags, units: Units, level: float = LEVEL) -> tuple[float, float]:
    """Wilson's interval for the rate, from as many rows as the units are worth."""
    if not len(outcome):
        return 0.0, 1.0
    rate, rows = float(outcome.mean()), len(outcome) / design_effect(outcome, units)
    z = -NormalDist().inv_cdf(level / 2)
    if not units.are_rows:
        # The first terms of Student's t, since the design effect is itself an estimate.
        z += (z**3 + z) / (4 * max(1, units.count - 1))
    centre = rate + z**2 / (2 * rows)
    reach = z * sqrt(rate * (1 - rate) / rows + z**2 / (4 * rows**2))
    low, high = ((centre + side * reach) / (1 + z**2 / rows) for side in (-1, 1))
    return max(0.0, min(low, rate)), min(1.0, max(high, rate))


def excess_score(members: Flags, outcome: Flags, classes: Indices, units: Units) -> float:
    """The log-likelihood ratio for a higher rate among the members than in the rest of their class.

    It is half of the G statistic, divided by the design effect, and 0 where the rate is not higher.
    A class that lies wholly inside or outside has nothing to compare, and is left out.
    """
    corners = 2 * members.astype(np.int8) + outcome
    cells = np.bincount(4 * classes + corners, minlength=4 * classes.max() + 4)
    table = cells.reshape(-1, 2, 2).astype(float)
    by_side, by_outcome = table.sum(axis=2), table.sum(axis=1)
    sizes = np.maximum(by_side.sum(axis=1), 1)
    shares, rates = by_side[:, 1] / sizes, by_outcome[:, 1] / sizes
    split = (shares > 0) & (shares < 1)
    observed = table[split].sum(axis=0)
    expected = (by_side.T * (split / sizes)) @ by_outcome
    if observed[1, 1] <= expected[1, 1] + 1e-9:
        return 0.0
    seen = observed > 0
    score = float(observed[seen] @ np.log(observed[seen] / expected[seen]))
    if units.are_rows:
        return score
    contrast, residuals = members - shares[classes], outcome - rates[classes]
    correlation = within_unit_correlation(residuals, units)
    spread = np.sum(np.bincount(units.ids, contrast) ** 2) / (contrast @ contrast)
    return score / max(1.0, 1 + correlation * (spread - 1))


def within_unit_correlation(residuals: Floats, units: Units) -> float:
    """The correlation between two rows of one unit, from 0 to 1.

    A few huge units have most of the pairs, and may be unlike the rest. So it is also estimated
    with every row weighing the same, and the higher estimate counts.
    """
    if units.are_rows or not residuals.any():
        return 0.0
    products = np.bincount(units.ids, residuals) ** 2 - np.bincount(units.ids, residuals**2)
    sizes, products = units.sizes[units.sizes > 1], products[units.sizes > 1]
    by_pair = products.sum() / (sizes @ (sizes - 1))
    by_row = np.sum(products / (sizes - 1)) / sizes.sum()
    return float(np.clip(max(by_pair, by_row) / np.mean(residuals**2), 0, 1))


def excess_p_value(members: Flags, outcome: Flags, classes: Indices, units: Units) -> float:
    """The chance of as many true outcomes among the members, were they random within each class.

    It is exact for independent rows. For groups it is no lower than that, nor than the chance of
    the `excess_score`.
    """
    sizes, hits, drawn = (np.bincount(classes, w).astype(int) for w in (None, outcome, members))
    chances = [
        _hypergeometric(sizes[at], hits[at], drawn[at]) for at in np.flatnonzero(hits * drawn)
    ]
    tail = reduce(np.convolve, chances, np.ones(1))[np.count_nonzero(members & outcome) :].sum()
    if not units.are_rows:
        tail = max(tail, erfc(sqrt(excess_score(members, outcome, classes, units))) / 2)
    return float(np.clip(tail, SMALLEST_P, 1))


def _hypergeometric(size: int, hits: int, drawn: int) -> Floats:
    """The chance of each number of hits among those drawn. `scipy.stats` is slow to import."""
    from scipy.special import betaln

    def log_ways(of: int, chosen: ArrayLike) -> Floats:
        return -np.log(of + 1) - betaln(np.add(chosen, 1), np.subtract(of + 1, chosen))

    seen = np.arange(max(0, hits + drawn - size), min(hits, drawn) + 1)
    ways = log_ways(hits, seen) + log_ways(size - hits, drawn - seen) - log_ways(size, drawn)
    return np.r_[np.zeros(seen[0]), np.exp(ways)]
