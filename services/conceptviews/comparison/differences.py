"""Where two models with the same classes differ."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.correspondence import Correspondence
from conceptviews.comparison.results import ClassChange, Disagreement
from conceptviews.comparison.sample import Sample
from conceptviews.comparison.similarity import kept_neighbours
from conceptviews_shared.views.view import UNLABELLED

_CLASSES = 5
_EXAMPLES = 3


@dataclass(frozen=True)
class Differences:
    agreement: float | None
    predictions: list[ClassChange]
    neighbours: list[ClassChange]


def differences(first: Sample, second: Sample, shared: Correspondence) -> Differences:
    """All classes are indices of the first model."""
    if shared.classes is None:
        return Differences(None, [], [])
    ours = first.predictions[shared.first_objects]
    theirs = shared.classes[second.predictions[shared.second_objects]]
    labels, their_labels = first.labels[shared.first_objects], second.labels[shared.second_objects]
    otherwise = np.where(their_labels == UNLABELLED, ours, shared.classes[their_labels])
    owners = np.where(labels == UNLABELLED, otherwise, labels)
    names = first.class_names
    sizes = np.bincount(owners, minlength=len(names))
    changed = np.bincount(owners[ours != theirs], minlength=len(names))
    their_nearest = shared.classes[second.nearest_classes[np.argsort(shared.classes)]]
    kept = np.ones(len(names))
    if first.nearest_classes.size and their_nearest.size:
        kept = kept_neighbours(first.nearest_classes, their_nearest)

    def changes(order: NDArray[np.int64], worth_listing: NDArray[np.bool_]) -> list[ClassChange]:
        return [
            ClassChange(
                name=names[index],
                objects=sizes[index],
                changed=changed[index],
                examples=[
                    Disagreement(
                        index=shared.first_objects[at],
                        name=first.object_names[shared.first_objects[at]],
                        first=names[ours[at]],
                        second=names[theirs[at]],
                    )
                    for at in np.flatnonzero((owners == index) & (ours != theirs))[:_EXAMPLES]
                ],
                first_neighbours=names[first.nearest_classes[index]].tolist(),
                second_neighbours=names[their_nearest[index]].tolist(),
            )
            for index in order[worth_listing[order]][:_CLASSES]
        ]

    return Differences(
        agreement=float(np.mean(ours == theirs)) if len(ours) else None,
        predictions=changes(np.lexsort([kept, sizes, -changed]), changed > 0),
        neighbours=changes(np.lexsort([-changed, kept]), kept < 1),
    )
