"""Slices on conditions that a person can read: the searches, and what is folded under what.

One search is for all errors. Others are for one class's false positives, among the rows of the
other classes, or for its false negatives, among its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from math import erfc, sqrt

import numpy as np

from conceptviews.auditing.results import MOST_SLICES
from conceptviews.auditing.slices.readable.conditions import Condition, class_condition
from conceptviews.auditing.slices.readable.scan import Candidate, Scan
from conceptviews_shared.fca.bitsets import pack, sizes
from conceptviews_shared.stats.arrays import Flags, Indices
from conceptviews_shared.stats.rates import LEVEL, class_rates, excess_score, rate_interval
from conceptviews_shared.stats.units import Units

FEWEST_ERRORS = 5
_FEWEST_UNITS = 2.5
_MOST_TARGETS, _MOST_CLASSES = 10, 20
# The part of the level for the search for all errors. The searches by class share the rest.
_ALL_ERRORS = 0.7
# A slice goes before one with a condition less only if its evidence is this many times as strong.
_PRICE_OF_A_CONDITION = 1.5
# With many rows everything is significant, so a slice must also keep this part of its score.
_LEAST_ADDED = 0.3


@dataclass(frozen=True, eq=False)
class _Search:
    """One kind of error, on the rows that could have it."""

    target: int | None
    rows: Indices
    labels: Indices
    is_error: Flags
    units: Units
    restriction: tuple[Condition, ...]
    """The condition that picks these rows, if they are not all."""


@dataclass(frozen=True, eq=False)
class ReadableSlice:
    """The rows that meet some conditions, and have more errors than their classes explain."""

    conditions: tuple[Condition, ...]
    """Those on the class come last."""
    target: int | None
    """If set, the errors into this class were tested, and no others."""
    members: Flags
    """Those of the rows that took part."""
    p_value: float
    """Corrected for all slices of all searches."""
    interval: tuple[float, float]
    """For the rate of the tested errors. It allows for the choice among so many slices."""
    among: int
    """How many slices of this length its search had."""
    folded: list[tuple[Condition, ...]] = field(default_factory=list)
    """Other slices beyond chance that add nothing to it, the strongest first."""

    @property
    def holds(self) -> Flags:
        """The rows that meet the conditions, whether or not they took part."""
        return all_hold(self.conditions)

    @property
    def holds_for_any_class(self) -> Flags:
        """The rows that meet the conditions which use no label."""
        return all_hold([each for each in self.conditions if each.kind != "class"])


def find_readable_slices(
    conditions: Sequence[Condition],
    labels: Indices,
    is_error: Flags,
    predicted: Indices | None,
    units: Units,
    level: float = LEVEL,
    *,
    classes: Sequence[str] | None = None,
    depth: int = 3,
) -> tuple[list[ReadableSlice], int]:
    """The slices beyond chance, the surest first, and how many were scored.

    The result depends neither on a seed nor on the order of the rows.

    Args:
        conditions: What the slices are made of.
        labels: Each row's class, or -1 if it takes no part.
        is_error: The outcome to explain. It may be any other, such as a changed answer.
        predicted: The class that each error went to. None leaves out the false positives.
        units: Which rows are independent.
        level: The chance of any false slice. Calls that share a budget each take a part of it.
        classes: The classes' names.
        depth: The most conditions in a slice, up to 3.
    """
    if not conditions or not (is_error := is_error & (labels >= 0)).any():
        return [], 0
    classes = classes or [str(each) for each in range(labels.max() + 1)]
    searches = list(_searches(conditions, labels, is_error, predicted, units, classes))
    found, tested = list[_Found](), 0
    for search in searches:
        share = (1 - _ALL_ERRORS) / max(1, len(searches) - 1) if search.restriction else _ALL_ERRORS
        scan = Scan(conditions, search.rows, search.labels, search.is_error, search.units)
        passed = scan.candidates(level, share if searches[1:] else 1, depth)
        found += [_Found(each, search, each.chance.threshold(level)) for each in passed]
        tested += scan.tested
    found.sort(key=lambda each: -each.priority)
    return _fold(found, labels, is_error, predicted, units), tested


def _searches(
    conditions: Sequence[Condition],
    labels: Indices,
    is_error: Flags,
    predicted: Indices | None,
    units: Units,
    classes: Sequence[str],
) -> Iterator[_Search]:
    order, units = _canonical_order(conditions, labels, is_error, predicted, units)

    def search(target: int | None, label: int | None = None) -> Iterator[_Search]:
        counted = is_error if target is None else is_error & (predicted == target)
        counted = counted if label is None else counted & (labels == label)
        rates = class_rates(labels, counted)[order]
        # A class that is always right or always wrong has nothing to compare.
        rows = order[(rates > 0) & (rates < 1)]
        if counted[rows].sum() < FEWEST_ERRORS:
            return
        restriction: tuple[Condition, ...] = ()
        if labels[rows[0]] == labels[rows[-1]] and (target, label) != (None, None):
            restriction = (class_condition(labels, classes, labels[rows[0]], True),)
        elif target is not None:
            restriction = (class_condition(labels, classes, target, False),)
        yield _Search(target, rows, labels[rows], counted[rows], units.take(rows), restriction)

    yield from search(None)
    for target in [] if predicted is None else _commonest(predicted[is_error], _MOST_TARGETS):
        yield from search(target)
    for label in _commonest(labels[is_error], _MOST_CLASSES) if len(classes) > 2 else []:
        yield from search(None, label)


def _canonical_order(
    conditions: Sequence[Condition],
    labels: Indices,
    is_error: Flags,
    predicted: Indices | None,
    units: Units,
) -> tuple[Indices, Units]:
    """The rows by class, and the units, in an order that follows from their contents alone."""
    salts = np.random.default_rng(0).integers(2**62, size=len(conditions) + 2)
    hashes = labels * salts[-1] + is_error * (1 if predicted is None else predicted + 1) * salts[-2]
    for salt, condition in zip(salts, conditions, strict=False):
        hashes += condition.holds * salt
    of_units = np.zeros(units.count, np.int64)
    np.add.at(of_units, units.ids, hashes * (hashes >> 31))
    ids = of_units.argsort().argsort()[units.ids]
    return np.lexsort([hashes, ids, labels]), Units(ids, units.name, units.kind)


def _commonest(classes: Indices, most: int) -> list[int]:
    counts = np.bincount(classes)
    return [at for at in np.argsort(-counts, kind="stable")[:most].tolist() if counts[at]]


def all_hold(conditions: Sequence[Condition]) -> Flags:
    """The rows that meet all these conditions."""
    bits = np.bitwise_and.reduce([each.bits for each in conditions])
    return np.unpackbits(bits, count=conditions[0].rows).view(bool)


@dataclass(frozen=True, eq=False)
class _Found:
    candidate: Candidate
    search: _Search
    threshold: float

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """By variable, with a lower bound before an upper one, and the class last."""
        own = sorted(self.candidate.conditions, key=lambda c: (c.variable, " < " in c.text))
        return (*own, *self.search.restriction)

    @cached_property
    def variables(self) -> set[str]:
        """What it speaks of. "The film" speaks of the same as "film"."""
        named = self.candidate.conditions
        return {
            w for c in named for w in (c.variable.split() if c.kind == "word" else [c.variable])
        }

    def differs_in_bounds(self, other: "_Found") -> bool:
        """Whether the two speak of the same variables, and of the same kind of error."""
        return self.variables == other.variables and self.search is other.search

    @property
    def priority(self) -> float:
        length = len(self.candidate.conditions)
        return (self.candidate.score - self.threshold) / _PRICE_OF_A_CONDITION**length

    def score_within(self, members: Flags, strata: Indices) -> float:
        """Its score when its members are compared only with rows of the same stratum."""
        rows, is_error, units = self.search.rows, self.search.is_error, self.search.units
        return excess_score(members[rows], is_error, strata[rows], units)

    def rests_on_few_units(self, members: Flags) -> bool:
        """Whether one or two units hold its excess of errors, as one very hard patient may."""
        rows, is_error, units = self.search.rows, self.search.is_error, self.search.units
        if units.are_rows:
            return False
        residuals = is_error - class_rates(self.search.labels, is_error)
        excess = np.bincount(units.ids, members[rows] * residuals).clip(0)
        return bool(excess.sum() ** 2 < _FEWEST_UNITS * (excess @ excess))

    def adds_to(self, members: Flags, strata: Indices) -> bool:
        needed = max(self.threshold, _LEAST_ADDED * self.candidate.score)
        return self.score_within(members, strata) >= needed


def _fold(
    found: list[_Found], labels: Indices, is_error: Flags, predicted: Indices | None, units: Units
) -> list[ReadableSlice]:
    """Keep each slice that adds to those before it, and fold the others under the most similar.

    Overlapping causes, such as youth and a long record, have countless mixtures. So a slice of
    several conditions must add to all slices before it at once. A single condition is what readers
    ask about, and stays unless one slice alone accounts for it.
    """
    kept: list[tuple[_Found, ReadableSlice]] = []
    classes = strata = labels.clip(0)
    class_sizes = np.bincount(labels[labelled := labels >= 0])
    table = pack(np.zeros((0, len(labels)), bool))
    for each in found:
        members = all_hold(each.conditions) & labelled
        by_class = predicted is not None and not each.search.restriction
        if by_class and _holds_whole_classes(members, classes, class_sizes):
            continue
        if each.rests_on_few_units(members):
            continue
        bits = pack(members[None])
        both = sizes(table & bits)
        overlaps, inside = both / sizes(table | bits), both / np.minimum(sizes(table), sizes(bits))
        near = [at for at in np.argsort(-overlaps, kind="stable") if both[at]]
        above = (at for at in near if inside[at] > 0.5 and each.differs_in_bounds(kept[at][0]))
        if each.candidate.conditions[1:]:
            explaining = (at for at in near[:1] if not each.adds_to(members, strata))
        else:
            explaining = (
                at for at in near if not each.adds_to(members, 2 * classes + kept[at][1].members)
            )
        if (at := next(chain(above, explaining), None)) is not None:
            kept[at][1].folded.append(each.conditions)
        elif len(kept) == MOST_SLICES:
            break
        else:
            kept.append((each, _described(each, members, is_error, predicted, units)))
            table, finer = np.vstack([table, bits]), 2 * strata + members
            strata = np.cumsum(np.bincount(finer) > 0)[finer] - 1
    return list(_undiluted(kept, classes))


def _holds_whole_classes(members: Flags, classes: Indices, class_sizes: Indices) -> bool:
    """Whether most of its members have no row of their class outside it, to be compared with.

    Its rate would then mislead. The search of each other class finds what there is to say.
    """
    inside = np.bincount(classes, members)
    return bool(2 * inside[inside == class_sizes].sum() > inside.sum())


def _undiluted(
    kept: list[tuple[_Found, ReadableSlice]], classes: Indices
) -> Iterator[ReadableSlice]:
    """Fold a slice under a longer one after it, if it is no finding without that one."""
    for at, (found, wider) in enumerate(kept):
        for other, narrower in kept[at + 1 :]:
            if found.variables < other.variables and (
                found.score_within(wider.members, 2 * classes + narrower.members) < found.threshold
            ):
                narrower.folded[:0] = [wider.conditions, *wider.folded]
                break
        else:
            yield wider


def _described(
    found: _Found, members: Flags, is_error: Flags, predicted: Indices | None, units: Units
) -> ReadableSlice:
    target = found.search.target
    tested = is_error if target is None else is_error & (predicted == target)
    # As strict as the test: an interval at this level holds for all slices at once.
    interval = rate_interval(tested[members], units.take(members), erfc(sqrt(found.threshold)))
    chance = found.candidate.chance
    p_value = chance.p_value(found.candidate.score)
    return ReadableSlice(found.conditions, target, members, p_value, interval, chance.slices)
