"""One half of a view's rows: the slices that it proposes, and its tests of the other half's."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from math import factorial

import numpy as np
from scipy.special import bdtr, bdtrc, chdtrc, eval_hermitenorm

from conceptviews.auditing.slices.avoidable import Information, added_information, margin_terms
from conceptviews.auditing.slices.proposals import (
    MAX_PROPOSALS,
    Proposal,
    propose_slices,
    propose_subclasses,
)
from conceptviews.auditing.slices.whitening import class_means
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.rates import LEAST_ODDS_RATIO, class_rates, design_effect
from conceptviews_shared.stats.units import Units
from conceptviews_shared.views.view import View

# The places among a half's proposals that are kept for subclasses.
SUBCLASSES = 2
_RIVALS = 10
# Of the rows that the detector of a cluster picks, this share must be members.
_MIN_PRECISION = 0.7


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
        others = chain(islice(subclasses, SUBCLASSES), filter(self._is_distinct, pool[first:]))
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
        return bool(inside * (total - expected) > LEAST_ODDS_RATIO * expected * (total - inside))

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

    def p_of_valley(self, proposal: Proposal) -> float:
        """The chance of as few rows between a subclass and the rest of its class, in one cloud.

        One cloud is nowhere thinner than on both sides, whatever its shape. So this holds even
        where the scores alone tell the two apart.
        """
        rows = np.flatnonzero(self.labels == proposal.only_class)
        scores = self.residuals[rows] @ proposal.direction
        if (inside := scores >= proposal.threshold).all():
            return 1.0
        low, high = np.median(scores[~inside]), np.median(scores[inside])
        thirds = np.floor(2 * (scores - low) / (high - low) + 0.5)
        effect = design_effect(thirds == 1, self.units.take(rows))
        rest, between, members = (int(np.sum(thirds == at) / effect) for at in range(3))
        return float(bdtr(between, between + min(rest, members), 0.5))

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


def _picked(detected: Floats, members: Flags) -> Flags:
    """The rows that the detector puts highest, as many as there are members."""
    return detected >= np.quantile(detected, 1 - members.mean())


def _precision(detected: Floats, members: Flags) -> float:
    """The share of members among the rows that the detector picks."""
    return float(members[_picked(detected, members)].mean())
