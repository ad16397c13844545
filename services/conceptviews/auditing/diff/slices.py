"""The slices that broke and those that were fixed or, without labels, those that changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from math import comb

import numpy as np

from conceptviews.auditing.diff.checks import Checks, paired_counts
from conceptviews.auditing.diff.learned import Change, Evidence, learned_slices
from conceptviews.auditing.diff.pairing import Pairing
from conceptviews.auditing.diff.results import ChangedSlice, Direction
from conceptviews.auditing.features.dictionary import dictionary_sizes
from conceptviews.auditing.slices.description import commonest, examples_of
from conceptviews.auditing.slices.learned import MIN_ERRORS, LearnedSlice, Split
from conceptviews.auditing.slices.proposals import overlap
from conceptviews.auditing.slices.readable.conditions import (
    Conditions,
    class_condition,
)
from conceptviews.auditing.slices.readable.search import ReadableSlice, find_readable_slices
from conceptviews_shared.stats.arrays import Flags
from conceptviews_shared.stats.paired import PairedTest
from conceptviews_shared.stats.rates import LEVEL, excess_score

# A readable slice has up to three conditions, and one more on the class.
_LENGTHS = 4


@dataclass(frozen=True, eq=False)
class _Found:
    direction: Direction
    change: Change
    slice: ReadableSlice | LearnedSlice
    evidence: Evidence

    @property
    def members(self) -> Flags:
        return self.slice.members


def changed_slices(checks: Checks, seed: int) -> tuple[list[ChangedSlice], int]:
    """The confirmed slices, and how many were tested. The fixed ones have a level of their own."""
    pairing = checks.pairing
    changes = _changes(pairing)
    first = next(iter(changes.values()))
    changed = first.broken if first.fixed is None else first.broken | first.fixed
    if changed.sum() < MIN_ERRORS:
        return [], 0
    conditions = checks.conditions
    splits = {
        view: Split.of(view, first.labels, changed, first.mistakes, pairing.units, seed)
        for view in (pairing.new, pairing.old)
        if view.neurons
    }
    found, tested = list[_Found](), 0
    for direction, change in changes.items():
        correction = (len(splits) + bool(conditions)) * (
            checks.families if direction == "broke" else 1
        )
        readable, searched = find_readable_slices(
            conditions,
            change.labels,
            change.broken,
            change.mistakes,
            pairing.units,
            LEVEL / max(1, correction),
            classes=pairing.new.classes,
        )
        tests: list[tuple[ReadableSlice | LearnedSlice | None, Evidence]] = [
            (each, _evidence(each, conditions, change, pairing, correction)) for each in readable
        ]
        for view, split in splits.items():
            is_new = (view is pairing.new) != (direction == "fixed")
            tests += learned_slices(split, change, is_new, correction)
        tested += searched + len(tests) - len(readable)
        passed = [_Found(direction, change, s, e) for s, e in tests if s and e.p_value() <= LEVEL]
        found += _without_repeats(passed, checks)
    # The dictionaries' features come first in the numbering.
    numbers = count(max(sum(dictionary_sizes(view)) for view in (pairing.old, pairing.new)))
    return [_described(f"s{at}", each, numbers, checks) for at, each in enumerate(found, 1)], tested


def _changes(pairing: Pairing) -> dict[Direction, Change]:
    old, new = pairing.old.predictions, pairing.new.predictions
    if not pairing.labelled:
        return {"disagree": Change(old, pairing.changed, None, new)}
    mistakes = np.where(pairing.fixed, old, new)
    return {
        "broke": Change(pairing.labels, pairing.broken, pairing.fixed, mistakes),
        "fixed": Change(pairing.labels, pairing.fixed, pairing.broken, mistakes),
    }


def _evidence(
    found: ReadableSlice, conditions: Conditions, change: Change, pairing: Pairing, correction: int
) -> Evidence:
    """Add the paired test, since a slice that is only hard has many fixed rows too.

    The same rows chose the slice, so the test is corrected for every slice of its length.
    """
    if change.fixed is None:
        return Evidence(found.p_value * correction, None, 1)
    rows, metadata = found.members, pairing.new.columns or {}
    # Wherever two models' boundaries differ, one class breaks just as much as the other is fixed.
    if any(each.kind == "column" and each.variable not in metadata for each in found.conditions):
        rows = found.holds_for_any_class & (change.labels >= 0)
    drop = PairedTest.of(
        change.broken[rows].astype(int) - change.fixed[rows], pairing.units.ids[rows]
    )
    slices = comb(len(conditions) + 2 * len(pairing.new.classes), len(found.conditions))
    return Evidence(found.p_value * correction, drop, correction * _LENGTHS * slices)


def _fails(found: _Found, checks: Checks) -> bool:
    return found.direction == "broke" and found.evidence.p_value(checks.tolerance) <= LEVEL


def _without_repeats(found: list[_Found], checks: Checks) -> list[_Found]:
    """Of slices with much the same rows keep the most telling, and put the largest change first."""

    def priority(each: _Found) -> tuple[bool, float]:
        change = each.change
        score = excess_score(each.members, change.broken, change.labels + 1, checks.pairing.units)
        # Words are worth more to a reader than a feature that picks the rows a little better.
        return _fails(each, checks), score * (1.25 if isinstance(each.slice, ReadableSlice) else 1)

    def repeats(each: _Found, other: _Found) -> bool:
        inside = other.members[each.members & each.change.broken].mean()
        return overlap(each.members, other.members) > 0.5 or inside > 0.6

    def net_change(each: _Found) -> int:
        fixed = 0 if each.change.fixed is None else each.change.fixed[each.members].sum()
        return int(each.change.broken[each.members].sum() - fixed)

    kept: list[_Found] = []
    for each in sorted(found, key=priority, reverse=True):
        if net_change(each) > 0 and not any(repeats(each, other) for other in kept):
            kept.append(each)
    return sorted(kept, key=net_change, reverse=True)


def _described(id: str, found: _Found, numbers: Iterator[int], checks: Checks) -> ChangedSlice:
    pairing, change, rows = checks.pairing, found.change, np.flatnonzero(found.members)
    scores = found.slice.scores if isinstance(found.slice, LearnedSlice) else None
    examples = examples_of(pairing.new, change.labels, change.broken, found.members, scores)
    mistaken = pairing.old if found.direction == "fixed" else pairing.new
    return ChangedSlice(
        id=id,
        change=found.direction,
        conditions=[
            f"the old model's {words}"
            if not pairing.labelled and words.startswith("class is")
            else words
            for words in _in_words(found, numbers, pairing)
        ],
        objects=len(rows),
        changed=pairing.changed[rows].sum(),
        p_value=found.evidence.p_value(),
        regressed=_fails(found, checks),
        tally=paired_counts(pairing, rows) if pairing.labelled else None,
        mistaken_for=commonest(
            mistaken.predictions[found.members & pairing.changed], mistaken.classes
        ),
        examples=pairing.answers(examples.failing),
        look_alikes=examples.look_alikes,
        members=rows.tolist(),
    )


def _in_words(found: _Found, numbers: Iterator[int], pairing: Pairing) -> Iterator[str]:
    if isinstance(found.slice, ReadableSlice):
        yield from (each.text for each in found.slice.conditions)
        return
    yield f"f{next(numbers)} is high"
    for which, is_it in ((found.slice.only_class, True), (found.slice.not_class, False)):
        if which is not None:
            yield class_condition(found.change.labels, pairing.new.classes, which, is_it).text
