"""Each object's nearest class, by matrix products over blocks of objects."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.threads import thread_pools
from conceptviews_shared.views.mapped import release_pages, take_rows
from conceptviews_shared.views.view import row_blocks

_TIE = 1e-12
_SINGLE = np.finfo(np.float32)
_FEW_BLOCKS = 8


@dataclass(frozen=True, eq=False)
class Nearest:
    classes: NDArray[np.int64]
    """For each object. A tie goes to the lowest index."""
    tied: NDArray[np.bool_]


def nearest_euclidean(objects: NDArray, classes: NDArray) -> Nearest:
    """argmin |o - w| = argmax (o·w - |w|²/2), for objects (n × d) and classes (c × d)."""
    directions = classes.astype(np.float64)
    return _highest_score(objects, directions, -0.5 * np.vecdot(directions, directions))


def nearest_cosine(objects: NDArray, classes: NDArray) -> Nearest:
    """argmax o·w / |w|, for objects (n × d) and classes (c × d). A zero row has cosine 0."""
    directions = classes.astype(np.float64)
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    np.divide(directions, lengths, out=directions, where=lengths > 0)
    return _highest_score(objects, directions, np.zeros(len(classes)))


def _highest_score(objects: NDArray, directions: NDArray, offsets: NDArray) -> Nearest:
    """argmax (o·direction + offset) in single precision, which is twice as fast.

    An object whose lead is within rounding error, or overflows, is decided again in double
    precision, so that neither the answer nor the share of ties depends on the BLAS.
    """
    count, neurons = objects.shape
    nearest = Nearest(np.empty(count, np.int64), np.zeros(count, np.bool_))
    sure = np.empty(count, np.bool_)
    with np.errstate(over="ignore"):
        rough_directions, rough_offsets = directions.astype(np.float32), offsets.astype(np.float32)
    longest, farthest = np.sqrt(np.vecdot(directions, directions).max()), np.abs(offsets).max()
    rounding, tiny = _SINGLE.eps * (4 + np.sqrt(neurons)), _SINGLE.tiny

    @np.errstate(over="ignore", invalid="ignore")
    def decide_roughly(block: slice) -> None:
        rows = objects[block].astype(np.float32, copy=False)
        scores = rows @ rough_directions.T
        scores += rough_offsets
        nearest.classes[block], lead = _winner_and_lead(scores)
        lengths = np.sqrt(np.vecdot(rows, rows) + neurons * tiny)  # Squares can underflow.
        sure[block] = np.isfinite(lead) & (lead > rounding * (lengths * longest + farthest) + tiny)
        release_pages()

    _on_all_threads(decide_roughly, list(row_blocks(count, max(directions.shape))))
    doubtful = np.flatnonzero(~sure)
    for block in row_blocks(len(doubtful), max(directions.shape)):
        close = take_rows(objects, doubtful[block]).astype(np.float64)
        exact = close @ directions.T + offsets
        slack = _TIE * (np.linalg.norm(close, axis=1) * longest + farthest)
        best = exact >= (exact.max(axis=1) - slack)[:, None]
        nearest.classes[doubtful[block]] = best.argmax(axis=1)
        nearest.tied[doubtful[block]] = best.sum(axis=1) > 1
    return nearest


def _on_all_threads(work: Callable[[slice], None], blocks: list[slice]) -> None:
    """A block for each of the BLAS's threads, which would otherwise idle between the products."""
    if len(blocks) < _FEW_BLOCKS:
        for block in blocks:
            work(block)
        return
    blas = thread_pools().select(user_api="blas")
    count = max((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(count) as threads:
        list(threads.map(work, blocks))


def _winner_and_lead(scores: NDArray[np.float32]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    rows, winners = np.arange(len(scores)), scores.argmax(axis=1)
    highest = scores[rows, winners]
    scores[rows, winners] = -np.inf
    return winners, highest - scores.max(axis=1)
