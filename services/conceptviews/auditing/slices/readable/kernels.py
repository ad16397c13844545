"""Scoring very many slices, each the intersection of three bit sets over the rows.

Each class starts a new 64-bit word, so that a word has one rate of errors. A slice's members, its
errors and its expected errors are then three sums of popcounts. `tests/auditing/test_readable.py`
checks them by brute force, and `benchmarks/slices.py` times the search.
"""

from typing import Any, NamedTuple

import numpy as np

from conceptviews.auditing.slices.readable.conditions import FEWEST_MEMBERS
from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.words import inlined, kernel, lowest_bit, popcount
from conceptviews_shared.stats.arrays import Floats, Indices

# Rates are whole numbers on this scale, since sums of floats do not vectorise.
RATE_SCALE = 2**31


class Layout(NamedTuple):
    """The rows of one search, as bits."""

    table: Bitsets
    """Conditions × words. The first holds for every row, and fills up shorter slices."""
    rates: Indices
    """The rate of each word's class, times RATE_SCALE."""
    rows: int
    errors: int
    unit_of: Indices
    """The unit of each bit."""
    unit_sizes: Indices
    correlation: float
    """Between the errors of two rows of one unit."""


def log_likelihood_ratio(errors: Any, expected: Any, size: Any, all_errors: Any, rows: Any) -> Any:
    """Half of the G statistic for the table inside/outside × wrong/right. It takes arrays too."""
    right, rest, tiny = size - errors, all_errors - errors, 1e-9
    others, usual = rows - size - rest, all_errors - expected
    return (
        errors * np.log((errors + tiny) / (expected + tiny))
        + right * np.log((right + tiny) / (np.maximum(size - expected, 0.0) + tiny))
        + rest * np.log((rest + tiny) / (np.maximum(usual, 0.0) + tiny))
        + others * np.log((others + tiny) / (np.maximum(rows - size - usual, 0.0) + tiny))
    )


_ratio = inlined(log_likelihood_ratio)


@inlined
def _pearson_weight(expected: float, size: int, all_errors: int, rows: int) -> float:
    """Pearson's chi-square is this times the squared excess. The ratio is never higher than it."""
    usual = all_errors - expected
    if size < FEWEST_MEMBERS or size == rows:
        return 0.0
    return 1 / expected + 1 / (size - expected) + 1 / usual + 1 / (rows - size - usual)


@kernel
def _design_effect(layout: Layout, chosen: Indices, size: int, counts: Indices) -> float:
    """By what factor the units raise the variance of the slice's excess of errors.

    It is 1 + correlation × (spread - 1), where the spread is 1 for single rows and the size of a
    unit for a slice of whole units. `counts` is scratch, with the sum of squared sizes at its end.
    """
    if size in (0, layout.rows):
        return 1.0
    table, squares, products = layout.table, 0, 0
    for step in (1, -1):
        for word in range(table.shape[1]):
            bits = table[chosen[0], word] & table[chosen[1], word] & table[chosen[2], word]
            while bits:
                unit = layout.unit_of[64 * word + lowest_bit(bits)]
                bits &= bits - 1
                if step == 1:
                    squares += 2 * counts[unit] + 1
                    products += layout.unit_sizes[unit]
                counts[unit] += step
    share = size / layout.rows
    spread = (squares - 2 * share * products + share**2 * counts[-1]) / (size * (1 - share))
    return max(1.0, 1 + layout.correlation * (spread - 1))


@inlined
def _scratch(layout: Layout) -> Indices:
    counts = np.zeros(len(layout.unit_sizes) + 1, np.int64)
    for size in layout.unit_sizes:
        counts[-1] += size * size
    return counts


@kernel
def measure(layout: Layout, slices: Indices, wrong: Bitsets, floor: float) -> Floats:
    """The size, errors, expected errors, score and design effect of each slice, as five rows.

    A score below the floor may be given as 0, and is not divided by its design effect.
    """
    table, rates, counts = layout.table, layout.rates, _scratch(layout)
    figures = np.empty((5, len(slices)))
    for at in range(len(slices)):
        a, b, c = table[slices[at, 0]], table[slices[at, 1]], table[slices[at, 2]]
        size = errors = scaled = 0
        for word in range(len(wrong)):
            members = a[word] & b[word] & c[word]
            size += popcount(members)
            errors += popcount(members & wrong[word])
            scaled += popcount(members) * rates[word]
        expected, effect = scaled / RATE_SCALE, 1.0
        weight, score = _pearson_weight(expected, size, layout.errors, layout.rows), 0.0
        if errors > expected and (errors - expected) ** 2 * weight >= floor:
            score = _ratio(errors, expected, size, layout.errors, layout.rows)
        if score >= floor and layout.correlation > 0:
            effect = _design_effect(layout, slices[at], size, counts)
        figures[0, at], figures[1, at], figures[2, at] = size, errors, expected
        figures[3, at], figures[4, at] = score / effect, effect
    return figures


@kernel
def best_scores(layout: Layout, slices: Indices, shuffles: Bitsets) -> Floats:
    """The highest score of any slice for each shuffle of the errors, given as words × shuffles."""
    table, counts = layout.table, _scratch(layout)
    best, errors = np.zeros(shuffles.shape[1]), np.zeros(shuffles.shape[1], np.int64)
    for chosen in slices:
        size = scaled = 0
        errors[:] = 0
        for word in range(len(shuffles)):
            members = table[chosen[0], word] & table[chosen[1], word] & table[chosen[2], word]
            if members:
                size += popcount(members)
                scaled += popcount(members) * layout.rates[word]
                for at in range(len(errors)):
                    errors[at] += popcount(members & shuffles[word, at])
        expected = scaled / RATE_SCALE
        effect = _design_effect(layout, chosen, size, counts) if layout.correlation > 0 else 1.0
        weight = _pearson_weight(expected, size, layout.errors, layout.rows) / effect
        for at in range(len(errors)):
            excess = errors[at] - expected
            if excess * abs(excess) * weight > best[at]:
                score = _ratio(errors[at], expected, size, layout.errors, layout.rows)
                best[at] = max(best[at], score / effect)
    return best


@kernel
def triples(pairs: Indices, count: int, every: int, most: int) -> Indices:
    """Triples whose three pairs are all among `pairs`, each under the first of them.

    Only one pair in `every` is extended, and at most `most` triples are given.
    """
    ranks = np.full((count, count), -1, np.int32)
    for rank, (a, b, _) in enumerate(pairs):
        ranks[a, b] = ranks[b, a] = rank
    found, size = np.empty((min(most, len(pairs) * count), 3), np.int64), 0
    for a, b, _ in pairs[::every]:
        for c in range(count):
            if min(ranks[a, c], ranks[b, c]) > ranks[a, b] and size < most:
                found[size, 0], found[size, 1], found[size, 2] = a, b, c
                size += 1
        if size == most:
            break
    return found[:size]
