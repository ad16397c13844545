"""All slices of a view, on readable conditions and on learned features, in one order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from conceptviews.auditing.slices.avoidable import Avoidability, judge_slice
from conceptviews.auditing.slices.readable.conditions import (
    Condition,
    class_condition,
    nameless_conditions,
)
from conceptviews.auditing.slices.readable.search import (
    ReadableSlice,
    all_hold,
    find_readable_slices,
)
from conceptviews_shared.stats.arrays import Flags, Indices
from conceptviews_shared.stats.rates import LEVEL, class_rates, rate_interval
from conceptviews_shared.stats.units import Units
from conceptviews_shared.views.view import UNLABELLED, View

if TYPE_CHECKING:
    from conceptviews.auditing.slices.learned import LearnedSlice

FEWEST_ERRORS = 10
# A prediction is unsure if it is among this share with the lowest confidence, and below SURE.
UNSURE_SHARE, SURE = 0.1, 0.9
# Two sets of rows are much the same from this F1 on.
_SAME_ROWS = 0.7
_SAME_AS_A_CELL = 0.85


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What a search explains: a view's errors or, without labels, its unsure predictions."""

    view: View
    labels: Indices
    """Each row's class, or UNLABELLED if it takes no part."""
    is_error: Flags
    predicted: Indices
    """The class that each error went to."""

    @classmethod
    def errors(cls, view: View, rows: Flags | None = None) -> Self:
        """Of all labelled rows, or only of the given ones."""
        assert view.labels is not None
        labels = view.labels if rows is None else np.where(rows, view.labels, UNLABELLED)
        wrong = (labels != UNLABELLED) & (labels != view.predictions)
        return cls(view, labels, wrong, view.predictions)

    @classmethod
    def doubts(cls, view: View) -> Self:
        """The predictions that the runner-up comes closest to. They need scores."""
        confidence, runner_up = np.ones(len(view)), np.zeros(len(view), np.int64)
        for block in view.blocks() if view.has_scores else ():
            logits = view.logits_of(block).astype(float)
            logits[:, -1] -= view.cutoff
            chances = np.exp(logits - logits.max(axis=1, keepdims=True))
            confidence[block] = 1 / chances.sum(axis=1)
            chances[np.arange(len(chances)), view.predictions[block]] = -1
            runner_up[block] = chances.argmax(axis=1)
        unsure = confidence < min(SURE, np.quantile(confidence, UNSURE_SHARE))
        return cls(view, view.predictions, unsure, runner_up)

    def into(self, target: int | None) -> Flags:
        """The errors that went to one class, or else all of them."""
        return self.is_error if target is None else self.is_error & (self.predicted == target)

    @property
    def too_few(self) -> bool:
        """A class's errors tell something only against its right answers, and the reverse."""
        counted = self.labels != UNLABELLED
        wrong, right = (
            np.bincount(self.labels[counted], self.is_error[counted] == e) for e in (1, 0)
        )
        return min(wrong[right > 0].sum(), right[wrong > 0].sum()) < FEWEST_ERRORS


@dataclass(eq=False)
class FoundSlice:
    """A confirmed slice of either kind."""

    conditions: tuple[Condition, ...]
    target: int | None
    """If set, it is about the errors into this class, and no others."""
    members: Flags
    p_value: float
    interval: tuple[float, float]
    avoidable: bool | None
    pulls_towards: int | None
    learned: "LearnedSlice | None" = None
    folded: list[tuple[Condition, ...]] = field(default_factory=list)

    @property
    def words(self) -> list[str]:
        return [each.text for each in self.conditions]

    @property
    def holds(self) -> Flags:
        """The rows that meet the conditions, whether or not they took part in the search."""
        return all_hold(self.conditions)

    @property
    def feature(self) -> str | None:
        """The name of its learned feature."""
        return self.conditions[0].variable if self.learned else None

    def take_over(self, other: "FoundSlice") -> None:
        """Stand for a slice with much the same rows, which may have shown more about them."""
        if other.avoidable:
            self.avoidable = True
        if self.pulls_towards is None:
            self.pulls_towards = other.pulls_towards


@dataclass(frozen=True, eq=False)
class SearchResult:
    slices: list[FoundSlice]
    """Those with the most errors beyond their classes' come first."""
    tested: int
    cells: list[tuple[int | None, int]] = field(default_factory=list)
    """The label, if it is one, and the prediction of patterns that are only those errors."""


def find_slices(
    outcomes: Outcomes,
    conditions: Sequence[Condition],
    units: Units,
    seed: int,
    level: float = LEVEL,
) -> SearchResult:
    """Search both kinds of slice. Each kind has the chance `level` of giving a false one.

    Searches that share one budget, such as those of several labels, each take a part of the level.
    """
    view = outcomes.view
    if outcomes.too_few:
        return SearchResult([], 0)
    slices, tested = _on_conditions(conditions, outcomes, units, level)
    cells = []
    if view.neurons:
        # Any feature marks the model's close calls, so a nameless one must show more than that.
        nameless, more = _on_conditions(nameless_conditions(view), outcomes, units, level)
        learned, proposed = _on_learned_features(outcomes, units, seed, level)
        tested += more + proposed
        for each in [*(each for each in nameless if each.avoidable), *learned]:
            if same := [s for s in slices if _repeats(each, s, outcomes.is_error)]:
                same[0].take_over(each)
            elif not each.avoidable and (cell := _confusion_cell(each.members, outcomes)):
                cells.append(cell)
            else:
                slices.append(each)
    slices.sort(key=lambda each: -excess_errors(each, outcomes))
    _name_features(slices, view)
    return SearchResult(slices, tested, list(dict.fromkeys(cells)))


def excess_errors(found: FoundSlice, outcomes: Outcomes) -> float:
    """How many more errors it has than its classes explain."""
    errors = outcomes.into(found.target)
    return float((errors - class_rates(outcomes.labels, errors))[found.members].sum())


def _on_conditions(
    conditions: Sequence[Condition], outcomes: Outcomes, units: Units, level: float
) -> tuple[list[FoundSlice], int]:
    view = outcomes.view

    def judged(each: ReadableSlice) -> FoundSlice:
        verdict = Avoidability(None)
        if view.accuracy is not None:
            searched = view.replace(labels=outcomes.labels)
            verdict = judge_slice(searched, each.holds_for_any_class, each.members, units)
        tested = each.target, each.members, each.p_value, each.interval
        return FoundSlice(each.conditions, *tested, *verdict, folded=each.folded)

    # Unsure predictions have no kinds that would be worth a search each.
    predicted = None if view.accuracy is None else outcomes.predicted
    found, tested = find_readable_slices(
        conditions, outcomes.labels, outcomes.is_error, predicted, units, level,
        classes=view.classes,
    )  # fmt: skip
    return [judged(each) for each in found], tested


def _on_learned_features(
    outcomes: Outcomes, units: Units, seed: int, level: float
) -> tuple[list[FoundSlice], int]:
    from conceptviews.auditing.slices.learned import find_learned_slices

    view, labels, is_error = outcomes.view, outcomes.labels, outcomes.is_error
    all_labels = labels if view.accuracy is None else np.asarray(view.labels)

    def conditions_of(each: "LearnedSlice") -> Iterator[Condition]:
        scores = each.scores + each.offsets[labels] - each.offsets[all_labels]
        is_high = np.where(labels == all_labels, each.scores, scores) >= each.threshold
        yield Condition.where(is_high, "feature", "", "")
        for which, is_it in ((each.not_class, False), (each.only_class, True)):
            if which is not None:
                yield class_condition(all_labels, view.classes, which, is_it)

    def wrapped(each: "LearnedSlice") -> FoundSlice:
        held_out = each.held_out[each.members[each.held_out]]
        interval = rate_interval(is_error[held_out], units.take(held_out))
        tested = each.members, each.p_value, interval, each.avoidable, each.pulls_towards
        return FoundSlice(tuple(conditions_of(each)), None, *tested, learned=each)

    found, tested = find_learned_slices(
        view, labels, is_error, outcomes.predicted, units, seed=seed, level=level
    )
    return [wrapped(each) for each in found], tested


def _repeats(found: FoundSlice, other: FoundSlice, is_error: Flags) -> bool:
    """Whether two slices have much the same rows, or nearly the same errors."""
    same_errors = _f1(found.members & is_error, other.members & is_error) >= _SAME_AS_A_CELL
    return same_errors or _f1(found.members, other.members) >= _SAME_ROWS


def _f1(a: Flags, b: Flags) -> float:
    both, total = np.count_nonzero(a & b), np.count_nonzero(a) + np.count_nonzero(b)
    return 2 * int(both) / max(1, int(total))


def _confusion_cell(members: Flags, outcomes: Outcomes) -> tuple[int | None, int] | None:
    """The label and the prediction of the errors that these rows amount to, if they do."""
    errors = members & outcomes.is_error
    label, target = (
        int(np.bincount(e[errors]).argmax()) for e in (outcomes.labels, outcomes.predicted)
    )
    if _f1(members, outcomes.into(target) & (outcomes.labels == label)) >= _SAME_AS_A_CELL:
        return label, target
    return (None, target) if _f1(members, outcomes.into(target)) >= _SAME_AS_A_CELL else None


def _name_features(slices: list[FoundSlice], view: View) -> None:
    """They are numbered in the slices' order, after the features of `learn_features`."""
    if learned := [each for each in slices if each.learned]:
        from conceptviews.auditing.features.dictionary import dictionary_sizes

        for number, each in enumerate(learned, sum(dictionary_sizes(view))):
            high, *others = each.conditions
            named = Condition.where(high.holds, "feature", f"f{number}", f"f{number} is high")
            each.conditions = (named, *others)
