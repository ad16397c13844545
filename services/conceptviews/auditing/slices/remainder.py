"""What is left of a feature once the class and the logits are regressed out of it.

Features decide the prediction, so "a dog with a high tench feature" is wrong by construction, on
any data. If a class's objects form one Gaussian cloud, the remainder is independent of the logits,
and so of the errors. Where it still predicts errors, the objects share more than being wrong.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import median_abs_deviation

from conceptviews.auditing.slices.outcomes import Flags, Floats, Indices, Outcomes, members_of
from conceptviews.auditing.slices.residuals import class_means

# The logits of many classes span all the features, and would leave nothing. But a class loses only
# to a few rivals.
MOST_RIVALS = 32
_OBJECTS_A_RIVAL = 20
# In standard deviations of the margin.
_CLOUD = 3


@dataclass(frozen=True, eq=False)
class Remainders:
    outcomes: Outcomes

    @cached_property
    def _weights(self) -> Floats:
        """In the regressions a hit counts half, which is the least that keeps the test valid.

        Were hits left out, the slopes' own error would pass for a difference: a variance of 1 + a
        in place of 1. With the weight w it is (1 + a) / (1 + w·a)². But hits that lie far beyond
        their class's cloud would set the slopes all by themselves, so their weight fades.
        """
        outcomes, rows = self.outcomes, np.arange(len(self.outcomes))
        others = self._logits.copy()
        others[rows, outcomes.own] = -np.inf
        margins = others.max(axis=1) - self._logits[rows, outcomes.own]
        for members in members_of(outcomes.own):
            margins[members] -= np.median(margins[members])
        edge = _CLOUD * median_abs_deviation(margins, scale="normal")
        fading = (edge / np.abs(margins).clip(edge + 1e-20)) ** 4
        return np.where(outcomes.hit, 0.5 * fading + 1e-12, 1).astype(np.float32)

    def lie_beyond_the_cloud(self, hits: Indices) -> bool:
        """Most of them do, so that the remainder says little about them."""
        return bool(len(hits) and np.median(self._weights[hits]) < 0.5)

    @cached_property
    def _ridge(self) -> float:
        """Logits that are all alike but for rounding, as a tree's may be, give no slope."""
        return 1e-9 * len(self._logits) * float(self._logits.var()) + 1e-30

    @cached_property
    def _logits(self) -> Floats:
        return self.outcomes.view.logits

    @cached_property
    def _fitted(self) -> Floats:
        """The weighted logits, less their class's."""
        return self._centred(self._logits)

    @cached_property
    def _covariance(self) -> Floats:
        return self._fitted.T.astype(np.float64) @ self._fitted

    def _centred(self, rows: Floats) -> Floats:
        own, weights = self.outcomes.own, self._weights[:, None]
        means = class_means(np.hstack([weights, weights * rows]), own, len(self.outcomes.classes))
        return (rows - means[own, 1:] / means[own, :1]) * np.sqrt(weights)

    def _rivals(self, members: Indices, target: int | None) -> Indices:
        outcomes, classes = self.outcomes, len(self.outcomes.classes)
        count, neurons = classes - 1, outcomes.view.neurons
        if count > min(MOST_RIVALS, neurons - 1):
            count = min(MOST_RIVALS, neurons // 2)
        count = max(1, min(count, len(self._fitted) // _OBJECTS_A_RIVAL))
        closeness = self._logits[members].mean(axis=0)
        if target is not None:
            closeness[target] = np.inf
        closeness[outcomes.own[members[0]]] = -np.inf
        return np.argsort(-closeness, kind="stable")[:count]

    def of(self, feature: Floats, target: int | None) -> tuple[Floats, Flags]:
        """The remainder, up to a constant for each class, and for which objects it is sound."""
        outcomes = self.outcomes
        together = (self._fitted.T @ self._centred(feature[:, None]))[:, 0]
        remainder, sound = feature.astype(np.float64), ~outcomes.hit
        for members in members_of(outcomes.own):
            theirs = self._rivals(members, target)
            ours = np.full(len(theirs), outcomes.own[members[0]])
            between = (
                self._covariance[np.ix_(theirs, theirs)] + self._covariance[np.ix_(ours, ours)]
            )
            between -= (crossed := self._covariance[np.ix_(theirs, ours)]) + crossed.T
            between += self._ridge * np.eye(len(between))
            slopes = np.linalg.lstsq(between, together[theirs] - together[ours], rcond=1e-7)[0]
            logits = self._logits[members]
            gaps = logits[:, theirs] - logits[:, ours]
            remainder[members] -= gaps @ slopes
            # Real classes differ in shape, so each also gets a slope of its own on its margin.
            if len(members) >= _OBJECTS_A_RIVAL:
                weights, margins = self._weights[members], gaps.max(axis=1).astype(float)
                margins -= np.average(margins, weights=weights)
                spread = weights @ margins**2 + self._ridge
                remainder[members] -= margins * (weights * margins @ remainder[members]) / spread
            sound[members] |= np.isin(outcomes.taken_for[members], theirs)
        # Where the logits explain it all, what rounding leaves would still follow them.
        remainder += np.random.default_rng(0).normal(0, 1e-3 * feature.std(), len(sound))
        return remainder, sound
