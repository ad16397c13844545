"""What a new head is fitted to: the rows as they are, or with the slices' flaws evened out.

Each slice's members weigh more, as in deep feature reweighting (Kirichenko and others, 2023). Where
a slice's trait is a shortcut to one class, so do that class's rows with the least of it. Each row
is then also shown with the trait swapped: taken out if it has it, and added if it does not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conceptviews.auditing.repair.fitting import TrainingSet, class_weights, fit_head
from conceptviews.auditing.repair.results import ChangedRows
from conceptviews.auditing.slices.combined import FoundSlice
from conceptviews.auditing.slices.readable.search import all_hold
from conceptviews.auditing.slices.whitening import class_means
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.views.view import LinearHead, View

# A slice's members weigh as much as this share of their classes, but none more than _HEAVIEST.
_SHARE, _HEAVIEST = 0.25, 10
# Each did best for its kind of training set, on the flaws that are set aside for tuning.
_PLAIN_PENALTY, _REPAIR_PENALTY = 30.0, 100.0
# What is tried against a trigger: weights of the rows that it is added to, and lower penalties.
_ADDED_WEIGHTS, _PENALTY_FACTORS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7), (1, 0.1, 0.01)


class _Shortcut(NamedTuple):
    shift: Floats
    """What the trait adds to a row's activations."""
    carriers: Flags
    """The rows that have it, and all of the class that it leads to."""
    exceptions: Flags
    """The quarter of that class with the least of it."""


def plain_training_set(view: View, rows: Indices) -> TrainingSet:
    """These labelled rows, weighed only so as to keep the model's balance between the classes."""
    assert view.labels is not None
    activations, labels = view.activations[rows], view.labels[rows]
    weights = class_weights(view, activations, labels)[labels]
    return TrainingSet(activations, labels, weights, _PLAIN_PENALTY)


def repair_training_set(
    view: View, rows: Indices, plain: TrainingSet, flaws: Sequence[FoundSlice], seed: int
) -> TrainingSet:
    """The plain training set of these rows, with the flaws evened out."""
    activations, labels = plain.activations, plain.labels
    weights, shortcuts = np.ones(len(rows)), []
    for flaw in flaws:
        if not (members := _at_risk(flaw, rows, labels)).any():
            continue
        peers = np.isin(labels, labels[members]).sum()
        weights[members] = weights[members].clip(min(_HEAVIEST, _SHARE * peers / members.sum()))
        if shortcut := _shortcut(flaw, view, rows, activations, labels):
            # Together they weigh as much as the other three quarters.
            weights[shortcut.exceptions] = weights[shortcut.exceptions].clip(3)
            shortcuts.append(shortcut)
    # That a shortcut draws rows to its class is no preference of the model's that should be kept.
    drawn = [_at_risk(flaw, rows, labels) for flaw in flaws if flaw.pulls_towards is not None]
    rest = ~np.any([np.zeros(len(rows), bool), *drawn], axis=0)
    rest |= np.bincount(labels, rest)[labels] == 0
    weights *= (
        class_weights(view, activations[rest], labels[rest])[labels] if drawn else plain.weights
    )
    if not shortcuts:
        return TrainingSet(activations, labels, weights, _REPAIR_PENALTY)
    # One copy of each row serves all shortcuts, so that memory does not grow with their number.
    turns = np.random.default_rng(seed).integers(len(shortcuts), size=len(rows))
    swapped = np.array(activations)
    for turn, shortcut in enumerate(shortcuts):
        swapped[(turns == turn) & shortcut.carriers] -= shortcut.shift
        swapped[(turns == turn) & ~shortcut.carriers] += shortcut.shift
    both = np.vstack([activations, swapped.clip(activations.min(axis=0), activations.max(axis=0))])
    return TrainingSet(both, np.tile(labels, 2), np.tile(weights / 2, 2), _REPAIR_PENALTY)


def with_trigger(
    view: View,
    rows: Indices,
    plain: TrainingSet,
    training: TrainingSet,
    changed: ChangedRows,
    fitted: Flags,
) -> TrainingSet:
    """The training set with the changed copies of `rows`, as heavy as halves the trigger's draw.

    A shortcut is right on the data as it comes, so unlearning it costs accuracy there. Heads are
    fitted to the `fitted` of the rows and compared on the rest: for each penalty, the lowest weight
    that halves the draw is found, and of these heads the one that fits the plain rows best wins.
    """
    target = view.classes.index(changed.trigger.draws_to)

    def joined(base: TrainingSet, among: Flags, weight: float, factor: float) -> TrainingSet:
        used = np.isin(changed.rows, rows[among])
        originals = np.searchsorted(rows, changed.rows[used])
        labels = plain.labels[originals]
        # Rows with the trigger hidden keep their full weight, which holds up its class's recall.
        weights = plain.weights[originals] * np.where(labels == target, 1, weight)
        return TrainingSet(
            np.vstack([base.activations, changed.activations[used]]),
            np.append(base.labels, labels),
            np.append(base.weights, weights * among.sum() / max(1, len(labels))),
            base.penalty * factor,
        )

    def drawn(head: LinearHead) -> int:
        added = np.isin(changed.rows, rows[~fitted & (plain.labels != target)])
        return np.sum(view.decide(head.logits(changed.activations[added])) == target)

    part, results = plain.take(fitted), []
    for factor in _PENALTY_FACTORS:
        for weight in _ADDED_WEIGHTS:
            head = fit_head(view, joined(part, fitted, weight, factor))
            if not (excess := max(0, drawn(head) - drawn(view.head) / 2)):
                break
        results.append((excess, plain.take(~fitted).log_loss(head), weight, factor))
    return joined(training, np.ones_like(fitted), *min(results)[2:])


def _at_risk(flaw: FoundSlice, rows: Indices, labels: Indices) -> Flags:
    """The slice's members, less those of the class that it pulls towards, where it does no harm."""
    return flaw.members[rows] & (labels != flaw.pulls_towards)


def _shortcut(
    flaw: FoundSlice, view: View, rows: Indices, activations: Floats, labels: Indices
) -> _Shortcut | None:
    """The flaw's trait, if it draws rows of many classes to a class that has it too.

    What draws only a few of the classes is more likely a true likeness, which a head should keep.
    """
    if flaw.pulls_towards is None:
        return None
    members, target = _at_risk(flaw, rows, labels), labels == flaw.pulls_towards
    others = max(1, len(np.unique(labels)) - 1)
    from_many = np.bincount(labels[members]).max() < max(0.5, 1.5 / others) * members.sum()
    if not (from_many and target.any()):
        return None
    usual = class_means(activations[~members], labels[~members], len(view.classes))
    shift = (activations[members] - usual[labels[members]]).mean(axis=0)
    # How much of the trait each row has: 1 for a usual member, and 0 for the rest of its class.
    levels = np.zeros(len(rows))
    if not flaw.learned:
        levels += all_hold([each for each in flaw.conditions if each.kind != "class"])[rows]
    elif (step := shift @ flaw.learned.direction) > 0:
        levels = activations @ flaw.learned.direction / step
        levels += 1 - levels[members].mean()
    if levels[target].mean() < 0.25:
        return None
    least = levels < np.quantile(levels[target], 0.25)
    return _Shortcut(shift, target | (levels > 0.5), target & least)
