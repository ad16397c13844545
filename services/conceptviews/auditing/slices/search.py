"""The search for slices on one half of the objects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import rel_entr

from conceptviews.auditing.slices.conditions import CLASS, FEWEST_MEMBERS, Condition, Values, extent
from conceptviews.auditing.slices.outcomes import Flags, Floats, Outcomes, class_rates
from conceptviews_shared.views.view import row_blocks

MOST_CONDITIONS = 3
# Every slice that is tested makes the others' tests stricter.
MOST_CANDIDATES = 12
_ROOTS, _TARGETS = 40, 10
_LEAST_QUALITY = 4.0
_SAME_OBJECTS = 0.6


@dataclass(frozen=True)
class Candidate:
    conditions: tuple[Condition, ...]
    target: int | None
    """The class whose hits it is about, or None for all hits."""
    quality: float
    place: int = 1
    """Among those that one half proposes, from the most promising."""

    @property
    def decides(self) -> bool:
        return any(each.source.decides for each in self.conditions)


def surprise(hits: Floats, expected: Floats, size: Floats) -> Floats:
    """The log-likelihood ratio of a rate of hits to the expected one, where it is higher."""
    expected = np.clip(expected, 1e-6, size - 1e-6)
    ratio = rel_entr(hits, expected) + rel_entr(size - hits, size - expected)
    return np.where((hits > expected) & (size >= FEWEST_MEMBERS / 2), ratio, 0)


def quality_of(members: Flags, outcomes: Outcomes, target: int | None) -> float:
    hit = outcomes.into(target)
    expected = class_rates(outcomes.own, hit)[members].sum()
    return float(surprise(hit[members].sum(), expected, members.sum()))


def best_target(members: Flags, outcomes: Outcomes) -> int | None:
    """The class that their hits go to, if that says more than their hits in all."""
    commonest = int(np.bincount(outcomes.taken_for[members & outcomes.hit], minlength=1).argmax())
    return max([None, commonest], key=lambda target: quality_of(members, outcomes, target))


def overlap(a: Flags, b: Flags) -> float:
    return float((a & b).sum() / max(1, (a | b).sum()))


def find_candidates(
    conditions: Sequence[Condition], values: Values, outcomes: Outcomes
) -> list[Candidate]:
    """From each promising condition, add the best next one for as long as it pays its price."""
    table = np.array([each.holds(values) for each in conditions])
    # The best of many useless conditions gains about this much.
    price = np.log(len(conditions)) + 2

    def qualities(members: Flags, target: int | None) -> Floats:
        hit = outcomes.into(target)
        terms = np.column_stack([hit, class_rates(outcomes.own, hit), np.ones(len(hit))])[members]
        blocks = row_blocks(len(table), len(hit))
        return surprise(*np.vstack([table[block][:, members] @ terms for block in blocks]).T)

    alone = qualities(np.ones(len(outcomes), bool), None)
    learned = [at for at, each in enumerate(conditions) if each.source.kind == "learned"]
    roots = dict.fromkeys([*learned, *np.argsort(-alone, kind="stable")[:_ROOTS].tolist()])
    starts = [(root, best_target(table[root], outcomes)) for root in roots]
    # A word that is a shortcut to a class is rarely wrong on the whole, as that class has it most.
    if stated := [at for at, c in enumerate(conditions) if c.source.kind in ("metadata", "word")]:
        drawing = np.bincount(outcomes.taken_for[outcomes.hit])
        for each in np.argsort(-drawing, kind="stable")[:_TARGETS].tolist():
            starts.append((stated[qualities(outcomes.own != each, each)[stated].argmax()], each))
    found, of_class = [], [at for at, each in enumerate(conditions) if each.source == CLASS]
    for root, target in dict.fromkeys(starts):
        chosen = [root]
        if outcomes.makes_up_for(table[root], target):
            chosen += [at for at in of_class if (table[at] == (outcomes.own != target)).all()]
        members = np.logical_and.reduce(table[chosen])
        quality, paid = quality_of(members, outcomes, target), 0.0
        # That a class is not mistaken for itself is known beforehand, and costs nothing.
        costs = np.array(
            [1 if c == Condition(CLASS, "is not", target) else price for c in conditions], float
        )
        # Two learned features in one slice would be hard to show, and single out its errors.
        while True:
            if any(at in learned for at in chosen):
                costs[learned] = np.inf
            if quality - paid >= _LEAST_QUALITY:
                found.append(
                    Candidate(tuple(conditions[at] for at in chosen), target, quality - paid)
                )
            if len(chosen) == MOST_CONDITIONS:
                break
            best = int((gains := qualities(members, target) - costs).argmax())
            if gains[best] <= quality:
                break
            chosen, members = [*chosen, best], members & table[best]
            quality, paid = gains[best] + costs[best], paid + costs[best]
    return _distinct(found, values)


def _distinct(found: list[Candidate], values: Values) -> list[Candidate]:
    """A feature faces a harder test than a word or metadata, so it cannot stand in for those."""
    kept: list[tuple[Candidate, Flags]] = []
    for each in sorted(found, key=lambda candidate: -candidate.quality):
        members = extent(each.conditions, values)
        rivals = (theirs for other, theirs in kept if each.decides or not other.decides)
        if all(overlap(members, theirs) < _SAME_OBJECTS for theirs in rivals):
            kept.append((each, members))
    return [replace(each, place=at) for at, (each, _) in enumerate(kept[:MOST_CANDIDATES], 1)]
