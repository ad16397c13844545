"""Bertsekas's auction for the assignment problem, which can go on from earlier prices."""

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.kernels.compiling import compiler
from conceptviews_shared.fca.kernels.words import inlined

_LANES = 64
_ROUNDING = 1e-6


@compiler(fastmath=True)
def auction(gains: NDArray, prices: NDArray, increment: float) -> NDArray[np.int64]:
    """A column for each row of `gains` (n × n), whose sum is within n · increment of the most.

    A row without a column takes the one that is best for its price, and raises that price by its
    lead over the second best, plus `increment`. `prices` is updated in place: those that settled a
    similar problem leave few bids to make. All is float32, and n is at least 2.
    """
    n = len(gains)
    holders, columns = np.full(n, -1), np.empty(n, np.int64)
    lanes = np.empty(_LANES, np.float32)
    for newcomer in range(n):
        row = newcomer
        while row >= 0:
            column, lead = _best_column(gains[row], prices, lanes)
            # An outlier's gain and price can be so large that rounding would swallow the bid.
            least = _ROUNDING * (abs(gains[row, column]) + prices[column])
            prices[column] += lead + max(increment, least)
            columns[row] = column
            row, holders[column] = holders[column], row
    prices -= prices.min()
    return columns


@inlined
def _best_column(gains: NDArray, prices: NDArray, lanes: NDArray) -> tuple[int, np.float32]:
    """Maxima of every 64th column vectorise, and then only the best lane needs a closer look."""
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
