"""One exhaustive search: every slice of up to three conditions, against shuffled errors.

The threshold is Westfall and Young's: the score that the best slice reaches by chance, when the
errors are shuffled within their classes. Each number of conditions has its own, so that the many
long slices do not raise it for the few short ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import comb, exp, log

import numpy as np

from conceptviews.auditing.slices.readable.conditions import FEWEST_MEMBERS, Condition
from conceptviews.auditing.slices.readable.kernels import (
    RATE_SCALE,
    Layout,
    best_scores,
    log_likelihood_ratio,
    measure,
    triples,
)
from conceptviews_shared.fca.bitsets import Bitsets, first_of_each, pack, sizes
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.rates import (
    LEAST_ODDS_RATIO,
    SMALLEST_P,
    class_rates,
    within_unit_correlation,
)
from conceptviews_shared.stats.splits import shuffled_outcomes
from conceptviews_shared.stats.units import Units

# A slice of nearly all rows only says that the few others are easy.
_LARGEST_SHARE = 0.75
# The parts of the level for slices of one, two and three conditions.
_SHARES = (0.4, 0.53, 0.07)
# Each condition must raise the rate over that of the others alone: a one-sided p of about 0.01.
_LEAST_GAIN = 2.7
# How many slices of each length go on to be folded. Most long ones are variants of short ones.
_KEPT = (100, 60, 25)
# Limits on the work, in 64-bit words read: for the slices of three conditions, and for shuffles.
_SEARCH_WORK, _SHUFFLE_WORK = 10**9, 4 * 10**7
_MOST_SLICES, _MOST_JOINED = 2 * 10**6, 2000
_FEWEST_SHUFFLES, _MOST_SHUFFLES, _SHUFFLED_ROWS = 32, 200, 10**6


@dataclass(frozen=True)
class Chance:
    """How high the best score of a family of slices gets by chance.

    Such a maximum has an exponential tail (Abrams, Kleinman and Kulldorff, 2010). It is fitted at
    the highest tenth of the shuffles, so that a few hundred of them give small p-values too.
    """

    origin: float
    """The score at which the corrected p-value would be 1."""
    scale: float
    slices: int

    @classmethod
    def fitted(cls, best: Floats, times: float, slices: int) -> "Chance":
        """`times` multiplies the p-values: for slices that were not shuffled, and for the level."""
        # A log-likelihood ratio's tail has the scale 1, and a wider one only through groups.
        scale = max(1.0, float(best.std()) * 6**0.5 / np.pi)
        return cls(float(np.quantile(best, 0.9)) + scale * log(0.1 * times), scale, slices)

    def p_value(self, score: float) -> float:
        return max(SMALLEST_P, exp(min(0.0, (self.origin - score) / self.scale)))

    def threshold(self, level: float) -> float:
        return max(self.origin - self.scale * log(level), _LEAST_GAIN)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A slice that is beyond chance, and to which each of its conditions adds."""

    conditions: tuple[Condition, ...]
    score: float
    chance: Chance


class Scan:
    """One search on some rows, whose classes must each have both errors and right answers."""

    def __init__(
        self,
        conditions: Sequence[Condition],
        rows: Indices,
        classes: Indices,
        is_error: Flags,
        units: Units,
    ) -> None:
        """`classes`, `is_error` and `units` are those of `rows`, which are sorted by class."""
        class_sizes = np.bincount(classes)
        words = -(-class_sizes // 64)
        padding = np.cumsum(64 * words - class_sizes) - (64 * words - class_sizes)
        places = np.arange(len(rows)) + padding[classes]
        self._source = np.zeros(64 * words.sum(), np.int64)
        self._source[places] = np.arange(len(rows))
        self._used = pack(np.bincount(places, minlength=len(self._source))[None] > 0)[0]
        in_view = rows[self._source]
        table = np.array([self._used, *(self._bits(each.holds, in_view) for each in conditions)])
        kept = first_of_each(table)
        kept = kept[(kept == 0) | (sizes(table)[kept] >= FEWEST_MEMBERS)]
        self.conditions = [conditions[each - 1] for each in kept[1:]]
        rates = class_rates(classes, is_error)
        self.layout = Layout(
            table=table[kept],
            rates=np.round(rates[self._source[::64]] * RATE_SCALE).astype(np.int64),
            rows=len(rows),
            errors=int(is_error.sum()),
            unit_of=units.ids[self._source],
            unit_sizes=units.sizes,
            correlation=within_unit_correlation(is_error - rates, units),
        )
        self._wrong = self._bits(is_error, self._source)
        # The seed is fixed, since what is found should depend on the data alone.
        self._random = np.random.default_rng(0)
        count = int(np.clip(_SHUFFLED_ROWS // len(rows), _FEWEST_SHUFFLES, _MOST_SHUFFLES))
        shuffles = shuffled_outcomes(is_error, classes, units, count, self._random)
        self._shuffles = np.column_stack([self._bits(each, self._source) for each in shuffles])
        self.tested = 0

    def _bits(self, flags: Flags, source: Indices) -> Bitsets:
        return np.packbits(flags.take(source), bitorder="little").view(np.int64) & self._used

    def candidates(self, level: float, share: float, depth: int = 3) -> Iterator[Candidate]:
        """Those with a p-value up to `level`, of which this search may spend the given share."""
        count, words = self.layout.table.shape
        shuffled = max(1, _SHUFFLE_WORK // (self._shuffles.shape[1] * (words + 8)))
        conditions = self.conditions
        joinable = np.flatnonzero([not each.alone for each in conditions])
        known, margins = np.empty((3, 0, 0)), np.empty((0, 0))
        slices = np.column_stack([np.arange(1, count), np.zeros((count - 1, 2), np.int64)])
        for length in range(1, depth + 1):
            if length < 3:
                sample, among = self._some(slices, shuffled), len(slices)
            else:
                slices = self._pairs_to_extend(slices, known)
                sample, among = self._sample_of_triples(slices, shuffled)
            if not len(sample):
                return
            if length > 1:  # Conditions that were left out for their errors count as tried.
                among = among * comb(len(joinable), length) // comb(len(conditions), length)
            best = best_scores(self.layout, sample, self._shuffles)
            chance = Chance.fitted(best, among / len(sample) / share / _SHARES[length - 1], among)
            threshold = chance.threshold(level)
            if length == 3:
                slices = self._promising_triples(slices, known, threshold, share)
            figures = measure(self.layout, slices, self._wrong, threshold)
            self.tested += len(slices)
            for at in self._best(slices[:, :length], figures, threshold, known, margins):
                chosen = tuple(conditions[each - 1] for each in slices[at, :length])
                yield Candidate(chosen, float(figures[3, at]), chance)
            if length == 1 < depth:
                joined = self._keep_joined(joinable, figures)
                conditions, count = [conditions[at] for at in joined], len(joined) + 1
                # The figures of the slice of conditions a and b, where 0 stands for no condition.
                known, margins = np.zeros((3, count, count)), np.full((count, count), -np.inf)
                known[:, 1:, 0] = figures[:3, joined]
                margins[1:, 0] = figures[3, joined] - threshold
                a, b = np.triu_indices(len(joined), 1)
                slices = np.column_stack([a + 1, b + 1, np.zeros_like(a)])
            elif length == 2:
                a, b = slices[:, 0], slices[:, 1]
                known[:, a, b] = known[:, b, a] = figures[:3]
                margins[a, b] = margins[b, a] = figures[3] - threshold

    def _keep_joined(self, joinable: Indices, figures: Floats) -> Indices:
        """Cut the layout down to the conditions that are to be joined, and give their places.

        Pairs take quadratic room, so of very many conditions those with the most excess are kept.
        """
        best = np.argsort(-_excess(*figures[:3, joinable]), kind="stable")[:_MOST_JOINED]
        joined = joinable[np.sort(best)]
        self.layout = self.layout._replace(table=self.layout.table[np.r_[0, joined + 1]])
        return joined

    def _best(
        self, slices: Indices, figures: Floats, threshold: float, known: Floats, margins: Floats
    ) -> Indices:
        """The places of the best slices that pass the threshold and need all their conditions."""
        at = np.flatnonzero(figures[3] >= threshold)
        at = at[self._is_large(*figures[:3, at])]
        for dropped in range(slices.shape[1]) if slices.shape[1] > 1 else ():
            rest = np.delete(slices[at], dropped, axis=1)
            a, b = rest[:, 0], rest[:, 1] if rest.shape[1] > 1 else 0
            size, errors, expected, score, effect = figures[:, at]
            wider_size, wider_errors, wider_expected = known[:, a, b]
            expected = np.minimum(expected * wider_errors / wider_expected, size)
            gain = log_likelihood_ratio(errors, expected, size, wider_errors, wider_size) / effect
            # Where the wider slice is the better finding, this one must be a finding within it.
            needed = np.where(margins[a, b] >= score - threshold, threshold, _LEAST_GAIN)
            at = at[(errors > expected) & (gain >= needed)]
        return at[np.argsort(-figures[3, at], kind="stable")[: _KEPT[slices.shape[1] - 1]]]

    def _is_large(self, size: Floats, errors: Floats, expected: Floats) -> Flags:
        """Whether the odds of an error are well above those outside, allowing for the classes."""

        def against_classes(count: Floats, usual: Floats, rows: Floats) -> Floats:
            return count * (rows - usual) / (usual * (rows - count) + 1e-9)

        total, rest = self.layout.errors, self.layout.rows - size
        inside = against_classes(errors, expected, size)
        outside = against_classes(total - errors, total - expected, rest)
        return (inside >= LEAST_ODDS_RATIO * outside) & (size <= _LARGEST_SHARE * self.layout.rows)

    def _pairs_to_extend(self, pairs: Indices, known: Floats) -> Indices:
        """Those with enough members, in which neither condition implies the other."""
        a, b, _ = pairs.T
        size = known[0, a, b]
        return pairs[(size > FEWEST_MEMBERS) & (size < np.minimum(known[0, a, 0], known[0, b, 0]))]

    def _some(self, slices: Indices, most: int) -> Indices:
        return slices[self._random.choice(len(slices), min(most, len(slices)), replace=False)]

    def _sample_of_triples(self, pairs: Indices, wanted: int) -> tuple[Indices, int]:
        """Slices of three conditions that do not depend on the errors, and how many there are."""
        count = len(self.layout.table)
        every = max(
            1, min(len(pairs) // 20, len(pairs) * (len(self.conditions) + 1) // (4 * wanted))
        )
        most = (1 + len(pairs) // every) * count
        found = triples(self._some(pairs, len(pairs)), count, every, most)
        return self._some(found, wanted), len(found) * every

    def _promising_triples(
        self, pairs: Indices, known: Floats, threshold: float, share: float
    ) -> Indices:
        """All that can reach the threshold, or with too much work those of the best pairs."""
        layout, (size, errors, expected) = self.layout, known[:, pairs[:, 0], pairs[:, 1]]
        # No part of a pair scores higher than its errors alone would, in the best of the classes.
        lowest = layout.rates.min() / RATE_SCALE
        bound = log_likelihood_ratio(errors, errors * lowest, errors, layout.errors, layout.rows)
        order = np.argsort(-_excess(size, errors, expected), kind="stable")
        pairs, count = pairs[order[bound[order] >= threshold]], len(layout.table)
        # Counting the members of each unit makes a slice several times as dear.
        work = layout.table.shape[1] * (8 if layout.correlation else 1)
        most = int(min(_MOST_SLICES, share * _SEARCH_WORK / work))
        return triples(pairs, count, 1, max(most, count))


def _excess(size: Floats, errors: Floats, expected: Floats) -> Floats:
    """How many standard errors a slice's errors lie above those expected."""
    return (errors - expected) / np.sqrt(expected * (1 - expected / size))
