"""Likeness of two views whose rows are the same objects."""

import numpy as np
from numpy.typing import NDArray


def linear_cka(first: NDArray, second: NDArray) -> float | None:
    """|XᵀY|² / (|XᵀX| · |YᵀY|) for centred X (n × d) and Y (n × e), in Frobenius norms.

    Kornblith and others, 2019. None if a view is constant.
    """
    x, y = _standardised(first), _standardised(second)
    if len(x) < max(x.shape[1], y.shape[1]):  # The objects' Gram matrices are the smaller ones.
        xx, yy = x @ x.T, y @ y.T
        shared = _inner(xx, yy)
    else:
        xx, yy, xy = x.T @ x, y.T @ y, x.T @ y
        shared = _inner(xy, xy)
    own = np.sqrt(_inner(xx, xx) * _inner(yy, yy))
    return round(float(shared / own), 6) if own else None


def _standardised(points: NDArray) -> NDArray[np.float32]:
    centred = np.empty(points.shape, np.float32)
    np.subtract(points, points.mean(axis=0, dtype=np.float64), out=centred)
    centred /= max(centred.max(), -centred.min()) or 1
    return centred


def _inner(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    return float(np.einsum("ij,ij", first, second, dtype=np.float64))


def kept_neighbours(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.float64]:
    """The share of each row of `first` that is in the same row of `second` (both n × k)."""
    return (first[:, :, None] == second[:, None, :]).any(axis=2).mean(axis=1)
