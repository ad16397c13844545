"""Finds slices on learned features: each half of the rows proposes some, and the other tests them.

A higher error rate is not enough. Features decide the prediction, so "dogs with a high tench
feature" are wrong by construction, on any data. The members of a real group can also be picked out
with no label. So the proposing half fits a detector of the members, from the activations alone,
and on the other half that detector must do one of two things. It tells more about the label than
the model's scores do, or the members stand apart on it in a way that the scores do not explain.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from math import factorial
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, chdtrc, eval_hermitenorm

from conceptviews.auditing.slices.avoidable import (
    MIN_GAIN,
    Information,
    added_information,
    margin_terms,
    pulls_towards,
)
from conceptviews.auditing.slices.proposals import (
    MAX_PROPOSALS,
    Proposal,
    overlap,
    propose_slices,
    propose_subclasses,
)
from conceptviews.auditing.slices.whitening import WhitenedActivations, class_means, near_duplicates
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.rates import (
    LEVEL,
    SMALLEST_P,
    class_rates,
    design_effect,
    excess_p_value,
    holm,
)
from conceptviews_shared.stats.splits import halves
from conceptviews_shared.stats.units import Units
from conceptviews_shared.views.view import UNLABELLED, View

MIN_ERRORS = 10
# With very many rows, a difference that nobody would act on is significant too.
MIN_ODDS_RATIO = 1.5
# The search takes enough rows for this many errors, within these limits.
_SAMPLED_ERRORS, _SAMPLED_ROWS, _SAMPLED_LOGITS = 3000, (20_000, 100_000), 4 * 10**7
_RIVALS, _SUBCLASSES = 10, 2
# The two tests of a real group share the level. That of a cluster rests on more assumptions.
_CLUSTER_SHARE = 0.2
# Of the rows that the detector of a cluster picks, this share must be members.
_MIN_PRECISION = 0.7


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
class Half:
    """The rows of one half, and what the tests need to know of them."""

    view: View
    rows: Indices
    labels: Indices
    is_error: Flags
    predicted: Indices
    units: Units
    residuals: Floats
    centres: Floats

    @cached_property
    def points(self) -> Floats:
        """The whitened activations with no class subtracted, so that they use no label."""
        return self.residuals + self.centres[self.labels]

    def without(self, excluded: Flags) -> "Half":
        """This half, less some rows of the view."""
        kept = ~excluded[self.rows]
        names = "rows", "labels", "is_error", "predicted", "residuals"
        arrays = {name: getattr(self, name)[kept] for name in names}
        return replace(self, units=self.units.take(kept), **arrays)

    def proposals(self) -> list[Proposal]:
        """The slices for the other half to test.

        Gatherings of close calls have the most errors, and would crowd out the real groups. So some
        places are kept for slices whose members can be picked out with no label.
        """
        outcomes = self.labels, self.is_error, self.predicted
        pool = propose_slices(self.residuals, self.centres, *outcomes, count=4 * MAX_PROPOSALS)
        subclasses = filter(self._is_distinct, propose_subclasses(self.residuals, *outcomes))
        first = MAX_PROPOSALS // 2
        others = chain(islice(subclasses, _SUBCLASSES), filter(self._is_distinct, pool[first:]))
        return [*islice(chain(pool[:first], others), MAX_PROPOSALS)]

    def _is_distinct(self, proposal: Proposal) -> bool:
        detected = self.points @ self.detector(proposal.members)
        return _precision(detected, proposal.members) >= _MIN_PRECISION

    def detector(self, members: Flags) -> Floats:
        """The weights on `points` that best tell these rows from the rest, by ridge regression."""
        return self._inverse_covariance @ ((members - members.mean()) @ self.points)

    @cached_property
    def _inverse_covariance(self) -> Floats:
        covariance = np.atleast_2d(np.cov(self.points, rowvar=False))
        return np.linalg.inv(covariance + 0.5 * np.eye(len(covariance)))

    def has_more_errors(self, members: Flags) -> bool:
        """Whether their odds of an error are well above those of their classes."""
        inside, total = self.is_error[members].sum(), self.is_error.sum()
        expected = class_rates(self.labels, self.is_error)[members].sum()
        return bool(inside * (total - expected) > MIN_ODDS_RATIO * expected * (total - inside))

    def _sizes(self, direction: Floats) -> Floats:
        """How far each row lies from its predicted class in all other directions, and at least 1.

        Outliers stand apart in every direction, and any network is too sure of them. So both tests
        compare a row with others of its size.
        """
        squares = np.vecdot(self._from_answer, self._from_answer)
        squares = (squares - (self._from_answer @ direction) ** 2).clip(1e-9)
        return np.sqrt(squares / np.median(squares)).clip(1)

    @cached_property
    def _from_answer(self) -> Floats:
        answers = self.view.predictions[self.rows]
        return self.points - class_means(self.points, answers, len(self.view.classes))[answers]

    def information(self, detected: Floats, members: Flags, proposal: Proposal) -> Information:
        """What the detector, and being among the rows that it picks, say about the label."""
        terms = margin_terms(self._logits, target := proposal.target, self.view.cutoff)
        terms = np.hstack([terms, terms * (1 - 1 / self._sizes(proposal.direction)[:, None])])
        features = np.column_stack([detected, _picked(detected, members)])
        drawn = members & self.is_error & (self.predicted == target)
        return added_information(self.labels == target, terms, features, drawn, self.units)

    def p_of_gaussian(self, proposal: Proposal) -> float:
        """Whether the members' classes are one Gaussian cloud along its direction, like the others.

        A head that is not the best one for its data could do better in many directions, none of
        which holds a group. This is a smooth test of the variance, the skewness and the kurtosis.
        """
        scores = self.residuals @ proposal.direction.astype(float)
        scores -= class_means(scores, self.labels, len(self.view.classes))[self.labels]
        rows = proposal.holds(np.full(len(scores), np.inf), self.labels)
        z, units = scores[rows] / (scores.std() or 1), self.units.take(rows)
        terms = [eval_hermitenorm(order, z) / factorial(order) ** 0.5 for order in (2, 3, 4)]
        return chdtrc(3, sum(len(z) * t.mean() ** 2 / design_effect(t, units) for t in terms))

    def p_of_cluster(self, detected: Floats, members: Flags, direction: Floats) -> float:
        """The chance of as many rows so far out on the detector, were they all one cloud.

        All that the model's scores explain is taken out first, since close calls stand apart in
        any network.
        """
        if _precision(detected, members) < _MIN_PRECISION:
            return 1.0
        sizes = self._sizes(direction)
        terms = np.column_stack([self._score_terms(members), sizes]) / sizes[:, None] ** 2
        scaled = detected / sizes**2

        def residuals(rows: Flags | slice) -> Floats:
            some = terms[rows].astype(np.float64)
            slopes = np.linalg.lstsq(some.T @ some, some.T @ scaled[rows], rcond=1e-12)[0]
            return scaled - terms @ slopes

        left = residuals(slice(None))
        if _precision(left, members) < 0.5 or left.std() < 1e-3 * scaled.std():
            return 1.0
        # A real group would bend the regression towards itself, so its distance is taken without.
        return self.p_of_tail(residuals(~_picked(detected, members)), members)

    def p_of_tail(self, values: Floats, members: Flags) -> float:
        """The chance of as many rows beyond the median member, in the tail of a single cloud.

        A cloud's density is log-concave, so its tail falls at least as fast as it began to.
        """
        share = np.clip(1.5 * members.mean(), 0.1, 0.3)
        inner, outer = np.quantile(values, [1 - 2.5 * share, 1 - share])
        if (middle := np.quantile(values[members], 0.5, method="lower")) <= outer:
            return 1.0
        chance = share / 2.5 ** min((middle - outer) / max(outer - inner, 1e-12), 100)
        effect = design_effect(beyond := values >= middle, self.units)
        others = int(beyond.sum() / effect) - 1  # The median member itself is no evidence.
        return float(bdtrc(others - 1, int(len(values) / effect), chance)) if others > 0 else 1.0

    def _score_terms(self, members: Flags) -> Floats:
        """Curved functions of the logits, of the classes that the members have or get."""
        involved = np.r_[self.labels[members], self.predicted[members]]
        classes = np.argsort(-np.bincount(involved, minlength=len(self.view.classes)))[:_RIVALS]
        answers, ones = self.view.predictions[self.rows, None] == classes, np.ones(len(self.rows))
        means = self._logits.mean(axis=1, keepdims=True)
        spread = (self._top_logits[:, 1:] - means).mean() or 1
        logits = (self._logits[:, classes] - means) / spread
        top = (self._top_logits - means) / spread
        margins = logits - np.where(answers, top[:, :1], top[:, 1:])
        knots = np.quantile(top[:, 1] - top[:, 0], [0.1, 0.3, 0.6])
        bends = [(margins - knot).clip(0) for knot in (*-knots, 0, *knots)]
        return np.column_stack([ones, logits, logits.clip(0), top, top**2, *bends])

    @cached_property
    def _logits(self) -> Floats:
        if self.view.has_scores:
            return self.view.logits_of(self.rows)
        classes = np.arange(len(self.view.classes))
        return (self.view.predictions[self.rows, None] == classes).astype(np.float32)

    @cached_property
    def _top_logits(self) -> Floats:
        """The runner-up's and the winner's."""
        return np.partition(self._logits, -2, axis=1)[:, -2:]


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
        # A slice may owe its evidence to a clearer one, so it must pass without their common rows.
        rest = split.halves[1 - side].without(explained & passed[at].members)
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
    return p_value * max(1, proposal.blind_trials / _SUBCLASSES)


def _picked(detected: Floats, members: Flags) -> Flags:
    """The rows that the detector puts highest, as many as there are members."""
    return detected >= np.quantile(detected, 1 - members.mean())


def _precision(detected: Floats, members: Flags) -> float:
    """The share of members among the rows that the detector picks."""
    return float(members[_picked(detected, members)].mean())


def _with_pull(found: LearnedSlice, view: View, labels: Indices) -> LearnedSlice:
    if not found.avoidable:
        return found
    # A trait that is common in a class is part of its offset, so the members' offset stands in.
    usual = np.median(found.offsets[labels[found.members]])
    has_trait = found.scores + found.offsets[labels] - usual >= found.threshold
    target = pulls_towards(view, labels, found.members, has_trait, found.scores)
    return replace(found, pulls_towards=target)
