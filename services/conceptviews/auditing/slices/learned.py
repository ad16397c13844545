"""Finds slices on learned features: each half of the rows proposes some, and the other tests them.

A higher error rate is not enough. Features decide the prediction, so "dogs with a high tench
feature" are wrong by construction, on any data. The members of a real group can also be picked out
with no label. So the proposing half fits a detector of the members, from the activations alone,
and on the other half that detector must do one of two things. It tells more about the label than
the model's scores do, or the members stand apart on it in a way that the scores do not explain.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from conceptviews.auditing.slices.avoidable import MIN_GAIN, pulls_towards
from conceptviews.auditing.slices.halves import SUBCLASSES, Half
from conceptviews.auditing.slices.proposals import Proposal, overlap
from conceptviews.auditing.slices.whitening import WhitenedActivations, near_duplicates
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.rates import LEVEL, SMALLEST_P, class_rates, excess_p_value, holm
from conceptviews_shared.stats.splits import halves
from conceptviews_shared.stats.units import Units
from conceptviews_shared.views.view import UNLABELLED, View

MIN_ERRORS = 10
# The search takes enough rows for this many errors, within these limits.
_SAMPLED_ERRORS, _SAMPLED_ROWS, _SAMPLED_LOGITS = 3000, (20_000, 100_000), 4 * 10**7
# The two tests of a real group share the level. That of a cluster rests on more assumptions.
_CLUSTER_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class LearnedSlice:
    """The rows whose score reaches the threshold, and that meet its condition on the class."""

    direction: Floats
    offsets: Floats
    scores: Floats
    """activations @ direction - offsets[label], which is 0 for the usual row of a class."""
    threshold: float
    not_class: int | None
    only_class: int | None
    members: Flags
    held_out: Indices
    """The rows that had no part in finding it."""
    p_value: float
    """From the errors that did not shape it, and corrected for all that were proposed."""
    avoidable: bool | None
    pulls_towards: int | None = None


class TestResult(NamedTuple):
    """What the other half says of a proposal's two claims: more errors, and a real group."""

    p_of_errors: float = 1.0
    p_of_group: float = 1.0
    p_of_information: float = 1.0
    avoidable: bool | None = None

    @property
    def p_value(self) -> float:
        """Of both claims. It is not yet corrected."""
        return max(self.p_of_errors, self.p_of_group)

    @property
    def evidence(self) -> float:
        """A group's core is a clearer cluster than the whole, so information counts for more."""
        information, group = -np.log(SMALLEST_P + np.r_[self.p_of_information, self.p_of_group])
        return float(information + np.sqrt(group.clip(0)))


@dataclass(frozen=True, eq=False)
class Split:
    """A sample of a view's rows, whitened and dealt into two halves that share no unit."""

    whitened: WhitenedActivations
    halves: tuple[Half, Half]
    held_out: tuple[Indices, Indices]
    """For each half, the rows of the sample that are independent of it."""

    @classmethod
    def of(
        cls,
        view: View,
        labels: Indices,
        is_error: Flags,
        predicted: Indices,
        units: Units,
        seed: int,
    ) -> "Split":
        random = np.random.default_rng(seed)
        rows = random.permutation(np.flatnonzero(labels != UNLABELLED))
        wanted = np.clip(_SAMPLED_ERRORS / is_error[rows].mean(), *_SAMPLED_ROWS)
        rows = np.sort(rows[: int(min(wanted, _SAMPLED_LOGITS / len(view.classes)))])
        whitened = WhitenedActivations.of(view, rows, labels[rows])
        # One row stands for its near-duplicates, which would otherwise confirm each other.
        copies = near_duplicates(whitened.residuals, labels[rows])
        if units.kind == "duplicates":
            copies = copies[np.unique(ids := units.take(rows).ids, return_index=True)[1]][ids]
        order = random.permutation(len(rows))
        kept = np.sort(order[np.unique(copies[order], return_index=True)[1]])
        strata = (labels + len(view.classes) * is_error)[rows[kept]]
        parts = [kept[each] for each in halves(units.take(rows[kept]), strata, seed)]

        def half(at: Indices) -> Half:
            theirs = rows[at]
            given = labels[theirs], is_error[theirs], predicted[theirs], units.take(theirs)
            return Half(view, theirs, *given, whitened.residuals[at], whitened.centres)

        def independent(at: Indices) -> Indices:
            ids = units.ids[rows]
            return rows[~np.isin(copies, copies[at]) & ~np.isin(ids, ids[at])]

        first, second = parts
        return cls(whitened, (half(first), half(second)), (independent(first), independent(second)))

    def rule(self, proposal: Proposal, side: int, labels: Indices) -> LearnedSlice:
        """What one half proposed, applied to all rows of the view, and not yet tested."""
        direction = self.whitened.axes @ proposal.direction
        offsets = self.whitened.centres @ proposal.direction
        scores = self.halves[side].view.times(direction) - offsets[labels]
        return LearnedSlice(
            direction,
            offsets,
            scores,
            proposal.threshold,
            proposal.not_class,
            proposal.only_class,
            members=proposal.holds(scores, labels) & (labels != UNLABELLED),
            held_out=self.held_out[side],
            p_value=1.0,
            avoidable=None,
        )


def find_learned_slices(
    view: View,
    labels: Indices,
    is_error: Flags,
    predicted: Indices,
    units: Units,
    *,
    seed: int,
    level: float = LEVEL,
) -> tuple[list[LearnedSlice], int]:
    """The confirmed slices, those with the most excess errors first, and how many were tested.

    Args:
        view: Its activations are searched.
        labels: The class of each row, or -1 if it takes no part.
        is_error: The errors, or any other outcome to explain, such as low confidence.
        predicted: For those rows, the class that they went to.
        units: The independent unit of each row.
        seed: Chooses the halves.
        level: The chance of any false slice that is accepted.
    """
    if not view.neurons or np.count_nonzero(is_error & (labels != UNLABELLED)) < MIN_ERRORS:
        return [], 0
    split = Split.of(view, labels, is_error, predicted, units, seed)
    if not all(half.is_error.any() for half in split.halves):
        return [], 0
    proposals = [(p, side) for side, half in enumerate(split.halves) for p in half.proposals()]
    tests = [confirm(each, split.halves[side], split.halves[1 - side]) for each, side in proposals]
    p_values = holm([each.p_value for each in tests])
    passed = {
        at: replace(split.rule(*proposals[at], labels), p_value=p, avoidable=tests[at].avoidable)
        for at, p in enumerate(p_values.tolist())
        if p <= level
    }

    def clarity(at: int) -> float:
        """Of several versions of one group, the best has strong evidence and is like the others."""
        support = sum(overlap(passed[at].members, each.members) ** 2 for each in passed.values())
        return tests[at].evidence * support

    found: list[LearnedSlice] = []
    explained = np.zeros(len(view), bool)
    for at in sorted(passed, key=clarity, reverse=True):
        proposal, side = proposals[at]
        if (shared := explained & passed[at].members).sum() > passed[at].members.sum() / 2:
            continue
        # A slice may owe its evidence to a clearer one, so it must pass without their common rows.
        rest = split.halves[1 - side].without(shared)
        if not found or confirm(proposal, split.halves[side], rest).p_value * len(tests) <= level:
            found.append(passed[at])
            explained |= passed[at].members
    excess = is_error - class_rates(labels, is_error)
    found.sort(key=lambda each: -excess[each.members].sum())
    return [_with_pull(each, view, labels) for each in found], len(proposals)


def confirm(proposal: Proposal, finding: Half, testing: Half) -> TestResult:
    """Test a proposal on the half that did not make it."""
    members = proposal.holds(testing.residuals @ proposal.direction, testing.labels)
    if not testing.has_more_errors(members):
        return TestResult()
    p_of_errors = _p_of_errors(proposal, finding, testing)
    if p_of_errors > LEVEL:
        return TestResult()
    detected = testing.points @ finding.detector(proposal.members)
    p_of_cluster = testing.p_of_cluster(detected, members, proposal.direction)
    if proposal.blind_trials:
        p_of_cluster = 2 * min(p_of_cluster, testing.p_of_valley(proposal))
    if testing.view.accuracy is None:
        return TestResult(p_of_errors, p_of_cluster)
    information = testing.information(detected, members, proposal)
    p_of_information = 1.0
    if information.gain >= MIN_GAIN:
        p_of_information = max(information.p_value, testing.p_of_gaussian(proposal))
    p_of_group = min(p_of_cluster / _CLUSTER_SHARE, p_of_information / (1 - _CLUSTER_SHARE))
    avoidable = information.is_avoidable if testing.view.has_scores else None
    return TestResult(p_of_errors, p_of_group, information.p_value, avoidable)


def _p_of_errors(proposal: Proposal, finding: Half, testing: Half) -> float:
    """The chance of as many errors among the members, of the rows whose errors did not shape it."""
    halves = [finding, testing] if proposal.blind_trials else [testing]
    members = [proposal.holds(half.residuals @ proposal.direction, half.labels) for half in halves]
    is_error = np.concatenate([half.is_error for half in halves])
    labels = np.concatenate([half.labels for half in halves])
    units = Units.of(np.concatenate([half.units.ids * 2 + at for at, half in enumerate(halves)]))
    p_value = excess_p_value(np.concatenate(members), is_error, labels, units)
    # The finding half's errors did choose it from those trials, for one of the places.
    return p_value * max(1, proposal.blind_trials / SUBCLASSES)


def _with_pull(found: LearnedSlice, view: View, labels: Indices) -> LearnedSlice:
    if not found.avoidable:
        return found
    # A trait that is common in a class is part of its offset, so the members' offset stands in.
    usual = np.median(found.offsets[labels[found.members]])
    has_trait = found.scores + found.offsets[labels] - usual >= found.threshold
    target = pulls_towards(view, labels, found.members, has_trait, found.scores)
    return replace(found, pulls_towards=target)
