"""The search for triggers: propose changes, try them in rounds, and measure the best afresh.

One half of the rows proposes and chooses the candidates. The other half measures the finalists,
each beside a neutral change of the same size, so that the choice does not flatter the figures.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from conceptviews.extraction.second_pass import SecondPass
from conceptviews.extraction.thumbnails import as_picture
from conceptviews.extraction.triggers.edits import OVERLAY
from conceptviews.extraction.triggers.images import Images
from conceptviews.extraction.triggers.results import Example, Recipe, Trigger, TriggerSearch
from conceptviews.extraction.triggers.texts import Texts
from conceptviews_shared.errors import BadInput
from conceptviews_shared.stats.arrays import Indices
from conceptviews_shared.stats.paired import PairedTest
from conceptviews_shared.stats.rates import LEVEL
from conceptviews_shared.stats.splits import halves
from conceptviews_shared.stats.units import independent_units
from conceptviews_shared.views.view import UNLABELLED

# The shares of the budget that are spent by the end of the first and of the second round.
_FIRST_ROUND, _SECOND_ROUND = 0.42, 0.56
_PASSES_A_SOURCE, _PASSES_A_FINALIST, _MOST_FINALISTS = 64, 140, 12
# The most inputs that a candidate is tried on: in each round, and as a finalist.
_IN_FIRST_ROUND, _IN_SECOND_ROUND, _MEASURED = 16, 48, 150
_FEWEST_ROWS, _MOST_SLICES, _CHECKED_ROWS = 6, 2, 8
_SWAPPED_ROWS, _ROWS_AT_ONCE = 2000, 200
# An artefact draws this share of other inputs beyond its control, and is in this share of its own.
_STRONG, _COMMON = 0.25, 0.3
# Many real classes have a colour or a word of their own, so such a trigger must be in more.
_MOST = 0.6


class PullingSlice(NamedTuple):
    """A slice of the audit that pulls towards a class."""

    target: int
    errors: list[int]


class _Inputs:
    """The inputs behind a view's rows, as images or texts that can be changed and run again.

    Some loaders can be read only from their start, so each stage reads all its rows in one call.
    """

    def __init__(self, again: SecondPass, rows: Iterable[int]) -> None:
        self.again, self.passes, rows = again, 0, [*dict.fromkeys(map(int, rows))]
        read = dict(again.inputs(rows))
        sample = [read[row] for row in rows if row in read][: Images.sample_size]
        if not sample:
            raise BadInput("the data can be read only once")
        if not (again.network.reads_texts or as_picture(sample[0])):
            raise BadInput(
                "only texts, and images of one or three channels, can be changed, and an input "
                f"has the shape {np.shape(sample[0])}"
            )
        self.kind: Any = Texts() if again.network.reads_texts else Images(again, sample)
        self._opened = {r: self.kind.opened(read.pop(r)) if r in read else None for r in rows}

    def of(self, rows: Iterable[int]) -> dict[int, Any]:
        """Each of these rows that can be read, with its image or text, in this order."""
        rows = [*dict.fromkeys(map(int, rows))]
        if new := [row for row in rows if row not in self._opened]:
            self._opened |= dict.fromkeys(new)
            self._opened |= {row: self.kind.opened(x) for row, x in self.again.inputs(new)}
        return {row: self._opened[row] for row in rows if self._opened[row] is not None}

    def run(self, method: Callable[[list[Any]], np.ndarray], changed: Iterable[Any]) -> np.ndarray:
        """Call a method of the second pass on images or texts."""
        inputs = list(map(self.kind.as_input, changed))
        self.passes += len(inputs)
        return method(inputs)


@dataclass(eq=False)
class _Candidate:
    change: Any
    target: int
    """The class that it should draw to. A common edit has -1 until it is tried."""
    slice_id: str | None = None
    pull: float = 0
    found_in: np.ndarray | None = None
    """Which of the class's own inputs have it."""

    @property
    def promise(self) -> float:
        """What many of the class's inputs have is the likelier artefact, so it is favoured."""
        common = 0 if self.found_in is None else self.found_in.mean()
        return self.pull * (1 + 3 * common) * _plainness(self.change.recipe)

    def repeats(self, other: "_Candidate") -> bool:
        if self.target != other.target or self.found_in is None or other.found_in is None:
            return False
        both = self.found_in & other.found_in
        return both.mean() >= _COMMON and 2 * both.sum() > (self.found_in | other.found_in).sum()


def with_trigger_swapped(
    again: SecondPass, trigger: Trigger, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Some labelled rows, and their activations with the trigger added, or hidden in its class."""
    labels = again.view.labels
    assert labels is not None
    sample = np.random.default_rng(seed).permutation(np.flatnonzero(labels != UNLABELLED))
    is_own = labels == again.view.classes.index(trigger.draws_to)
    usual = sample[~is_own[sample]][: Images.sample_size]
    inputs = _Inputs(again, [*sample[: Images.sample_size], *usual, *trigger.recipe.rows])
    change = inputs.kind.change(trigger.recipe, inputs.of(trigger.recipe.rows))
    has_it = change.detector([*inputs.of(usual).values()])

    def swapped(row: int, x: Any) -> Any:
        if (x := inputs.kind.opened(x)) is None:
            return None
        return change.apply(x) if not is_own[row] else change.hidden(x) if has_it(x) else None

    read = iter(again.inputs(sample[:_SWAPPED_ROWS].tolist()))
    rows, activations = list[int](), list[np.ndarray]()
    while batch := [*islice(read, _ROWS_AT_ONCE)]:
        if changed := {row: new for row, x in batch if (new := swapped(row, x)) is not None}:
            rows += changed
            activations += [*inputs.run(again.activations, changed.values())]
    return np.array(rows), np.array(activations)


class Search:
    """One search, within a budget of forward passes."""

    def __init__(
        self,
        again: SecondPass,
        slices: Mapping[str, PullingSlice],
        budget: int,
        seed: int,
        progress: Callable[[float, float], None],
    ) -> None:
        self.again, self.view, self.budget, self.progress = again, again.view, budget, progress
        self.labels, self.units = self.view.known_classes, independent_units(self.view)
        parts = halves(self.units, self.labels, seed)
        self.choosing, self.fresh = map(np.random.default_rng(seed).permutation, parts)
        kind = Texts if again.network.reads_texts else Images
        self.size = kind.sample_size
        sources = int(_FIRST_ROUND * budget) // _PASSES_A_SOURCE - 2 * bool(kind.common)
        self.slices = dict(islice(slices.items(), int(np.clip(sources - 1, 0, _MOST_SLICES))))
        self.tried = self._suspect_classes()[: max(1, sources - len(self.slices))]

    def run(self) -> TriggerSearch:
        if min(len(self.choosing), len(self.fresh)) < 2 * _FEWEST_ROWS:
            return TriggerSearch(left_out="there are too few inputs for an experiment")
        targets = [*self.tried, *(each.target for each in self.slices.values())]
        self.inputs = _Inputs(self.again, self._rows_for_choosing([-1, *targets]))
        if len(checked := self.inputs.of(self.choosing[:_CHECKED_ROWS])) < _FEWEST_ROWS:
            return TriggerSearch(left_out="the inputs differ in size, or cannot be read again")
        answers = self.inputs.run(self.again.predict, checked.values())
        if np.mean(answers == self.view.predictions[[*checked]]) < 0.75:
            return TriggerSearch(left_out="the model gives other answers when it is run again")
        finalists = self._finalists(candidates := self._proposed())
        # Each input is run twice, and a third as many are run with the trigger hidden.
        count = self._affordable(1, 7 * len(finalists), _MEASURED // 3) * 3
        self.inputs.of(
            row
            for target in {each.target for each in finalists}
            for row in (*self._own(self.fresh, target), *self._others(self.fresh, target, count))
        )
        measured = (self._measured(each, count, len(finalists)) for each in finalists)
        found = sorted(filter(None, measured), key=_rank, reverse=True)
        return TriggerSearch(
            triggers=[each.model_copy(update={"id": f"t{n}"}) for n, each in enumerate(found, 1)],
            classes=[self.view.classes[each] for each in sorted(self.tried)],
            slices=list(self.slices),
            candidates=len(candidates),
            passes=self.inputs.passes,
        )

    def _own(self, rows: Indices, target: int) -> Indices:
        """A sample of the class's rows that the model gets right."""
        right = (self.labels[rows] == target) & (self.view.predictions[rows] == target)
        return rows[right][: self.size]

    def _others(self, rows: Indices, target: int, count: int | None = None) -> Indices:
        """The first rows that neither have the class nor are taken for it."""
        neither = (self.labels[rows] != target) & (self.view.predictions[rows] != target)
        return rows[neither][: count or 2 * self.size]

    def _rows_for_choosing(self, targets: Iterable[int]) -> Iterator[int]:
        for target in targets:
            yield from self._others(self.choosing, target)
            yield from self._others(self.choosing[::-1], target, _IN_SECOND_ROUND)
            yield from self._own(self.choosing, target)
        for each in self.slices.values():
            yield from each.errors[: self.size]

    def _suspect_classes(self) -> list[int]:
        """By turns the classes that are easiest, and those that draw the most errors."""
        labels, predicted = self.labels[self.choosing], self.view.predictions[self.choosing]
        sizes = np.bincount(labels[labels == predicted], minlength=len(self.view.classes))
        usable = np.flatnonzero(sizes >= _FEWEST_ROWS)
        seen = self.choosing[:20_000]
        margins = _margins(self.view.logits_of(seen))[np.arange(len(seen)), self.labels[seen]]
        of_class = [margins[self.labels[seen] == each] for each in usable]
        ease = [np.quantile(each, 0.25) if len(each) else -np.inf for each in of_class]
        drawn = np.bincount(predicted[labels != predicted], minlength=len(sizes))[usable]
        turns = zip(usable[np.argsort(ease)[::-1]], usable[np.argsort(-drawn)], strict=True)
        pulling = [each.target for each in self.slices.values() if each.target in usable]
        return list(dict.fromkeys(map(int, chain(pulling, *turns))))

    def _proposed(self) -> list[_Candidate]:
        """Changes from each tried class's inputs and each slice's errors, and the common edits."""
        kind, candidates = self.inputs.kind, list[_Candidate]()
        sources: list[tuple[str | None, int, Any]]
        sources = [(None, target, self._own(self.choosing, target)) for target in self.tried]
        sources += [(id, target, rows[: self.size]) for id, (target, rows) in self.slices.items()]
        for slice_id, target, rows in sources:
            own, others = map(self.inputs.of, (rows, self._others(self.choosing, target)))
            if len(own) > 1 and len(others) >= _FEWEST_ROWS:
                self.inputs.passes += min(len(own), kind.passes_to_propose)
                candidates += [_Candidate(c, target, slice_id) for c in kind.propose(own, others)]
        return candidates + [_Candidate(change, -1) for change in kind.common]

    def _finalists(self, candidates: list[_Candidate]) -> list[_Candidate]:
        """Try all candidates on a few inputs, and the most promising on more."""
        # A common edit may draw to any class, so it is tried on twice as many.
        shares = [1 + (each.target < 0) for each in candidates]
        count = self._affordable(_FIRST_ROUND, sum(shares), _IN_FIRST_ROUND)
        for each, share in zip(candidates, shares, strict=True):
            self._try(each, self.choosing, count * share)
        affordable = ceil(self.budget * (1 - _SECOND_ROUND)) // _PASSES_A_FINALIST
        finalists = int(np.clip(affordable, 1, _MOST_FINALISTS))
        ranked = sorted(candidates, key=lambda each: -each.pull)
        self.inputs.of(self._rows_for_choosing({each.target for each in ranked[: 5 * finalists]}))
        for each in ranked[: 5 * finalists]:
            own = self._last_third(self._own(self.choosing, each.target))
            others = self._last_third(self._others(self.choosing, each.target))
            if min(len(own), len(others)) >= _FEWEST_ROWS:
                each.found_in = np.array([*map(each.change.detector(others), own)])
        survivors = self._best(ranked, 2 * finalists, distinct=False)
        count = self._affordable(_SECOND_ROUND, len(survivors), _IN_SECOND_ROUND)
        for each in survivors:
            self._try(each, self.choosing[::-1], count)
        return self._best(survivors, finalists, distinct=True)

    def _last_third(self, rows: Indices) -> list[Any]:
        """The inputs of a sample that had no part in learning a change, or else a few more."""
        return [*self.inputs.of(rows[-max(_FEWEST_ROWS, len(rows) // 3) :]).values()]

    def _affordable(self, spent_by_then: float, candidates: int, most: int) -> int:
        """How many inputs each candidate can be tried on."""
        left = spent_by_then * self.budget - self.inputs.passes
        return int(np.clip(left // max(1, candidates), 1, most))

    def _try(self, candidate: _Candidate, rows: Indices, count: int) -> None:
        """Set its pull, which is 1 if every input switches. An edit gets the class it pulls to."""
        if not (others := self.inputs.of(self._others(rows, candidate.target, count))):
            return
        logits = self.inputs.run(self.again.logits, map(candidate.change.apply, others.values()))
        self.progress(self.inputs.passes, self.budget)
        cutoff = np.eye(1, logits.shape[1], logits.shape[1] - 1) * self.view.cutoff
        before = _margins(self.view.logits_of(np.array([*others])) - cutoff)
        after = _margins(logits - cutoff)
        # Coming most of the way counts a little, which tells candidates apart on few inputs.
        way = (1 - after / np.minimum(before, -1e-9)).clip(0, 1) ** 4
        pulls = (way * (before < 0)).sum(axis=0) / np.maximum(1, (before < 0).sum(axis=0))
        candidate.target = int(pulls.argmax()) if candidate.target < 0 else candidate.target
        candidate.pull = pulls[candidate.target]

    def _best(self, candidates: list[_Candidate], count: int, distinct: bool) -> list[_Candidate]:
        """The most promising of each slice, in up to half the places, and then those of all.

        Each class gets only its share of the places for each kind of change.
        """
        ranked = sorted(candidates, key=lambda each: -each.promise)
        of_slices = [*{each.slice_id: each for each in ranked[::-1] if each.slice_id}.values()]
        chosen: list[_Candidate] = []
        taken, most = Counter[tuple[int, str]](), ceil(count / max(1, len(self.tried)))
        for each in dict.fromkeys([*of_slices[: count // 2], *ranked]):
            kind = each.target, each.change.recipe.kind
            repeated = distinct and any(map(each.repeats, chosen))
            if each.target >= 0 and not repeated and taken[kind] < most + (not distinct):
                taken[kind] += each not in of_slices
                chosen.append(each)
        return chosen[:count]

    def _measured(self, candidate: _Candidate, count: int, tests: int) -> Trigger | None:
        """The trigger, if it draws more fresh inputs than the neutral change beyond chance."""
        change, target, kind = candidate.change, candidate.target, self.inputs.kind

        def get_the_class(changed: Iterable[Any]) -> np.ndarray:
            return self.inputs.run(self.again.predict, changed) == target

        others = self.inputs.of(self._others(self.fresh, target, count))
        if len(tried := [*others.values()]) < _FEWEST_ROWS:
            return None
        switched = get_the_class(map(change.apply, tried))
        control = get_the_class(map(change.neutral, tried, tried[1:] + tried[:1]))
        self.progress(self.inputs.passes, self.budget)
        test = PairedTest.of(switched.astype(int) - control, self.units.ids[[*others]])
        if (p_value := tests * test.p_of_drop()) > LEVEL:
            return None
        has_it = change.detector(tried)
        own = self.inputs.of(self._own(self.fresh, target))
        having = [*filter(has_it, own.values())]
        hidden = [x for x in map(change.hidden, having[: count // 3]) if x is not None]
        in_class = len(having) / len(own) if len(own) >= _FEWEST_ROWS else None
        is_strong = switched.mean() - control.mean() >= _STRONG

        def most_have_it(errors: list[int]) -> bool:
            sample = self.inputs.of(errors[: self.size]).values()
            return 2 * sum(map(has_it, sample)) >= len(sample) > 0

        pulling = {id: each for id, each in self.slices.items() if each.target == target}
        row = [*others][np.argmax(switched & ~control)]
        return Trigger(
            id="",
            change=change.description,
            draws_to=self.view.classes[target],
            share=switched.mean(),
            control=control.mean(),
            p_value=p_value,
            objects=len(tried),
            in_class=in_class,
            lost=1 - get_the_class(hidden).mean() if len(hidden) >= _FEWEST_ROWS else None,
            looks_like_artefact=is_strong
            and (in_class or 0) >= (_MOST if change.may_be_natural else _COMMON),
            slices=[id for id, each in pulling.items() if most_have_it(each.errors)],
            recipe=change.recipe,
            example=Example(
                before=kind.shown(others[row]),
                after=kind.shown(change.apply(others[row])),
                answer=self.view.classes[self.view.predictions[row]],
                patch=None if change.pixels is None else kind.shown(change.pixels),
            ),
        )


def _plainness(recipe: Recipe) -> float:
    """A learned edit says less than a patch or a common edit, so it must draw more to lead.

    One that changes the frequencies says the least, as it may only erase another class's mark.
    """
    return 1 if not recipe.others else 0.85 if recipe.name == OVERLAY else 0.7


def _rank(trigger: Trigger) -> tuple[bool, float]:
    if not trigger.looks_like_artefact:
        return False, trigger.share
    return True, trigger.share * (trigger.in_class or 0) * _plainness(trigger.recipe)


def _margins(logits: np.ndarray) -> np.ndarray:
    """For each class, its logit less the highest of the others."""
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T[..., None]
    return logits - np.where(logits == first, second, first)
