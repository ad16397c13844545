"""What a new head is fitted to: the objects as they are, or with the slices' flaws evened out.

Each slice's members weigh more, as in deep feature reweighting (Kirichenko and others, 2023). Where
a slice's trait is a shortcut to one class, so do that class's objects with the least of it. Each
object is then also shown with the trait swapped: taken out if it has it, and added if it does not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conceptviews.auditing.repair.refitting import Lessons
from conceptviews.auditing.slices.conditions import extent
from conceptviews.auditing.slices.describing import feature_of
from conceptviews.auditing.slices.outcomes import Flags, Floats, Indices, Outcomes
from conceptviews.auditing.slices.residuals import class_means
from conceptviews.auditing.slices.slices import Discovery, Group
from conceptviews_shared.views.view import UNLABELLED

# A slice's members weigh as much as this share of their classes, but none more than HEAVIEST.
SHARE, HEAVIEST = 0.25, 10
# Each did best for its own kind of lessons, on the flaws that are set aside for tuning.
PLAIN_PENALTY, BALANCED_PENALTY = 30.0, 100.0
_MOST_OBJECTS = 50_000


class Shortcut(NamedTuple):
    shift: Floats
    """What the trait adds to an object's activations."""
    carriers: Flags
    """The objects that have it, and all of the class that it leads to."""
    exceptions: Flags
    """The quarter of that class with the least of it."""


def plain_lessons(outcomes: Outcomes, seed: int) -> Lessons:
    rows = _sample(outcomes, seed)
    activations = outcomes.view.activations[rows]
    return Lessons(activations, outcomes.own[rows], np.ones(len(rows)), PLAIN_PENALTY)


def balanced_lessons(
    outcomes: Outcomes, found: Discovery, groups: Sequence[Group], seed: int
) -> Lessons:
    sample = outcomes.take(rows := _sample(outcomes, seed))
    activations, labels, weights = sample.view.activations, sample.own, np.ones(len(rows))
    shortcuts = []
    for group in groups:
        if not (members := group.members[rows]).any():
            continue
        peers = np.isin(labels, labels[members]).sum()
        weights[members] = weights[members].clip(min(HEAVIEST, SHARE * peers / members.sum()))
        if each := shortcut_of(group, found, sample, rows):
            # As much as the other three quarters.
            weights[each.exceptions] = weights[each.exceptions].clip(3)
            shortcuts.append(each)
    if not shortcuts:
        return Lessons(activations, labels, weights, BALANCED_PENALTY)
    # One copy of each object serves all shortcuts, so that memory does not grow with their number.
    turns = np.random.default_rng(seed).integers(len(shortcuts), size=len(rows))
    swapped = np.array(activations)
    for turn, each in enumerate(shortcuts):
        swapped[(turns == turn) & each.carriers] -= each.shift
        swapped[(turns == turn) & ~each.carriers] += each.shift
    both = np.vstack([activations, swapped.clip(activations.min(axis=0), activations.max(axis=0))])
    return Lessons(both, np.tile(labels, 2), np.tile(weights / 2, 2), BALANCED_PENALTY)


def shortcut_of(group: Group, found: Discovery, sample: Outcomes, rows: Indices) -> Shortcut | None:
    """A slice's trait is one if it draws objects of many classes to a class that has it too.

    What draws only a few of the classes is more likely a true likeness, which a head should keep.
    """
    activations, labels, members = sample.view.activations, sample.own, group.members[rows]
    errors = np.bincount(sample.taken_for[members & sample.hit], minlength=1)
    target, others = labels == errors.argmax(), len(np.unique(labels)) - 1
    from_many = np.bincount(labels[members]).max() < max(0.5, 1.5 / others) * members.sum()
    if not (from_many and 2 * errors.max() > errors.sum() and target.any()):
        return None
    usual = class_means(activations[~members], labels[~members], len(sample.classes))
    shift = (activations[members] - usual[labels[members]]).mean(axis=0)
    # How much of the trait each object has: 1 for a usual member, and 0 for the rest of its class.
    levels = np.zeros(len(rows))
    if source := feature_of(group):
        if (step := shift @ (direction := found.features[source.name].direction)) > 0:
            levels = activations @ direction / step
            levels += 1 - levels[members].mean()
    elif stated := [each for each in group.conditions if each.source.kind in ("metadata", "word")]:
        levels = extent(stated, found.values)[rows].astype(float)
    if levels[target].mean() < 0.25:
        return None
    least = levels < np.quantile(levels[target], 0.25)
    return Shortcut(shift, target | (levels > 0.5), target & least)


def _sample(outcomes: Outcomes, seed: int) -> Indices:
    labelled = np.flatnonzero(outcomes.own != UNLABELLED)
    return np.sort(np.random.default_rng(seed).permutation(labelled)[:_MOST_OBJECTS])
