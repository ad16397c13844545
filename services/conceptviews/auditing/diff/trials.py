"""When a slice counts as broken, on objects that had no part in finding it.

Features decide the predictions. So "the new model's dog feature is high" breaks cats for any two
models, and so does "the objects that the new head moves towards dog". A slice must be more than
that. The audit's guard regresses one model's logits out of a feature. It cannot take out both
models' at once, since their difference is the change itself. So each model's features are searched
apart, and a group that stands out as a cluster of its own makes up for what the guard cannot say.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, cast

import numpy as np
from scipy.stats import binom

from conceptviews.auditing.diff.paired import p_of_drop
from conceptviews.auditing.slices.conditions import CLASS, Values, extent
from conceptviews.auditing.slices.confirmation import Trial, exact_p_value, try_slice
from conceptviews.auditing.slices.outcomes import Flags, Floats, Indices, Outcomes, class_rates
from conceptviews.auditing.slices.remainder import Remainders
from conceptviews.auditing.slices.residuals import class_means
from conceptviews.auditing.slices.search import Candidate
from conceptviews_shared.views.view import UNLABELLED

_HALVES = 2
_FEWEST_FIXED = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class Flips(Outcomes):
    """A hit is a broken object or, without labels, one on which the two models disagree."""

    wrong: Flags
    """The new model's errors or, without labels, the hits."""
    fixed: Flags | None
    """None without labels. For these, `taken_for` is the old model's mistake."""

    @property
    def scarce(self) -> Flags:
        return self.wrong if self.fixed is None else self.wrong | self.fixed

    def take(self, rows: Indices) -> Self:
        fixed = None if self.fixed is None else self.fixed[rows]
        return replace(super().take(rows), wrong=self.wrong[rows], fixed=fixed)

    def makes_up_for(self, members: Flags, target: int | None) -> bool:
        """A new shortcut to a class fixes that class, which would hide what it breaks."""
        if self.fixed is None:
            return False
        return bool(np.sum(self.fixed & members & (self.own == target)) >= _FEWEST_FIXED)

    @cached_property
    def audited(self) -> Remainders:
        """As the audit of the new model has them."""
        return Remainders(replace(self, hit=self.wrong))


@dataclass(frozen=True)
class PairedTrial(Trial):
    p_beyond_tolerance: float
    """Of a drop by more than the tolerance."""


@dataclass(frozen=True)
class Judge:
    """Its p-values are corrected already, for the tests of both halves and for `weight`."""

    flips: Flips
    """Of all the objects, from which the search may have taken a sample."""
    tolerance: float
    weight: float
    """The level is shared with other searches and tests, so each p-value counts this many times."""

    def on_new(self, candidate: Candidate, values: Values, remainders: Remainders) -> Trial:
        """The audit confirms it as a failing group, or it is a cluster of broken objects."""
        held_out = cast(Flips, remainders.outcomes)
        members = extent(candidate.conditions, values)
        ways = [(try_slice(candidate, values, held_out.audited), members)]
        if held_out.fixed is not None:
            excess = exact_p_value(members, held_out.into(candidate.target), held_out.own)
            cluster = Trial(max(excess, _p_of_cluster(candidate, values)), worthwhile=True)
            # The new model's mistakes may form a cluster just by being mistakes. So may the old
            # one's, in its own features, and those of the same kind count against this slice.
            mirrored = held_out.fixed & np.isin(held_out.own, held_out.own[members])
            mirrored &= np.isin(held_out.taken_for, held_out.taken_for[members & held_out.hit])
            ways.append((cluster, members | mirrored))
        # There are two chances to pass for a group, but both need the drop on its members.
        either = ((replace(each, p_value=each.p_value * len(ways)), on) for each, on in ways)
        trials = (self._paired(*way, candidate, values, held_out) for way in either)
        return min(trials, key=lambda each: (not each.worthwhile, each.p_value))

    def on_old(self, candidate: Candidate, values: Values, remainders: Remainders) -> Trial:
        """It passes the guard, and is a cluster too, since a feature may be the new head's."""
        held_out = cast(Flips, remainders.outcomes)
        guarded = try_slice(candidate, values, remainders)
        both = replace(guarded, p_value=max(guarded.p_value, _p_of_cluster(candidate, values)))
        return self._paired(both, extent(candidate.conditions, values), candidate, values, held_out)

    def _paired(
        self, trial: Trial, members: Flags, candidate: Candidate, values: Values, held_out: Flips
    ) -> PairedTrial:
        """A group that is merely hard is broken often, and fixed as often."""
        drops = [0.0, 1.0]
        if held_out.fixed is not None:
            fixed, broken = (int(each[members].sum()) for each in (held_out.fixed, held_out.hit))
            near = max(_fixed_nearby(candidate, values, held_out, members), default=0)
            size = self._unsampled_size(members, held_out) + near
            drops = [p_of_drop(fixed + near, broken, size, each) for each in (0, self.tolerance)]
        # Half of a group's changed objects are few to test on. So the most promising slice gets
        # half of the level, the next a sixth, and so on, which adds up to less than all of it.
        weight = self.weight * _HALVES * candidate.place * (candidate.place + 1)
        p_value, beyond = (min(1.0, max(trial.p_value, each) * weight) for each in drops)
        return PairedTrial(p_value, trial.worthwhile, beyond)

    def _unsampled_size(self, members: Flags, held_out: Flips) -> int:
        """A sample of very many objects keeps more of the scarce ones than of the others.

        Too low a guess of those left out would overstate the drop, so a standard error is added.
        """
        left_out = max(0, _odds(held_out) / _odds(self.flips) - 1)
        others = int((members & ~held_out.scarce).sum())
        error = (others * left_out * (left_out + 1)) ** 0.5
        return int(members.sum()) + round(others * left_out + error)


def _fixed_nearby(
    candidate: Candidate, values: Values, flips: Flips, members: Flags
) -> Iterator[int]:
    """How many more fixed objects than their classes explain lie towards it, along each feature.

    A feature can cut a hard group in two, with the broken objects inside and the fixed ones not.
    """
    assert flips.fixed is not None
    given = [each for each in candidate.conditions if not each.source.decides]
    rows = np.flatnonzero(extent(given, values) & ~members & ~flips.wrong)
    excess = flips.fixed[rows] - class_rates(flips.own[rows], flips.fixed[rows])
    for feature in _features(candidate, values):
        yield round(excess[np.argsort(-feature[rows], kind="stable")].cumsum().max(initial=0))


def _features(candidate: Candidate, values: Values) -> Iterator[Floats]:
    """Those in its conditions, less each class's mean, and turned so that its members are high."""
    own = values[CLASS]
    for each in candidate.conditions:
        if each.source.decides:
            feature = values[each.source] * (-1.0 if each.relation == "<" else 1.0)
            yield feature - class_means(feature[:, None], own, own.max() + 1)[own, 0]


def _odds(flips: Flips) -> float:
    others = ~flips.scarce & (flips.own != UNLABELLED)
    return int(flips.scarce.sum()) / max(1, int(others.sum()))


def _p_of_cluster(candidate: Candidate, values: Values) -> float:
    """The chance of as many objects so far out along one of its features, in a single cloud."""
    chances = list(_tail_chances(candidate, values))
    return min(1.0, min(chances, default=1.0) * max(1, len(chances)))


def _tail_chances(candidate: Candidate, values: Values) -> Iterator[float]:
    """A cloud's density is log-concave, so its tail falls at least as fast as it began to."""
    members = extent(candidate.conditions, values)
    for feature in _features(candidate, values) if members.any() else ():
        share = np.clip(1.5 * members.mean(), 0.1, 0.3)
        inner, outer = np.quantile(feature, [1 - 2.5 * share, 1 - share])
        if (middle := np.quantile(feature[members], 0.5, method="lower")) > outer:
            chance = share / 2.5 ** min((middle - outer) / max(outer - inner, 1e-12), 100)
            yield float(binom.sf(np.count_nonzero(feature >= middle) - 2, len(feature), chance))
