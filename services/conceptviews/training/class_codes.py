"""±1 codes for classes: apart from each other, yet close to the weights that were learned.

Random codes would separate the classes too, but the lattice would then say nothing about them.
"""

from collections.abc import Iterator
from itertools import accumulate, combinations
from math import comb

import numpy as np
from numpy.typing import NDArray

_MAX_SWEEPS = 100


def wanted_distance(classes: int, neurons: int) -> int:
    """The Hamming distance to aim for: a quarter of the bits, if there is room.

    Codes at distance d exist while classes · Σ_{i<d} C(neurons, i) ≤ 2^neurons (Gilbert, 1952),
    and that bound is loose enough to ask for one more.
    """
    balls = accumulate(comb(neurons, radius) for radius in range(neurons // 4))
    return max(1, min(neurons // 4, 1 + sum(classes * ball <= 2**neurons for ball in balls)))


def class_codes(weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """Distinct ±1 rows for `weights` (classes × neurons, with classes ≤ 2^neurons).

    From the weights' signs, single bits are flipped while that lowers
    Σ_pairs max(0, d - distance)² - Σ code · weight / (4 max |weight|). The second term is too small
    to keep two codes close, and only decides that a class gives up its least certain bit.
    """
    codes = np.where(weights > 0, np.float32(1), np.float32(-1))
    classes, neurons = codes.shape
    wanted = wanted_distance(classes, neurons)
    certainty = weights / (4 * np.abs(weights).max() or 1)
    for _ in range(_MAX_SWEEPS):
        flips = [_flip_best_bit(codes, row, certainty[row], wanted) for row in range(classes)]
        if not any(flips):
            break
    return _made_distinct(codes, weights)


def _flip_best_bit(codes: np.ndarray, row: int, certainty: np.ndarray, wanted: int) -> bool:
    code = codes[row]
    distances = (len(code) - codes @ code) / 2
    distances[row] = np.inf
    near = distances <= wanted
    before = distances[near, None]
    after = before + codes[near] * code
    crowding = np.maximum(0, wanted - after) ** 2 - (wanted - before) ** 2
    costs = crowding.sum(axis=0) + 2 * code * certainty
    if costs.min() >= 0:
        return False
    code[costs.argmin()] *= -1
    return True


def _made_distinct(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Where codes are scarce, single flips can get stuck. Move a twin to the nearest free code."""
    taken: set[bytes] = set()
    for code, weight in zip(codes, weights, strict=True):
        code[:] = next(c for c in _by_distance(code, weight) if c.tobytes() not in taken)
        taken.add(code.tobytes())
    return codes


def _by_distance(code: np.ndarray, weight: np.ndarray) -> Iterator[np.ndarray]:
    least_certain_first = np.argsort(code * weight).tolist()
    for distance in range(len(code) + 1):
        for bits in combinations(least_certain_first, distance):
            other = code.copy()
            other[list(bits)] *= -1
            yield other
