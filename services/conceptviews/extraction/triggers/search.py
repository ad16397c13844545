"""The search for triggers: propose changes, try them in rounds, and measure the best afresh.

One half of the rows proposes and chooses the candidates. The other half measures the finalists,
each beside a neutral change of the same size, so that the choice does not flatter the figures.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, compress, zip_longest
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from conceptviews.extraction.second_pass import SecondPass
from conceptviews.extraction.triggers.images import Images
from conceptviews.extraction.triggers.results import Example, Recipe, Trigger, TriggerSearch
from conceptviews.extraction.triggers.texts import Texts
from conceptviews_shared.stats.paired import PairedTest
from conceptviews_shared.stats.rates import LEVEL
from conceptviews_shared.stats.splits import halves
from conceptviews_shared.stats.units import independent_units
from conceptviews_shared.views.view import UNLABELLED

# The shares of the budget that are spent by the end of the first and of the second round.
_FIRST_ROUND, _SECOND_ROUND = 0.42, 0.56
_PASSES_A_SOURCE, _PASSES_A_FINALIST, _MOST_FINALISTS = 64, 140, 12
_FEWEST_ROWS, _MOST_SLICES, _CHECKED_ROWS = 6, 2, 8
_SWAPPED_ROWS, _ROWS_AT_ONCE = 2000, 200
# An artefact draws this share of other inputs beyond its control, and is in this share of its own.
_STRONG, _COMMON = 0.25, 0.3


class PullingSlice(NamedTuple):
    """A slice of the audit that pulls towards a class."""

    target: int
    errors: list[int]


class Inputs:
    """The inputs behind a view's rows, as images or texts that can be changed and run again."""

    def __init__(self, again: SecondPass, sample: np.ndarray, bgr: bool) -> None:
        self.again, self.passes = again, 0
        first = dict(again.inputs(sample.tolist()))
        self.kind: Any = (
            Texts()
            if again.network.reads_texts
            else Images(again, [first[row] for row in sorted(first)], bgr)
        )
        self._opened = {row: self.kind.opened(x) for row, x in first.items()}

    def of(self, rows: Iterable[int], keep: bool = True) -> dict[int, Any]:
        """Each of these rows that can be read, with its image or text, in this order."""
        rows, opened = list(map(int, rows)), self._opened if keep else dict(self._opened)
        if new := [row for row in rows if row not in opened]:
            opened |= dict.fromkeys(new) | {
                r: self.kind.opened(x) for r, x in self.again.inputs(new)
            }
        return {row: opened[row] for row in rows if opened[row] is not None}

    def change(self, recipe: Recipe) -> Any:
        return self.kind.change(recipe, self.of([] if recipe.row is None else [recipe.row]))

    def run(self, method: Callable[[list[Any]], np.ndarray], changed: Iterable[Any]) -> np.ndarray:
        """Call a method of the second pass on images or texts."""
        inputs = list(map(self.kind.as_input, changed))
        self.passes += len(inputs)
        return method(inputs)


@dataclass(eq=False)
class _Candidate:
    change: Any
    target: int
    slice_id: str | None = None
    pull: float = 0
    found_in: np.ndarray | None = None
    """Which of the class's own inputs have it."""

    @property
    def promise(self) -> float:
        """What many of the class's inputs have is the likelier artefact, so it is favoured."""
        return self.pull * (1 + (0 if self.found_in is None else 3 * self.found_in.mean()))

    def repeats(self, other: "_Candidate") -> bool:
        if self.target != other.target or self.found_in is None or other.found_in is None:
            return False
        both = self.found_in & other.found_in
        return both.mean() >= _COMMON and 2 * both.sum() > (self.found_in | other.found_in).sum()


def find_triggers(
    again: SecondPass,
    slices: Mapping[str, PullingSlice],
    budget: int,
    seed: int,
    bgr: bool = False,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> TriggerSearch:
    """Search within a budget of forward passes. `bgr` is the order of an image's channels."""
    view = again.view
    labels = view.predictions if view.labels is None else view.labels
    labels = np.where(labels == UNLABELLED, view.predictions, labels)
    units, random = independent_units(view), np.random.default_rng(seed)
    choosing, fresh = map(random.permutation, halves(units, labels, seed))
    if min(len(choosing), len(fresh)) < 2 * _FEWEST_ROWS:
        return TriggerSearch(left_out="there are too few inputs for an experiment")
    inputs = Inputs(again, choosing[: Images.sample_size], bgr)
    if len(checked := inputs.of(choosing[:_CHECKED_ROWS])) < _FEWEST_ROWS:
        return TriggerSearch(left_out="the inputs differ in size, or cannot be read again")
    if np.mean(inputs.run(again.predict, checked.values()) == view.predictions[[*checked]]) < 0.75:
        return TriggerSearch(left_out="the model gives other answers when it is run again")
    slices = dict([*slices.items()][:_MOST_SLICES])
    search = _Search(inputs, labels, slices, budget, progress)
    return search.measure(search.choose(choosing), fresh, units.ids)


def with_trigger_swapped(
    again: SecondPass, trigger: Trigger, seed: int, bgr: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Some labelled rows, and their activations with the trigger added, or hidden in its class."""
    view = again.view
    assert view.labels is not None
    sample = np.random.default_rng(seed).permutation(np.flatnonzero(view.labels != UNLABELLED))
    inputs = Inputs(again, sample[: Images.sample_size], bgr)
    target = view.classes.index(trigger.draws_to)
    change, rows, activations = inputs.change(trigger.recipe), list[int](), list[np.ndarray]()
    others = [*inputs.of(sample[view.labels[sample] != target][: inputs.kind.sample_size]).values()]
    for start in range(0, min(len(sample), _SWAPPED_ROWS), _ROWS_AT_ONCE):
        read = inputs.of(sample[start : start + _ROWS_AT_ONCE], keep=False)
        changed = {row: change.apply(x) for row, x in read.items() if view.labels[row] != target}
        if own := [row for row in read if row not in changed]:
            has = change.found_in([read[row] for row in own], others)
            hidden = {row: change.hidden(read[row]) for row in compress(own, has)}
            changed |= {row: x for row, x in hidden.items() if x is not None}
        rows += changed
        activations += [*inputs.run(again.activations, changed.values())] if changed else []
    return np.array(rows), np.array(activations)


class _Search:
    def __init__(
        self,
        inputs: Inputs,
        labels: np.ndarray,
        slices: Mapping[str, PullingSlice],
        budget: int,
        progress: Callable[[float, float], None],
    ) -> None:
        self.inputs, self.view, self.labels = inputs, inputs.again.view, labels
        self.slices, self.budget, self.progress = slices, budget, progress
        self.tried: list[int] = []
        self.candidates = 0

    def own(self, rows: np.ndarray, target: int) -> dict[int, Any]:
        """A sample of the class's inputs among `rows` that the model gets right."""
        right = (self.labels[rows] == target) & (self.view.predictions[rows] == target)
        return self.inputs.of(rows[right][: self.inputs.kind.sample_size])

    def others(self, rows: np.ndarray, target: int, count: int | None = None) -> dict[int, Any]:
        """The first inputs among `rows` that neither have the class nor are taken for it."""
        neither = (self.labels[rows] != target) & (self.view.predictions[rows] != target)
        return self.inputs.of(rows[neither][: count or self.inputs.kind.sample_size])

    def choose(self, rows: np.ndarray) -> list[_Candidate]:
        """The finalists, after two rounds on these rows."""
        kind = self.inputs.kind
        room = int(_FIRST_ROUND * self.budget) // _PASSES_A_SOURCE - 2 * bool(kind.general)
        self.slices = dict([*self.slices.items()][: max(0, room - 1)])
        self.tried = self._suspect_classes(rows)[: max(1, room - len(self.slices))]
        sources: list[tuple[str | None, int, dict[int, Any]]]
        sources = [(None, target, self.own(rows, target)) for target in self.tried]
        sources += [
            (id, target, self.inputs.of(errors[: kind.sample_size]))
            for id, (target, errors) in self.slices.items()
        ]
        candidates = []
        for slice_id, target, own in sources:
            if len(own) > 1 and len(others := self.others(rows, target)) >= _FEWEST_ROWS:
                self.inputs.passes += min(len(own), kind.passes_to_propose)
                changes = map(self.inputs.change, kind.propose(own, [*others.values()]))
                candidates += [_Candidate(change, target, slice_id) for change in changes]
        edits = [_Candidate(self.inputs.change(recipe), -1) for recipe in kind.general]
        self.candidates = len(candidates) + len(edits)
        count = self._affordable(_FIRST_ROUND, len(candidates) + 2 * len(edits), 16)
        for each in (*candidates, *edits):
            self._try(each, rows, count * (1 + (each in edits)))
        finalists = (
            min(_MOST_FINALISTS, ceil(self.budget * (1 - _SECOND_ROUND)) // _PASSES_A_FINALIST) or 1
        )
        ranked = sorted([*candidates, *edits], key=lambda each: -each.pull)
        for each in ranked[: 5 * finalists]:
            own, others = self.own(rows, each.target), self.others(rows, each.target)
            if min(len(own), len(others)) >= _FEWEST_ROWS:
                each.found_in = each.change.found_in([*own.values()], [*others.values()])
        survivors = self._best(ranked, 2 * finalists, distinct=False)
        count = self._affordable(_SECOND_ROUND, len(survivors), 48)
        for each in survivors:
            self._try(each, rows[::-1], count)
        return self._best(survivors, finalists, distinct=True)

    def _suspect_classes(self, rows: np.ndarray) -> list[int]:
        """By turns the classes that are easiest, and those that draw the most errors."""
        labels, predicted = self.labels[rows], self.view.predictions[rows]
        sizes = np.bincount(labels[labels == predicted], minlength=len(self.view.classes))
        usable = np.flatnonzero(sizes >= _FEWEST_ROWS)
        seen = rows[:20_000]
        margins = _margins(self.view.logits_of(seen))[np.arange(len(seen)), self.labels[seen]]
        of_class = [margins[self.labels[seen] == each] for each in usable]
        ease = [np.quantile(each, 0.25) if len(each) else -np.inf for each in of_class]
        drawn = np.bincount(predicted[labels != predicted], minlength=len(sizes))[usable]
        turns = zip_longest(usable[np.argsort(ease)[::-1]], usable[np.argsort(-drawn)])
        pulling = [each.target for each in self.slices.values() if each.target in usable]
        return list(dict.fromkeys(map(int, chain(pulling, *turns))))

    def _affordable(self, spent_by_then: float, candidates: int, most: int) -> int:
        """How many inputs each candidate can be tried on."""
        left = spent_by_then * self.budget - self.inputs.passes
        return int(np.clip(left // max(1, candidates), 1, most))

    def _try(self, candidate: _Candidate, rows: np.ndarray, count: int) -> None:
        """Set its pull, which is 1 if every input switches. An edit gets the class it pulls to."""
        if not (others := self.others(rows, candidate.target, count)):
            return
        logits = self.inputs.run(
            self.inputs.again.logits, map(candidate.change.apply, others.values())
        )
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
        """The most promising of each slice, and then of all, spread over the classes."""
        ranked = sorted(candidates, key=lambda each: -each.promise)
        of_slices = {each.slice_id: each for each in reversed(ranked) if each.slice_id}
        chosen: list[_Candidate] = []
        taken, most = Counter[tuple[int, str]](), ceil(count / max(1, len(self.tried)))
        for each in dict.fromkeys([*of_slices.values(), *ranked]):
            kind = each.target, each.change.recipe.kind
            repeated = distinct and any(map(each.repeats, chosen))
            if each.target >= 0 and not repeated and taken[kind] < most + (not distinct):
                taken[kind] += each not in of_slices.values()
                chosen.append(each)
        return chosen[:count]

    def measure(
        self, finalists: list[_Candidate], rows: np.ndarray, units: np.ndarray
    ) -> TriggerSearch:
        # Each input is run twice, and a third as many are run with the trigger hidden.
        count = self._affordable(1, 7 * len(finalists), 50) * 3
        measured = (self._measured(each, rows, units, count, len(finalists)) for each in finalists)
        found = sorted(filter(None, measured), key=lambda t: (not t.looks_like_artefact, -t.share))
        return TriggerSearch(
            triggers=[each.model_copy(update={"id": f"t{n}"}) for n, each in enumerate(found, 1)],
            classes=[self.view.classes[each] for each in sorted(self.tried)],
            slices=list(self.slices),
            candidates=self.candidates,
            passes=self.inputs.passes,
        )

    def _measured(
        self, candidate: _Candidate, rows: np.ndarray, units: np.ndarray, count: int, tests: int
    ) -> Trigger | None:
        """The trigger, if it draws more inputs than the neutral change beyond chance."""
        change, target, kind = candidate.change, candidate.target, self.inputs.kind

        def get_the_class(changed: Iterable[Any]) -> np.ndarray:
            return self.inputs.run(self.inputs.again.predict, changed) == target

        others = self.others(rows, target, count)
        if len(tried := [*others.values()]) < _FEWEST_ROWS:
            return None
        switched = get_the_class(map(change.apply, tried))
        control = get_the_class(map(change.neutral, tried, tried[1:] + tried[:1]))
        self.progress(self.inputs.passes, self.budget)
        p_value = (
            tests * PairedTest.of(switched.astype(int) - control, units[[*others]]).p_of_drop()
        )
        if p_value > LEVEL:
            return None
        own, in_class, lost = [*self.own(rows, target).values()], None, None
        if len(own) >= _FEWEST_ROWS:
            in_class = (has := change.found_in(own, tried)).mean()
            hidden = [change.hidden(own[at]) for at in np.flatnonzero(has)[: count // 3]]
            if len(hidden) >= _FEWEST_ROWS and hidden[0] is not None:
                lost = 1 - get_the_class(hidden).mean()

        def most_have_it(errors: list[int]) -> bool:
            sample = [*self.inputs.of(errors[: kind.sample_size]).values()]
            return bool(sample) and change.found_in(sample, tried).mean() >= 0.5

        pulling = {id: each for id, each in self.slices.items() if each.target == target}
        is_strong = switched.mean() - control.mean() >= _STRONG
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
            lost=lost,
            looks_like_artefact=is_strong and (in_class or 0) >= _COMMON,
            slices=[id for id, each in pulling.items() if most_have_it(each.errors)],
            recipe=change.recipe,
            example=Example(
                before=kind.shown(others[row]),
                after=kind.shown(change.apply(others[row])),
                answer=self.view.classes[self.view.predictions[row]],
                patch=kind.shown(change.pixels) if change.recipe.kind == "patch" else None,
            ),
        )


def _margins(logits: np.ndarray) -> np.ndarray:
    """For each class, its logit less the highest of the others."""
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T[..., None]
    return logits - np.where(logits == first, second, first)
