"""Beam search for conjunctions of literals, compiled, on sets of rows packed into words.

Each level refines the `width` best conjunctions of the level before by every literal. One pass
over a column counts the rows and the positives that it keeps, and its negation's follow by
subtraction. Columns are stored word by word, so the counting vectorises across them and skips
the words in which a conjunction is empty. Conjunctions that cover the same rows take one place
in the beam, which the shortest keeps.

A move is 2 * column for a column, and one more for its negation.
"""

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.compiling import compiler
from conceptviews_shared.fca.kernels.words import popcount

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]


@compiler()
def _count(columns: Bitsets, rows: Bitsets, counts: Counts) -> int:
    """Fill `counts` with the size of each column within `rows`, and return the size of `rows`."""
    size = 0
    for column in range(len(counts)):
        counts[column] = 0
    for word in range(len(rows)):
        bits = rows[word]
        if bits:
            size += popcount(bits)
            line = columns[word]
            for column in range(len(counts)):
                counts[column] += popcount(line[column] & bits)
    return size


@compiler()
def _admit(
    quality: float, start: int, covers: Bitsets, qualities: Floats, order: Counts, width: int
) -> int:
    """Give the cover in the last slot a place among `order`, best first, unless it has one.

    The slots from `start` are this level's. Returns the slot that it took, or -1.
    """
    for slot in range(start + width):
        if qualities[slot] == quality:
            word = 0
            while word < covers.shape[1] and covers[slot, word] == covers[-1, word]:
                word += 1
            if word == covers.shape[1]:
                return -1
    rank = start + width - 1
    slot = order[rank]
    while rank > start and qualities[order[rank - 1]] < quality:
        order[rank] = order[rank - 1]
        rank -= 1
    order[rank], qualities[slot] = slot, quality
    for word in range(covers.shape[1]):
        covers[slot, word] = covers[-1, word]
    return slot


@compiler()
def beam_search(
    columns: Bitsets,
    negatable: NDArray[np.bool_],
    rows: Bitsets,
    target: Bitsets,
    weights: Floats,
    depth: int,
    width: int,
    bar: float,
) -> tuple[Floats, Counts, Counts]:
    """The quality, parent slot and last move of each slot. Slot 0 is the empty conjunction.

    With P positives among N rows, covering s rows and p positives has the quality
    weights[s] * (p N - P s). An unused slot has -inf.

    A `bar` above -inf asks only for the best quality, and only if it reaches the bar. Work is
    then skipped where covering all of a conjunction's positives and nothing else would not do.

    columns: words × columns. rows, target: words. weights: N + 1.
    """
    words, slots = len(rows), 1 + depth * width
    covers = np.zeros((slots + 1, words), np.int64)
    qualities, order = np.full(slots, -np.inf), np.arange(slots)
    parents, moves = np.zeros(slots, np.int64), np.zeros(slots, np.int64)
    sizes, hits = np.zeros(len(negatable), np.int64), np.zeros(len(negatable), np.int64)
    positives = np.zeros(words, np.int64)
    total, wanted = len(weights) - 1, 0
    for word in range(words):
        covers[0, word] = rows[word]
        wanted += popcount(target[word])
    qualities[0] = 0.0

    for level in range(depth):
        start = 1 + level * width
        only_best = bar > -np.inf and level == depth - 1
        places = 1 if only_best else width
        worst = np.nextafter(bar, -np.inf) if only_best else -np.inf
        promise = -np.inf
        for rank in range(max(0, start - width), start):
            parent = order[rank]
            if qualities[parent] == -np.inf:
                break
            for word in range(words):
                positives[word] = covers[parent, word] & target[word]
            hit = _count(columns, positives, hits)
            if weights[hit] * (hit * (total - wanted)) <= worst:
                continue
            size = _count(columns, covers[parent], sizes)
            for column in range(len(negatable)):
                s, p = sizes[column], hits[column]
                for negated in range(2):
                    if negated:
                        s, p = size - s, hit - p
                    quality = weights[np.uint64(s)] * (p * total - wanted * s)
                    if (
                        quality <= worst
                        or s == 0
                        or s == size
                        or (negated and not negatable[column])
                    ):
                        continue
                    for word in range(words):
                        covers[-1, word] = covers[parent, word] & (columns[word, column] ^ -negated)
                    slot = _admit(quality, start, covers, qualities, order, places)
                    if slot >= 0:
                        parents[slot], moves[slot] = parent, 2 * column + negated
                        worst = max(worst, qualities[order[start + places - 1]])
                        promise = max(promise, weights[p] * (p * (total - wanted)))
        if promise < bar:
            break
    return qualities, parents, moves
