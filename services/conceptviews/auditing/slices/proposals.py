"""Proposes slices on features that are learned from the errors.

A dictionary spends its features on what is common, and a rare mark is lost among them. So each set
of similar errors seeds a group, which then grows by expectation-maximisation. Its direction is the
mean of its members' whitened residuals. Along it the rows are a mixture of two Gaussians, the bulk
and the group, each with its own rate of errors. The group thus takes in rows that look like its
errors and were classified rightly, and its threshold follows from the looks alone.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr

from conceptviews.auditing.slices.growing import Seeds
from conceptviews.auditing.slices.whitening import leading_axes, unit_rows
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.rates import class_rates

# Every slice that is tested makes the others' tests stricter.
MAX_PROPOSALS = 12
_MIN_SCORE = 4.0
_SEEDS_OF_A_KIND, _MIN_SEED_ROWS, _COMPARED_ERRORS = 20, 3, 2000
_SPLIT_CLASSES, _SPLITS, _LEADING_AXES = 5, 4, 16


@dataclass(frozen=True, eq=False)
class Proposal:
    """The rows whose residual along a direction reaches a threshold, perhaps of certain classes."""

    direction: Floats
    threshold: float
    not_class: int | None
    only_class: int | None
    members: Flags
    """Among the rows that it was learned from."""
    target: int
    """The class that most of their errors go to."""
    score: float
    """The log-likelihood ratio of their errors, less the price of a condition on the class."""
    blind_trials: int = 0
    """If the errors had no part in shaping it, how many were shaped in that way."""

    def holds(self, scores: Floats, labels: Indices) -> Flags:
        """Which of any rows are members, given their residuals along the direction."""
        of_class = (
            labels != self.not_class if self.only_class is None else labels == self.only_class
        )
        return (scores >= self.threshold) & of_class


def overlap(a: Flags, b: Flags) -> float:
    """The Jaccard index of two sets of rows."""
    return int(np.count_nonzero(a & b)) / max(1, int(np.count_nonzero(a | b)))


def propose_slices(
    residuals: Floats,
    centres: Floats,
    labels: Indices,
    is_error: Flags,
    predicted: Indices,
    count: int = MAX_PROPOSALS,
) -> list[Proposal]:
    """The slices of these rows with the clearest excess of errors, without near-repeats."""
    seeds = _seeds(residuals, centres, labels, is_error, predicted)
    grown = _proposals(seeds, residuals, labels, is_error, predicted) if len(seeds) else ()
    return _without_repeats(grown, count)


def propose_subclasses(
    residuals: Floats, labels: Indices, is_error: Flags, predicted: Indices
) -> list[Proposal]:
    """Clusters within the classes that have the most errors, those with an excess of them first.

    The errors of a subclass that fails only a little more often than its class are too few to seed
    it. These are seeded by the two ends of each class's principal axes, and grow by looks alone.
    """
    seeds, sources = [], _commonest(labels[is_error], _SPLIT_CLASSES)
    for inside in labels == sources[:, None]:
        leading = residuals[:, :_LEADING_AXES] * inside[:, None]
        scores = leading_axes(leading, _SPLITS)[1] @ leading.T
        spreads = scores[:, inside].std(axis=1, keepdims=True)
        seeds += [*(scores > spreads), *(scores < -spreads)]
    if not (seeds := [each for each in seeds if each.any()]):
        return []
    sources = np.array([_mode(labels[each]) for each in seeds])
    no_errors = np.zeros_like(seeds, np.float32)
    started = Seeds.of(residuals, np.array(seeds), no_errors > 0, no_errors)
    directions, scores, cuts = started.grow_within(labels, sources)
    members = scores >= cuts
    ratios = _log_likelihood_ratios(members, is_error, class_rates(labels, is_error))
    return _without_repeats(
        Proposal(
            directions[at],
            float(cuts[at, 0]),
            not_class=None,
            only_class=int(sources[at]),
            members=members[at],
            target=_mode(predicted[members[at] & is_error]),
            score=ratios[at],
            blind_trials=len(seeds),
        )
        for at in np.flatnonzero(ratios)
    )


def _without_repeats(proposals: Iterable[Proposal], count: int = MAX_PROPOSALS) -> list[Proposal]:
    """The most typical of each set of near-repeats, since the highest score is partly luck."""
    repeats: list[list[Proposal]] = []
    for each in sorted(proposals, key=lambda each: -each.score):
        if same := [known for known in repeats if overlap(each.members, known[0].members) >= 0.6]:
            same[0].append(each)
        elif len(repeats) < count:
            repeats.append([each])
    return [max(s, key=lambda a: sum(overlap(a.members, b.members) for b in s)) for s in repeats]


def _proposals(
    seeds: Flags, residuals: Floats, labels: Indices, is_error: Flags, predicted: Indices
) -> Iterator[Proposal]:
    """Grow each seed in three ways. All tables in here have a row for each seed."""
    targets, sources = (np.array([_mode(of[s]) for s in seeds]) for of in (predicted, labels))
    errors = is_error & (predicted == targets[:, None])
    rates = np.array([class_rates(labels, each) for each in errors], np.float32)
    kinds = (errors, rates), (is_error, class_rates(labels, is_error).astype(np.float32))
    anywhere, inside = np.ones_like(seeds), labels == sources[:, None]
    outside = (labels != targets[:, None]) | inside
    # A shortcut is common in its target class. That sharpens the direction if the class may join,
    # and swamps the group if there are few others. A hidden subclass may be half of its own class.
    started = Seeds.of(residuals, seeds, errors, rates)
    for allowed in outside, anywhere, inside:
        directions, scores, cuts = (
            started.grow_within(labels, sources)
            if allowed is inside
            else started.grow_rare(allowed)
        )
        choices = np.array([anywhere, outside, inside]) & (scores >= cuts)
        ratios = np.max([_log_likelihood_ratios(choices, *kind) for kind in kinds], axis=0)
        # That a class is not mistaken for itself is known beforehand, so that condition is cheap.
        ratios -= [[np.inf], [np.inf], [4]] if allowed is inside else [[0], [1], [4]]
        for at, best in enumerate(ratios.argmax(axis=0)):
            if (score := ratios[best, at]) >= _MIN_SCORE:
                members = choices[best, at].copy()
                yield Proposal(
                    directions[at],
                    float(cuts[at, 0]),
                    not_class=int(targets[at]) if best == 1 else None,
                    only_class=int(sources[at]) if best == 2 else None,
                    members=members,
                    target=_mode(predicted[members & is_error]),
                    score=score,
                )


def _mode(classes: Indices) -> int:
    return int(np.bincount(classes).argmax())


def _commonest(classes: Indices, count: int) -> Indices:
    """At most that many of the classes, of those that occur often enough for a seed."""
    counts = np.bincount(classes)
    commonest = np.argsort(-counts, kind="stable")[:count]
    return commonest[counts[commonest] >= _MIN_SEED_ROWS]


def _log_likelihood_ratios(members: Flags, errors: Flags, rates: Floats) -> Floats:
    """For each set of members, of its rate of errors against its classes', where that is higher."""
    size, seen = members.sum(axis=-1), (members & errors).sum(axis=-1)
    expected = np.einsum("...r,...r", members, rates).astype(float).clip(1e-6, size - 1e-6)
    ratios = rel_entr(seen, expected) + rel_entr(size - seen, size - expected)
    return np.where((seen > expected) & (size >= 5), ratios, 0)


def _seeds(
    residuals: Floats, centres: Floats, labels: Indices, is_error: Flags, predicted: Indices
) -> Flags:
    """Seeds × rows: the errors into a class, those from a class, and those that look alike."""
    if not residuals.size or is_error.sum() < _MIN_SEED_ROWS:
        return np.zeros((0, len(labels)), bool)
    seeds = [
        is_error & (classes == at)
        for classes in (predicted, labels)
        for at in _commonest(classes[is_error], _SEEDS_OF_A_KIND)
    ]
    rows = np.flatnonzero(is_error)[:: 1 + is_error.sum() // _COMPARED_ERRORS]
    # All errors between two classes lie on the way from one to the other, which is no likeness.
    ways = unit_rows(centres[predicted[rows]] - centres[labels[rows]])
    units = unit_rows(residuals[rows] - ways * np.vecdot(ways, residuals[rows])[:, None])
    # The cosine of two random directions has a standard deviation of 1 / √axes.
    alike = units @ units.T > min(0.7, 3 / residuals.shape[1] ** 0.5)
    for _ in range(_SEEDS_OF_A_KIND):
        if (near := alike[alike.sum(axis=1).argmax()].copy()).sum() < _MIN_SEED_ROWS:
            break
        seeds.append(np.isin(np.arange(len(labels)), rows[near]))
        alike[:, near] = False
    return np.array(seeds, bool).reshape(-1, len(labels))
