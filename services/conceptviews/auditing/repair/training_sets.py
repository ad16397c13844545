"""What a new head is fitted to: the rows as they are, or with the slices' flaws evened out.

Each slice's members weigh more, as in deep feature reweighting (Kirichenko and others, 2023). Where
a slice's trait is a shortcut to one class, so do that class's rows with the least of it. Each row
is then also shown with the trait swapped: taken out if it has it, and added if it does not.
"""

from collections.abc import Sequence
from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from conceptviews.auditing.repair.fitting import TrainingSet, class_weights
from conceptviews.auditing.repair.results import ChangedRows
from conceptviews.auditing.slices.combined import FoundSlice
from conceptviews.auditing.slices.readable.search import all_hold
from conceptviews.auditing.slices.whitening import class_means
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.views.view import View

# A slice's members weigh as much as this share of their classes, but none more than _HEAVIEST.
_SHARE, _HEAVIEST = 0.25, 10
# Each did best for its kind of training set, on the flaws that are set aside for tuning.
_PLAIN_PENALTY, _REPAIR_PENALTY = 30.0, 100.0


class Strength(NamedTuple):
    """How hard a head is trained against a trigger."""

    weight: float
    """Of all the changed rows, where the unchanged ones have 1."""
    penalty: float


# The lowest penalty serves a layer in which the trigger leaves only faint traces of all else.
STRENGTHS = [*starmap(Strength, product((0.1, 0.2, 0.3, 0.45, 0.7, 1.2, 2), (100, 10, 0.01)))]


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
    rows: Indices, plain: TrainingSet, base: TrainingSet, changed: ChangedRows, strength: Strength
) -> TrainingSet:
    """`base` with the changed copies of `rows`, whose `plain` training set gives their weights."""
    used = np.isin(changed.rows, rows)
    originals = np.searchsorted(rows, changed.rows[used])
    weight = strength.weight * len(rows) / max(1, len(originals))
    return TrainingSet(
        np.vstack([base.activations, changed.activations[used]]),
        np.append(base.labels, plain.labels[originals]),
        np.append(base.weights, weight * plain.weights[originals]),
        strength.penalty,
    )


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
