"""Which objects and classes of one model are which of another."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.sample import Sample
from conceptviews_shared.records import Notice
from conceptviews_shared.views.view import UNLABELLED

_OTHER_CLASSES = Notice(
    code="other_classes",
    message="The models have different classes, so their predictions are not compared.",
)
_OTHER_OBJECTS = Notice(
    code="other_objects",
    message="The views are of different objects, so agreement, CKA and neighbour overlap are "
    "left out.",
)
_OTHER_ORDER = Notice(
    code="other_objects",
    message="The labels show that the views' rows are not the same objects, so agreement, CKA and "
    "neighbour overlap are left out. Name the objects in both views to have them matched.",
)


@dataclass(frozen=True, eq=False)
class Correspondence:
    first_objects: NDArray[np.int64]
    """The objects that both views have, as rows of the first."""
    second_objects: NDArray[np.int64]
    classes: NDArray[np.int64] | None
    """For each class of the second model, its index in the first. None if their classes differ."""
    notices: list[Notice]


def correspondence(first: Sample, second: Sample) -> Correspondence:
    """By name. Failing that, by position where the counts are equal and a view has only numbers."""
    notices: list[Notice] = []
    classes = _classes(first, second, notices)
    counts = len(first.object_names), len(second.object_names)
    numbered = _numbered(first.object_names), _numbered(second.object_names)
    ours = theirs = np.empty(0, np.int64)
    if first.named and second.named:
        _, ours, theirs = np.intersect1d(first.object_keys, second.object_keys, return_indices=True)
        ours, theirs = np.sort(ours), theirs[np.argsort(ours)]
    if not len(ours) and any(numbered) and counts[0] == counts[1]:
        if classes is not None and _labels_differ(first.labels, second.labels, classes):
            return Correspondence(ours, theirs, classes, [*notices, _OTHER_ORDER])
        ours = theirs = np.arange(counts[0])
        if not all(numbered):
            notices.append(_by_position("objects"))

    if not len(ours):
        notices.append(_OTHER_OBJECTS)
    elif len(ours) < max(counts):
        message = (
            f"The views have {counts[0]:,} and {counts[1]:,} objects. Agreement, CKA and neighbour "
            f"overlap count the {len(ours):,} that they share."
        )
        notices.append(Notice(code="some_objects", message=message))
    return Correspondence(ours, theirs, classes, notices)


def _classes(first: Sample, second: Sample, notices: list[Notice]) -> NDArray[np.int64] | None:
    if np.array_equal(np.sort(first.class_keys), np.sort(second.class_keys)):
        return np.argsort(first.class_keys)[np.argsort(np.argsort(second.class_keys))]
    numbered = _numbered(first.class_names) or _numbered(second.class_names)
    if numbered and len(first.class_names) == len(second.class_names):
        notices.append(_by_position("classes"))
        return np.arange(len(first.class_names))
    notices.append(_OTHER_CLASSES)
    return None


def _numbered(names: NDArray[np.str_]) -> bool:
    return all(name == str(row) for row, name in enumerate(names))


def _labels_differ(ours: NDArray, theirs: NDArray, classes: NDArray[np.int64]) -> bool:
    both = (ours != UNLABELLED) & (theirs != UNLABELLED)
    return bool((ours[both] != classes[theirs[both]]).any())


def _by_position(rows: str) -> Notice:
    message = f"Only one of the views names its {rows}, so they are matched by position."
    return Notice(code=f"{rows}_by_position", message=message)
