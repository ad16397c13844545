"""Undoing the shuffle of a symmetric space, in which mean distances do not tell points apart."""

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.distances import Space

_ROUNDING = 1e-6
_MAX_ANCHORS = 64


def isometry(first: Space, second: Space) -> NDArray[np.int64] | None:
    """A guess at partners that keep every distance, or None. The spaces are of one size.

    A point's partner has its mean distance, and its distance to each anchor. Where that leaves a
    choice, the first is taken, and the pair becomes an anchor. No choice is taken back.
    """
    partners, free = np.empty(len(first), np.int64), np.ones(len(first), np.bool_)
    anchors: list[int] = []
    for point, mean in enumerate(first.row_means):
        fitting = np.flatnonzero(free & (np.abs(second.row_means - mean) < _ROUNDING))
        for anchor in anchors:
            gaps = second.distances[partners[anchor], fitting] - first.distances[anchor, point]
            fitting = fitting[np.abs(gaps) < _ROUNDING]
        if not len(fitting):
            return None
        partners[point], free[fitting[0]] = fitting[0], False
        if len(anchors) < _MAX_ANCHORS and second.distances[fitting[0], fitting].max() > _ROUNDING:
            anchors.append(point)
    return partners
