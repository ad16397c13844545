"""Growing seeds of rows into groups, by expectation-maximisation along one direction each.

All tables in here have a row for each seed, and a column for each row of the data.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from conceptviews.auditing.slices.avoidable import expit
from conceptviews_shared.stats.arrays import Flags, Floats, Indices

_ROUNDS = 8
# A group that were all errors would never take in the rows that only look like them.
_MAX_ERROR_RATE = 0.4
# A group lies at least this many standard deviations from the bulk.
_MIN_DISTANCE = 2

Mixture = Callable[[Floats, Floats, Flags], tuple[Floats, Floats]]


class Grown(NamedTuple):
    directions: Floats
    scores: Floats
    """Of the rows along each direction. No row's own place counts towards its score."""
    thresholds: Floats


class Seeds(NamedTuple):
    """The rows that groups start from, and all that the growing needs of the other rows."""

    members: Flags
    errors: Flags
    log_usual: Floats
    """Of the chance that a row outside the group is, or is not, an error."""
    points: Floats
    """Rows × axes: the residuals, divided by `scales`."""
    scales: Floats
    squares: Floats
    """Rows × bands: of the points."""

    @classmethod
    def of(cls, residuals: Floats, members: Flags, errors: Flags, rates: Floats) -> Self:
        usual = ((rates + rates.mean(axis=1, keepdims=True)) / 2 + 1e-4).clip(max=0.99)
        # Outliers score high in every direction. As in Student's t, they are drawn in, but not for
        # the last round, whose threshold must hold for the residuals themselves.
        lengths = _dot(residuals, residuals)
        scales = np.sqrt(0.5 + 0.5 * lengths / (np.median(lengths) + 1e-9))
        squares = np.square(points := residuals / scales) @ _bands(residuals.shape[1])
        log_usual = np.log(np.where(errors, usual, 1 - usual))
        return cls(members, errors, log_usual, points, scales, squares)

    def grow_rare(self, allowed: Flags) -> Grown:
        """Into groups in the tail of the `allowed` rows."""
        return self._grow(allowed, _rare_group)

    def grow_within(self, labels: Indices, classes: Indices) -> Grown:
        """Each into a group of any size within one class. Other classes' rows score -inf."""
        directions = np.empty((len(classes), self.points.shape[1]), np.float32)
        scores = np.full(self.members.shape, -np.inf, np.float32)
        thresholds = np.empty((len(classes), 1), np.float32)
        for label in np.unique(classes):
            cells = np.ix_(own := classes == label, rows := labels == label)
            part = Seeds(*(each[cells] for each in self[:3]), *(each[rows] for each in self[3:]))
            grown = part._grow(np.ones_like(part.members), _large_group)
            directions[own], scores[cells], thresholds[own] = grown
        return Grown(directions, scores, thresholds)

    def _grow(self, allowed: Flags, mixture: Mixture) -> Grown:
        members, errors, log_usual, points, scales, squares = self
        weights, bands = (members & allowed).astype(np.float32), _bands(points.shape[1])
        # The errors count for less in each round, so that in the end the looks alone decide.
        for trust in np.linspace(1, 0, _ROUNDS, dtype=np.float32):
            # The mean of a few rows is mostly noise along most axes. So it is shrunk, by James and
            # Stein's rule, within each band.
            sums, noise = weights @ points, np.square(weights) @ squares
            kept = (1 - noise / (np.square(sums) @ bands + 1e-9)).clip(0.05)
            sums *= kept @ bands.T
            lengths = np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9
            scores = (sums @ points.T - weights * (kept @ squares.T)) / lengths
            if not trust:
                break
            rate = ((_dot(weights, errors) + 0.5) / (_sum(weights) + 1)).clip(max=_MAX_ERROR_RATE)
            evidence = np.where(errors, np.log(rate), np.log1p(-rate)) - log_usual
            weights = expit(mixture(scores, weights, allowed)[0] + trust * evidence) * allowed
        scores *= scales.T
        return Grown(sums / lengths, scores, mixture(scores, weights, allowed)[1])


def _bands(axes: int) -> Floats:
    """Axes × bands, with a 1 where an axis lies in a band. The bands double in width."""
    places = np.ceil(np.log2(np.arange(axes) + 1)).astype(int)
    return np.eye(places[-1] + 1, dtype=np.float32)[places]


def _rare_group(scores: Floats, weights: Floats, allowed: Flags) -> tuple[Floats, Floats]:
    """The log-odds of being a member and the score at which they are 0, for a group in the tail.

    The quartiles fix the bulk, so that a skewed bulk is not split in two.
    """
    counts = allowed.sum(axis=1, keepdims=True)
    ordered = np.sort(np.where(allowed, scores, np.inf), axis=1)
    low, centre, high = np.take_along_axis(ordered, counts * [1, 2, 3] // 4, axis=1).T[..., None]
    z = (scores - centre) / (spread := (high - low) / 1.349 + 1e-6)
    for step in range(3):
        mean = (_dot(weights, z) / (size := _sum(weights) + 1e-3)).clip(_MIN_DISTANCE)
        share = (size / counts).clip(1 / counts).clip(max=0.3).astype(np.float32)
        log_odds = mean * (z - (cut := mean / 2 + np.log(1 / share - 1) / mean))
        if step < 2:
            weights = expit(log_odds) * allowed
    return log_odds, centre + spread * cut


def _large_group(scores: Floats, weights: Floats, allowed: Flags) -> tuple[Floats, Floats]:
    """The same for a group of any size: two Gaussians of one variance, with both means free."""
    for step in range(2):
        size, rest = _sum(weights) + 1e-3, _sum(others := allowed - weights) + 1e-3
        mean, centre = _dot(weights, scores) / size, _dot(others, scores) / rest
        squares = _dot(weights, np.square(scores - mean)) + _dot(others, np.square(scores - centre))
        variance = squares / (size + rest) + 1e-9
        apart = (mean - centre).clip(_MIN_DISTANCE * variance**0.5)
        cut = centre + apart / 2 + np.log(rest / size).clip(-0.5) * variance / apart
        log_odds = apart / variance * (scores - cut)
        if step < 1:
            weights = expit(log_odds) * allowed
    return log_odds, cut


def _sum(table: Floats) -> Floats:
    return table.sum(axis=1, keepdims=True)


def _dot(table: Floats, other: np.ndarray) -> Floats:
    return np.vecdot(table, other)[:, None]
