"""Each object's nearest class, by matrix products over blocks of objects."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.views.view import row_blocks

_TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Nearest:
    classes: NDArray[np.int64]
    """For each object. A tie goes to the lowest index."""
    tied: NDArray[np.bool_]


def nearest_euclidean(objects: NDArray, classes: NDArray) -> Nearest:
    """argmin |o - w| = argmax (o·w - |w|²/2), for objects (n × d) and classes (c × d)."""
    directions = classes.astype(np.float64)
    return _highest_score(objects, directions, -0.5 * np.square(directions).sum(axis=1))


def nearest_cosine(objects: NDArray, classes: NDArray) -> Nearest:
    """argmax o·w / |w|, for objects (n × d) and classes (c × d). A zero row has cosine 0."""
    directions = classes.astype(np.float64)
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    np.divide(directions, lengths, out=directions, where=lengths > 0)
    return _highest_score(objects, directions, np.zeros(len(classes)))


@np.errstate(over="ignore", invalid="ignore")
def _highest_score(objects: NDArray, directions: NDArray, offsets: NDArray) -> Nearest:
    """argmax (o·direction + offset) in single precision, which is twice as fast.

    An object whose lead is within rounding error, or overflows, is decided again in double
    precision, so that neither the answer nor the share of ties depends on the BLAS.
    """
    nearest = Nearest(np.empty(len(objects), np.int64), np.zeros(len(objects), np.bool_))
    rough_directions, rough_offsets = directions.astype(np.float32), offsets.astype(np.float32)
    longest, farthest = np.linalg.norm(directions, axis=1).max(), np.abs(offsets).max()
    rounding = np.finfo(np.float32).eps * (4 + np.sqrt(directions.shape[1]))
    for block in row_blocks(len(objects), max(directions.shape)):
        rows = objects[block].astype(np.float32, copy=False)
        scores = rows @ rough_directions.T
        scores += rough_offsets
        nearest.classes[block], lead = _winner_and_lead(scores)
        error = rounding * (np.sqrt(np.vecdot(rows, rows)) * longest + farthest)
        doubtful = block.start + np.flatnonzero(~(lead > error + np.finfo(np.float32).tiny))

        close = objects[doubtful].astype(np.float64)
        exact = close @ directions.T + offsets
        slack = _TIE * (np.linalg.norm(close, axis=1) * longest + farthest)
        best = exact >= (exact.max(axis=1) - slack)[:, None]
        nearest.classes[doubtful] = best.argmax(axis=1)
        nearest.tied[doubtful] = best.sum(axis=1) > 1
    return nearest


def _winner_and_lead(scores: NDArray[np.float32]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    rows, winners = np.arange(len(scores)), scores.argmax(axis=1)
    highest = scores[rows, winners]
    scores[rows, winners] = -np.inf
    return winners, highest - scores.max(axis=1)
