"""Changed slices on learned features: half of the rows propose them, and the other half test them.

Features decide the predictions. So "the new model's dog feature is high" breaks cats for any two
models, and so does "the rows that the new head moves towards dog". A slice counts only if its
members also form a cluster of their own, and if more of them broke than were fixed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from conceptviews.auditing.slices.halves import Half
from conceptviews.auditing.slices.learned import LearnedSlice, Split
from conceptviews.auditing.slices.proposals import Proposal, propose_slices
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.paired import PairedTest
from conceptviews_shared.stats.rates import LEVEL, class_rates, excess_p_value

_FEWEST_FIXED = 3


@dataclass(frozen=True, eq=False)
class Change:
    """What a search explains. The search for fixed slices has the two models swapped."""

    labels: Indices
    """Without labels, the old model's predictions."""
    broken: Flags
    """Without labels, the rows on which the models disagree."""
    fixed: Flags | None
    mistakes: Indices
    """For a broken row the new model's answer, and for a fixed row the old model's."""


@dataclass(frozen=True)
class Evidence:
    """The tests of one slice, and by how much their p-values must be multiplied."""

    p_of_group: float
    """Of its being a real group that changed more than its classes did."""
    drop: PairedTest | None
    """None without labels."""
    correction: float

    def p_value(self, tolerance: float = 0) -> float:
        p_of_drop = self.drop.p_of_drop(tolerance) if self.drop else 0
        return min(1.0, max(self.p_of_group, p_of_drop * self.correction))


def learned_slices(
    split: Split, change: Change, is_new: bool, correction: float
) -> Iterator[tuple[LearnedSlice | None, Evidence]]:
    """The evidence for each proposal on one model's features, with its slice if that passes."""
    halves = [
        replace(half, is_error=change.broken[half.rows], predicted=change.mistakes[half.rows])
        for half in split.halves
    ]
    for side, (finding, testing) in enumerate([halves, halves[::-1]]):
        proposals = propose_slices(
            finding.residuals, finding.centres, finding.labels, finding.is_error, finding.predicted
        )
        for place, proposed in enumerate(proposals, 1):
            proposal = _without_gaining_class(proposed, finding, change)
            # Half of a slice's changed rows are few to test on. So the most promising gets half of
            # the level, the next a sixth, and so on, which adds up to less than all of it.
            times = correction * len(halves) * place * (place + 1)
            tests = _tests(proposal, finding, testing, change, is_new, times)
            best = min(tests, key=Evidence.p_value)
            passes = best.p_value() <= LEVEL
            yield split.rule(proposal, side, change.labels) if passes else None, best


def _without_gaining_class(proposal: Proposal, half: Half, change: Change) -> Proposal:
    """Leave out the class that a new shortcut fixes, as that would hide what it breaks."""
    if change.fixed is None or (proposal.not_class, proposal.only_class) != (None, None):
        return proposal
    of_target, fixed = half.labels == proposal.target, change.fixed[half.rows]
    nearby = _fixed_nearby(half.residuals @ proposal.direction, proposal.members, half, fixed)
    if np.sum(fixed & (proposal.members | nearby) & of_target) < _FEWEST_FIXED:
        return proposal
    return replace(proposal, not_class=proposal.target, members=proposal.members & ~of_target)


def _tests(
    proposal: Proposal, finding: Half, testing: Half, change: Change, is_new: bool, times: float
) -> list[Evidence]:
    """The ways in which a proposal may pass on the half that did not make it."""
    scores = testing.residuals @ proposal.direction
    members, broken = proposal.holds(scores, testing.labels), testing.is_error
    if not testing.has_more_errors(members):
        return [Evidence(1, None, 1)]
    p_excess = excess_p_value(members, broken, testing.labels, testing.units)
    if p_excess * times > LEVEL:
        return [Evidence(1, None, 1)]
    detected = testing.points @ finding.detector(proposal.members)
    p_cluster = testing.p_of_cluster(detected, members, proposal.direction)
    if change.fixed is None:
        return [Evidence(max(p_excess, p_cluster) * times, None, 1)]
    fixed = change.fixed[testing.rows]
    counted = members | _fixed_nearby(scores, members, testing, fixed)
    ways = [(p_cluster, counted)]
    if is_new:
        p_tail = testing.p_of_tail(scores, members)
        # A faint mark forms no clean cluster, but it tells of the label what the scores do not.
        if p_tail * times <= LEVEL and testing.view.has_scores:
            p_information = testing.information(detected, members, proposal).p_value
            ways = [(2 * min(p_cluster, max(p_tail, p_information)), counted)]
        # The new model's mistakes may form a cluster just by being mistakes. So may the old one's,
        # in its own features, and those of the same kind count against this slice.
        mirrored = fixed & np.isin(testing.labels, testing.labels[members])
        mirrored &= np.isin(testing.predicted, testing.predicted[members & broken])
        ways.append((p_tail, counted | mirrored))
    losses, times = broken.astype(int) - fixed, times * len(ways)
    return [
        Evidence(max(p_excess, p) * times, PairedTest.of(losses[on], testing.units.ids[on]), times)
        for p, on in ways
    ]


def _fixed_nearby(scores: Floats, members: Flags, half: Half, fixed: Flags) -> Flags:
    """The fixed rows of the members' classes just below the threshold, beyond the usual number.

    A feature can cut a hard group in two, with the broken rows inside and the fixed ones outside.
    """
    rows = np.flatnonzero(np.isin(half.labels, half.labels[members]) & ~members & ~half.is_error)
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    excess = np.cumsum(fixed[rows] - class_rates(half.labels[rows], fixed[rows])).max(initial=0)
    return np.isin(np.arange(len(scores)), rows[fixed[rows]][: round(excess)])
