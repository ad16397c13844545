"""Features that are learned from the errors: directions along which a failing group stands out.

A dictionary spends its features on what is common, and a rare mark is lost among them. So each
set of similar errors seeds a group, which then grows by expectation-maximisation. Its direction is
the mean of its members' residuals. Along it, the objects are a mixture of two Gaussians, the bulk
and the group, and each has its own rate of errors. The group thus takes in objects that look like
its errors and were classified rightly, and its threshold follows from the looks alone.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from conceptviews.auditing.slices.outcomes import Flags, Floats, Indices, class_rates
from conceptviews.auditing.slices.residuals import unit_rows

ROUNDS = 8
FEWEST_SEEDS = 3
_SEEDS_OF_A_KIND = 20
_MOST_HITS_COMPARED = 2000
_ALIKE = 3.0
_LEAST_KEPT = 0.05
LARGEST_SHARE = 0.3
# A group that were all errors would never take in the objects that only look like them.
HIGHEST_RATE = 0.4


@dataclass(frozen=True, eq=False)
class Groups:
    """Several groups at once: all arrays have a last axis of groups."""

    directions: Floats
    """Axes × groups, of unit length."""
    scores: Floats
    """Objects × groups. No object's own place counts towards the direction that scores it."""
    thresholds: Floats

    @classmethod
    def grown(cls, points: Floats, own: Indices, hits: Flags, seeds: Flags, open_to: Flags) -> Self:
        """`hits` are what each group is about, and `open_to` the objects that may join it."""
        usual = np.column_stack([class_rates(own, each) for each in hits.T]).astype(np.float32)
        usual = (usual + hits.mean(axis=0, dtype=np.float32)) / 2 + 1e-4
        # The mean of a few objects is mostly noise along most axes. So it is shrunk, by James and
        # Stein's rule, within bands of axes that double in width.
        bands = np.ceil(np.log2(np.arange(points.shape[1]) + 1)).astype(int)
        in_band = np.eye(bands[-1] + 1, dtype=np.float32)[bands]
        squares = np.square(points) @ in_band
        weights = seeds.astype(np.float32)
        # The errors count for less in each round, so that in the end the looks alone decide.
        for trust in np.linspace(1, 0, ROUNDS, dtype=np.float32):
            sums = points.T @ weights
            noise = squares.T @ np.square(weights)
            kept = (1 - noise / (in_band.T @ np.square(sums) + 1e-9)).clip(_LEAST_KEPT)
            sums *= kept[bands]
            lengths = np.linalg.norm(sums, axis=0) + 1e-9
            scores = (points @ sums - weights * (squares @ kept)) / lengths
            odds, thresholds = _mixture(scores, weights, open_to)
            rate = ((weights * hits).sum(axis=0) + 0.5) / (weights.sum(axis=0) + 1)
            rate = rate.clip(max=HIGHEST_RATE)
            evidence = np.where(
                hits, np.log(rate / usual), np.log((1 - rate) / (1 - usual.clip(max=0.99)))
            )
            weights = expit(odds + trust * evidence)
        return cls(sums / lengths, scores, thresholds)


def _mixture(scores: Floats, weights: Floats, open_to: Flags) -> tuple[Floats, Floats]:
    """The log-odds of belonging to each group by score alone, and where they reach 0."""
    size = weights.sum(axis=0) + 1e-3
    counts, ordered = open_to.sum(axis=0), np.sort(np.where(open_to, scores, np.inf), axis=0)
    low, centre, high = np.take_along_axis(ordered, np.outer([1, 2, 3], counts) // 4, axis=0)
    bulk = (high - low) / 1.349 + 1e-6
    z = (scores - centre) / bulk
    mean = ((weights * z).sum(axis=0) / size).clip(min=2)
    for _ in range(3):
        share = (size / counts).clip(1 / counts, LARGEST_SHARE)
        cut = mean / 2 + np.log(1 / share - 1) / mean
        odds = np.where(open_to, mean * (z - cut), -np.inf).astype(np.float32)
        size = (inside := expit(odds)).sum(axis=0) + 1e-3
        mean = ((inside * z).sum(axis=0) / size).clip(min=2)
    return odds, centre + bulk * cut


def seeds_of(points: Floats, own: Indices, hit: Flags, taken_for: Indices) -> Flags:
    """Objects × seeds: the hits into a class, the hits from a class, and hits that look alike."""
    if not points.size:
        return np.zeros((len(hit), 0), bool)
    seeds = []
    for classes in (taken_for, own):
        counts = np.bincount(classes[hit])
        commonest = np.argsort(-counts, kind="stable")[:_SEEDS_OF_A_KIND]
        seeds += [hit & (classes == each) for each in commonest if counts[each] >= FEWEST_SEEDS]
    rows = np.flatnonzero(hit)[:: 1 + hit.sum() // _MOST_HITS_COMPARED]
    units = unit_rows(points[rows])
    alike = units @ units.T > min(0.7, _ALIKE / points.shape[1] ** 0.5)
    for _ in range(_SEEDS_OF_A_KIND):
        if (near := alike[alike.sum(axis=1).argmax()].copy()).sum() < FEWEST_SEEDS:
            break
        seeds.append(np.isin(np.arange(len(hit)), rows[near]))
        alike[:, near] = False
    return np.array(seeds, bool).reshape(-1, len(hit)).T
