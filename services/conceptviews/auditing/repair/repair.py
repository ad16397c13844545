"""Cross-validating a repair, and then doing it on all rows."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from conceptviews.auditing.repair.fitting import fit_head
from conceptviews.auditing.repair.results import (
    ChangedRows,
    RepairOptions,
    RepairSummary,
    SliceAccuracies,
)
from conceptviews.auditing.repair.training_sets import (
    STRENGTHS,
    Strength,
    plain_training_set,
    repair_training_set,
    with_trigger,
)
from conceptviews.auditing.repair.verdict import Answers, Head, best_strength, judge
from conceptviews.auditing.slices.combined import FoundSlice, Outcomes, find_slices
from conceptviews.auditing.slices.proposals import overlap
from conceptviews.auditing.slices.readable.conditions import readable_conditions
from conceptviews.auditing.slices.whitening import WhitenedActivations, near_duplicates
from conceptviews_shared.errors import BadInput
from conceptviews_shared.records import some_of
from conceptviews_shared.stats import splits
from conceptviews_shared.stats.arrays import Flags, Indices
from conceptviews_shared.stats.units import Units, independent_units
from conceptviews_shared.views.view import UNLABELLED, LinearHead, View

_FEWEST_UNITS = 50
# From this many units on, half of them fit a head nearly as well as four fifths do.
_TWO_FOLDS_FROM = 10_000
_MOST_FITTED_ROWS = 50_000


class FittedRepair(NamedTuple):
    head: LinearHead
    """The old one, if no other is better."""
    summary: RepairSummary
    answers: Answers


def fit_repair(
    view: View,
    options: RepairOptions,
    texts: Sequence[str] | None = None,
    progress: Callable[[float, float], None] = lambda done, total: None,
    changed: ChangedRows | None = None,
) -> FittedRepair:
    """Cross-validate the whole repair, the search for slices included, and then do it on all.

    `changed` rows are trained on beside their originals, and share their folds.
    """
    labels, seed = _checked_labels(view, texts), options.seed
    labelled = labels != UNLABELLED
    texts = list(view.texts) if texts is None and view.texts is not None else texts
    units = independent_units(view, texts=texts)
    folds = _folds(view, labels, units, seed)
    conditions = readable_conditions(view, texts, units)
    found = find_slices(Outcomes.errors(view), conditions, units, seed).slices
    slices = {f"s{number}": each for number, each in enumerate(found, 1)}
    # A trigger is what the user picked, and an unasked slice could get its repair refused.
    picked = _picked(slices, options, view.name) if options.slices or not changed else []

    def is_picked(each: FoundSlice) -> bool:
        """Whether the audit's slice that a fold's slice overlaps most was picked."""
        return max(found, key=lambda s: overlap(each.holds, s.members)) in picked

    def flaws_in(training: Flags) -> list[FoundSlice]:
        own = find_slices(Outcomes.errors(view, training), conditions, units, seed).slices
        return [each for each in own if each.avoidable and (not options.slices or is_picked(each))]

    def heads_for(training: Flags, flaws: list[FoundSlice]) -> Callable[[Head], LinearHead]:
        plain = plain_training_set(view, rows := _sample(training, seed))
        evened = repair_training_set(view, rows, plain, flaws, seed) if flaws else plain

        @cache
        def head(name: Head) -> LinearHead:
            if changed and isinstance(name, Strength):
                return fit_head(view, with_trigger(rows, plain, evened, changed, name))
            if name == "repaired":
                return fit_head(view, evened) if flaws else head("retrained")
            return fit_head(view, plain) if name == "retrained" else view.head

        return head

    names: list[Head] = ["before", "retrained", *(STRENGTHS if changed else ["repaired"])]
    tested = [(view, np.arange(len(view)))]
    if changed:
        tested += [(view.take(changed.rows).replace(activations=changed.activations), changed.rows)]
    answers, *of_changed = every = [
        Answers(labels[rows], {n: np.full(len(rows), UNLABELLED) for n in names}, units.ids[rows])
        for _, rows in tested
    ]
    held_out_members = np.zeros(len(view), bool)
    for fold in range(count := folds.max() + 1):
        training = labelled & (folds != fold)
        head = heads_for(training, flaws := flaws_in(training) if picked else [])
        for (inputs, rows), given in zip(tested, every, strict=True):
            part = inputs.take(held_out := folds[rows] == fold)
            for name in names:
                given.predicted[name][held_out] = with_head(part, head(name)).predictions
        for each in flaws:
            held_out_members |= each.holds & (folds == fold)
        progress(fold + 1, count + 1)
    answers.predicted["before"] = view.predictions

    of_trigger = changed and (changed.trigger, of_changed[0])
    repaired: Head = "repaired"
    if of_trigger:
        repaired = best_strength(
            answers.take(labelled), *of_trigger, view.classes, options.tolerance
        )
        for given in every:
            given.predicted["repaired"] = given.predicted[repaired]
    head = heads_for(labelled, picked)

    def final_head(name: str) -> LinearHead:
        return head(repaired if name == "repaired" else name)

    listed = [
        SliceAccuracies(
            id=id,
            conditions=each.words,
            avoidable=each.avoidable,
            picked=each in picked,
            **answers.take(each.members).figures(),
        )
        for id, each in slices.items()
    ]
    summary = judge(
        answers,
        units,
        view.classes,
        listed,
        held_out_members,
        options.tolerance,
        lambda name: with_head(view, final_head(name)).predictions,
        of_trigger,
    )
    return FittedRepair(final_head(summary.verdict), summary, answers)


def with_head(view: View, head: LinearHead) -> View:
    """The view with another head, and a name that says so."""
    return view.replace(**head._asdict(), name=f"{view.name}-repaired")


def _checked_labels(view: View, texts: Sequence[str] | None) -> Indices:
    view.require_one_label("repair")
    if view.weights is None:
        raise BadInput(f"{view.name}: a repair retrains the linear head, and this view has none")
    if view.labels is None or len(np.setdiff1d(view.labels, UNLABELLED)) < 2:
        raise BadInput(f"{view.name}: a repair needs labels, of at least two classes")
    if texts is not None and len(texts) != len(view):
        raise BadInput(f"texts: there are {len(texts):,} for {len(view):,} objects")
    return view.labels


def _folds(view: View, labels: Indices, units: Units, seed: int) -> Indices:
    """The fold of each row, or -1 without a label. Units and near-duplicates stay together."""
    rows = np.flatnonzero(labels != UNLABELLED)
    units = units.take(rows)
    if units.are_rows:
        points = WhitenedActivations.of(view, rows, labels[rows]).residuals
        units = Units.of(near_duplicates(points, labels[rows]))
    if units.count < _FEWEST_UNITS:
        raise BadInput(
            f"{view.name}: a repair needs at least {_FEWEST_UNITS} labelled objects that are "
            f"independent of each other, and there are {units.count}. Near-duplicates count as "
            "one, and so do the rows of a group"
        )
    strata = 2 * labels[rows] + (view.predictions[rows] != labels[rows])
    folds = np.full(len(view), -1)
    folds[rows] = splits.folds(units, strata, 2 if units.count >= _TWO_FOLDS_FROM else 5, seed)
    return folds


def _picked(slices: dict[str, FoundSlice], options: RepairOptions, name: str) -> list[FoundSlice]:
    if unknown := [each for each in options.slices if each not in slices]:
        raise BadInput(
            f"{name}: it has no slice {some_of(unknown)}; with the seed {options.seed}, the audit "
            f"confirms {some_of(slices) or 'none'}"
        )
    if hard := [each for each in options.slices if not slices[each].avoidable]:
        raise BadInput(
            f"{name}: only an avoidable slice can be repaired, and nothing shows that a new head "
            f"could do better on {some_of(hard)}"
        )
    wanted = options.slices or slices
    return [each for id, each in slices.items() if each.avoidable and id in wanted]


def _sample(rows: Flags, seed: int) -> Indices:
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(rows))
    return np.sort(shuffled[:_MOST_FITTED_ROWS])
