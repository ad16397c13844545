"""Groups of objects with more hits than their classes explain, each confirmed on other objects.

Each half of the objects proposes slices, and the other half tests them. A confirmed slice then
takes its members from all the objects.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from conceptviews.auditing.slices.conditions import (
    CLASS,
    Condition,
    Values,
    Variable,
    conditions_on,
    extent,
    values_of,
)
from conceptviews.auditing.slices.confirmation import LEVEL, Trial, holm, try_slice
from conceptviews.auditing.slices.directions import Groups, seeds_of
from conceptviews.auditing.slices.halves import TwoHalves, split
from conceptviews.auditing.slices.outcomes import Flags, Floats, Indices, Outcomes, class_rates
from conceptviews.auditing.slices.remainder import Remainders
from conceptviews.auditing.slices.residuals import Residuals
from conceptviews.auditing.slices.search import Candidate, find_candidates, overlap, quality_of
from conceptviews_shared.views.view import UNLABELLED

FEWEST_HITS = 10
# A slice on metadata or words displaces one on a feature that is up to this much more telling.
_PLAIN_WORDS = 1.25
# The search takes a sample of these many hits and other objects, and fewer of many classes.
_MOST_HITS, _MOST_OTHERS, _MOST_LOGITS = 10_000, 30_000, 4 * 10**7
SliceTest = Callable[[Candidate, Values, Remainders], Trial]


@dataclass(frozen=True, eq=False)
class LearnedFeature:
    """activations @ direction - offsets[class], which is 0 for the usual object of a class."""

    direction: Floats
    offsets: Floats


@dataclass(frozen=True, eq=False)
class Group:
    conditions: tuple[Condition, ...]
    members: Flags
    p_value: float
    """Corrected for all the slices that were tested."""
    held_out: Indices
    """The objects of the half that confirmed it."""
    trial: Trial


@dataclass(frozen=True, eq=False)
class Discovery:
    groups: list[Group]
    """Those with the most hits beyond their classes' come first."""
    tested: int
    too_few: bool
    """Whether there were too few hits to search."""
    values: Values
    """What the conditions speak of, for all objects."""
    features: dict[str, LearnedFeature]


@dataclass(frozen=True, eq=False)
class _Proposal:
    candidate: Candidate
    p_value: float
    trial: Trial
    held_out: Indices
    values: Values
    """For the whole sample."""


def find_slices(
    outcomes: Outcomes,
    seed: int,
    first_feature: int = 0,
    test: SliceTest = try_slice,
    correct: Callable[[Floats], Floats] = holm,
) -> Discovery:
    """Learned features are named f12 and so on, counting from `first_feature`."""
    random = np.random.default_rng(seed)
    rows = _sample(outcomes, random)
    # A class's hits tell something only against its other objects.
    hits, others = (np.bincount(outcomes.own[rows], outcomes.hit[rows] == each) for each in (1, 0))
    if min(hits[others > 0].sum(), others[hits > 0].sum()) < FEWEST_HITS:
        return Discovery([], 0, True, {CLASS: outcomes.own}, {})
    sample = outcomes.take(rows)
    residuals = Residuals.of(sample, random)
    halves = split(residuals.points, sample.own, sample.hit, random)
    if sample.hit[halves.both].sum() < FEWEST_HITS:
        return Discovery([], 0, True, {CLASS: outcomes.own}, {})
    known = values_of(sample)
    proposals = [
        *_propose(sample, known, residuals.points, halves.first, halves.second, test),
        *_propose(sample, known, residuals.points, halves.second, halves.first, test),
    ]
    adjusted = correct(np.array([each.p_value for each in proposals]))
    confirmed = [
        replace(each, p_value=p_value)
        for each, p_value in zip(proposals, adjusted.tolist(), strict=True)
        if p_value <= LEVEL and each.trial.worthwhile
    ]
    sources = {c.source for each in confirmed for c in each.candidate.conditions}
    values = values_of(outcomes, [name for kind, name in sources if kind == "word"])
    features: dict[str, LearnedFeature] = {}
    groups = []
    for each in confirmed:
        conditions = list(each.candidate.conditions)
        for at, condition in enumerate(conditions):
            if condition.source.kind == "learned":
                source = Variable("learned", str(len(features)))
                direction, scores, threshold = _regrown(each, condition, sample, residuals, halves)
                feature = LearnedFeature(residuals.axes @ direction, residuals.centres @ direction)
                features[source.name] = feature
                values[source] = (
                    outcomes.view.times(feature.direction) - feature.offsets[outcomes.own]
                )
                values[source][rows] = scores
                conditions[at] = Condition(source, "≥", threshold)
        members = extent(conditions, values) & (outcomes.own != UNLABELLED)
        groups.append(
            Group(tuple(conditions), members, each.p_value, rows[each.held_out], each.trial)
        )
    found = Discovery(distinct_groups(groups, outcomes), len(proposals), False, values, features)
    return _renumbered(found, first_feature)


def _sample(outcomes: Outcomes, random: np.random.Generator) -> Indices:
    """Hits are exchangeable within a class however many of the others are left out."""
    order = random.permutation(np.flatnonzero(outcomes.own != UNLABELLED))
    hits, others = order[outcomes.scarce[order]], order[~outcomes.scarce[order]]
    share = min(1, _MOST_LOGITS / (_MOST_HITS + _MOST_OTHERS) / len(outcomes.classes))
    kept = hits[: int(share * _MOST_HITS)], others[: int(share * _MOST_OTHERS)]
    return np.sort(np.concatenate(kept))


def _grown(sample: Outcomes, points: Floats, seeds: Flags, rows: Indices) -> Groups:
    """Groups that grew on `rows`, each about the class that most of its seeds went to.

    Each seed grows twice. A shortcut is common in that class, which sharpens its direction if the
    class may join, and swamps the group if there are few others.

    The half that will test them must have no part in this, not even without its hits: a group
    that has settled on some objects by chance also holds their logits.
    """
    targets = [int(np.bincount(sample.taken_for[each], minlength=1).argmax()) for each in seeds.T]
    hits = np.column_stack([sample.into(target) for target in targets])
    own = sample.own[rows]
    outside = (own[:, None] != targets) | (own == own[0]).all()
    open_to = np.hstack([outside, np.ones_like(outside)])
    groups = Groups.grown(
        points[rows], own, np.tile(hits[rows], 2), np.tile(seeds[rows], 2), open_to
    )
    scores = points @ groups.directions
    scores[rows] = groups.scores
    return replace(groups, scores=scores)


def _regrown(
    found: _Proposal,
    condition: Condition,
    sample: Outcomes,
    residuals: Residuals,
    halves: TwoHalves,
) -> tuple[Floats, Floats, float]:
    """The direction, scores and threshold of a confirmed feature, now from both halves."""
    target = found.candidate.target
    seeds = condition.holds(found.values) & sample.into(target)
    grown = _grown(sample, residuals.points, seeds[:, None], halves.both)
    rest = extent([each for each in found.candidate.conditions if each != condition], found.values)
    extents = (grown.scores >= grown.thresholds).T & rest
    best = np.argmax([quality_of(members, sample, target) for members in extents])
    return grown.directions[:, best], grown.scores[:, best], grown.thresholds[best]


def _propose(
    sample: Outcomes,
    known: Values,
    points: Floats,
    finding: Indices,
    testing: Indices,
    test: SliceTest,
) -> Iterator[_Proposal]:
    def at(rows: Indices, values: Values) -> Values:
        return {source: column[rows] for source, column in values.items()}

    searched, values = sample.take(finding), dict(known)
    conditions = list(conditions_on(at(finding, known), searched))
    found = seeds_of(points[finding], searched.own, searched.hit, searched.taken_for)
    if found.size:
        seeds = np.zeros((len(sample), found.shape[1]), bool)
        seeds[finding] = found
        groups = _grown(sample, points, seeds, finding)
        for number, threshold in enumerate(groups.thresholds):
            values[source := Variable("learned", str(number))] = groups.scores[:, number]
            conditions.append(Condition(source, "≥", threshold))
    remainders, held_out = Remainders(sample.take(testing)), at(testing, values)
    for candidate in find_candidates(conditions, at(finding, values), searched):
        trial = test(candidate, held_out, remainders)
        yield _Proposal(candidate, trial.p_value, trial, testing, values)


def distinct_groups(groups: list[Group], outcomes: Outcomes) -> list[Group]:
    """Without near-duplicates, of which the most telling stays."""
    rates = class_rates(outcomes.own, outcomes.hit)

    def harm(group: Group) -> float:
        return float((outcomes.hit - rates)[group.members].sum())

    def named(group: Group) -> set[Variable]:
        return {
            each.source for each in group.conditions if each.source.kind in ("metadata", "word")
        }

    def words(group: Group) -> set[str]:
        """So that "film" is not told again after "the film"."""
        return {word for kind, name in named(group) if kind == "word" for word in name.split()}

    def repeats(group: Group, other: Group) -> bool:
        hits = group.members & outcomes.hit
        inside = float(other.members[hits].mean())
        return overlap(group.members, other.members) > 0.5 or (
            inside > 0.6 and (named(group) == named(other) or bool(words(group) & words(other)))
        )

    def worth(group: Group) -> float:
        readable = 1 if any(each.source.decides for each in group.conditions) else _PLAIN_WORDS
        return readable * quality_of(group.members, outcomes, None)

    kept: list[Group] = []
    for group in sorted(groups, key=worth, reverse=True):
        if harm(group) > 0 and not any(repeats(group, other) for other in kept):
            kept.append(group)
    return sorted(kept, key=lambda group: -harm(group))


def _renumbered(found: Discovery, first: int) -> Discovery:
    """Keep the learned features that a slice uses, and name them in the slices' order."""
    used = [c.source for g in found.groups for c in g.conditions if c.source.kind == "learned"]
    new = {old: Variable("learned", f"f{first + at}") for at, old in enumerate(used)}
    groups = [
        replace(
            g,
            conditions=tuple(replace(c, source=new.get(c.source, c.source)) for c in g.conditions),
        )
        for g in found.groups
    ]
    values = {new.get(s, s): v for s, v in found.values.items() if s.kind != "learned" or s in new}
    features = {source.name: found.features[old.name] for old, source in new.items()}
    return replace(found, groups=groups, values=values, features=features)
