"""Cross-validating a repair, and then doing it on all rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from conceptviews.auditing.repair.fitting import TrainingSet, fit_head
from conceptviews.auditing.repair.results import ChangedRows, RepairOptions, RepairSummary
from conceptviews.auditing.repair.training_sets import plain_training_set, repair_training_set
from conceptviews.auditing.repair.verdict import Answers, ListedSlice, judge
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


@dataclass(frozen=True, eq=False)
class FittedRepair:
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
    picked = _picked(slices, options, view.name)

    def is_picked(each: FoundSlice) -> bool:
        """Whether the audit's slice that a fold's slice overlaps most was picked."""
        return max(found, key=lambda s: overlap(each.holds, s.members)) in picked

    retrained, repaired = np.full((2, len(view)), UNLABELLED)
    on_changed = Answers(*np.full((4, len(view)), UNLABELLED))

    def repaired_head(rows: Indices, plain: TrainingSet, flaws: list[FoundSlice]) -> LinearHead:
        training = repair_training_set(view, rows, plain, flaws, seed) if flaws else plain
        return fit_head(
            view, _with_changed(training, plain, rows, changed) if changed else training
        )

    held_out_members = np.zeros(len(view), bool)
    for fold in range(count := folds.max() + 1):
        training, held_out = labelled & (folds != fold), folds == fold
        own = (
            find_slices(Outcomes.errors(view, training), conditions, units, seed).slices
            if picked
            else []
        )
        own = [each for each in own if each.avoidable and (not options.slices or is_picked(each))]
        tested, rows = view.take(held_out), _sample(training, seed)
        plain = plain_training_set(view, rows)
        heads = [view.head, *[fit_head(view, plain)] * 2]
        if own or changed:
            heads[2] = repaired_head(rows, plain, own)
        retrained[held_out], repaired[held_out] = (
            with_head(tested, h).predictions for h in heads[1:]
        )
        if own:
            held_out_members |= held_out & np.any([each.holds for each in own], axis=0)
        if changed:
            at = changed.rows[among := held_out[changed.rows]]
            on_changed.labels[at] = labels[at]
            for given, head in zip(on_changed[1:], heads, strict=True):
                given[at] = view.decide(changed.activations[among] @ head.weights.T + head.bias)
        progress(fold + 1, count + 1)

    answers = Answers(labels, view.predictions, retrained, repaired)
    listed = [
        ListedSlice(name, each.words, each.members, each.avoidable, each in picked)
        for name, each in slices.items()
    ]

    @cache
    def final_head(name: str) -> LinearHead:
        if name == "kept":
            return view.head
        plain = plain_training_set(view, rows := _sample(labelled, seed))
        return repaired_head(rows, plain, picked) if name == "repaired" else fit_head(view, plain)

    summary = judge(
        answers,
        units,
        view.classes,
        listed,
        held_out_members,
        options.tolerance,
        lambda name: with_head(view, final_head(name)).predictions,
        changed and (changed.trigger, on_changed),
    )
    return FittedRepair(final_head(summary.verdict), summary, answers)


def _with_changed(
    training: TrainingSet, plain: TrainingSet, rows: Indices, changed: ChangedRows
) -> TrainingSet:
    """The training set, and the changed copies of its `rows`, which are sorted."""
    used = np.isin(changed.rows, rows)
    originals = np.searchsorted(rows, changed.rows[used])
    return TrainingSet(
        np.vstack([training.activations, changed.activations[used]]),
        np.append(training.labels, plain.labels[originals]),
        np.append(training.weights, plain.weights[originals] * len(rows) / len(originals) / 2),
        training.penalty,
    )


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
