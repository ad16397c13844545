"""Every measure between two models, and the matrices of those measures for a sweep."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.coupling import Loss, solve_coupling
from conceptviews.comparison.distances import Space, space_of
from conceptviews.comparison.results import (
    LISTED_CLASSES,
    ClassChange,
    Comparison,
    Disagreement,
    Figures,
    NamedPair,
    Pair,
    Solver,
)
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

_EXAMPLES, _NAMED = 3, 5
# Past these, an exact step between unequal sizes takes many seconds, and gigabytes.
COUPLING_CELLS = 2_000**2
COUPLING_POINTS = 5_000


@dataclass(frozen=True, eq=False)
class Correspondence:
    first_objects: NDArray[np.int64]
    """The objects that both views have, as rows of the first."""
    second_objects: NDArray[np.int64]
    classes: NDArray[np.int64] | None
    """For each class of the second model, its index in the first. None if their classes differ."""


def correspondence(first: Sample, second: Sample, notices: list[Notice]) -> Correspondence:
    """Match objects and classes by name, or by position if a view has only row numbers."""
    classes = _classes(first, second, notices)
    counts = len(first.object_names), len(second.object_names)
    numbered = _numbered(first.object_names), _numbered(second.object_names)
    ours = theirs = np.empty(0, np.int64)
    if first.named and second.named:
        ours, theirs = _in_both(first.object_keys, second.object_keys)
    if not len(ours) and any(numbered) and counts[0] == counts[1]:
        if classes is not None and _labels_differ(first.labels, second.labels, classes):
            notices.append(_OTHER_ORDER)
            return Correspondence(ours, theirs, classes)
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
    return Correspondence(ours, theirs, classes)


def _in_both(first: NDArray, second: NDArray) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where each array has the values that both have, in the order of the first."""
    _, ours, theirs = np.intersect1d(first, second, return_indices=True)
    return np.sort(ours), theirs[np.argsort(ours)]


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


def differences(
    first: Sample, second: Sample, shared: Correspondence
) -> tuple[float | None, list[ClassChange], list[ClassChange]]:
    """The agreement, and the classes whose predictions and whose neighbours changed most."""
    if shared.classes is None:
        return None, [], []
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
                        name=first.object_names[shared.first_objects[at]],
                        first=names[ours[at]],
                        second=names[theirs[at]],
                    )
                    for at in np.flatnonzero((owners == index) & (ours != theirs))[:_EXAMPLES]
                ],
                first_neighbours=names[first.nearest_classes[index]].tolist(),
                second_neighbours=names[their_nearest[index]].tolist(),
            )
            for index in order[worth_listing[order]][:LISTED_CLASSES]
        ]

    return (
        float(np.mean(ours == theirs)) if len(ours) else None,
        changes(np.lexsort([kept, sizes, -changed]), changed > 0),
        changes(np.lexsort([-changed, kept]), kept < 1),
    )


def kept_neighbours(first: NDArray[np.int64], second: NDArray[np.int64]) -> NDArray[np.float64]:
    """The share of each row of `first` that is in the same row of `second` (both n × k)."""
    return (first[:, :, None] == second[:, None, :]).any(axis=2).mean(axis=1)


def compare_samples(first: Sample, second: Sample, solver: Solver) -> Pair:
    notices: list[Notice] = []
    shared = correspondence(first, second, notices)
    agreement, changed_predictions, changed_neighbours = differences(first, second, shared)
    classes = overlap = None
    if len(first.weights) and len(second.weights):
        spaces = space_of(first.weights), space_of(second.weights)
        classes = loss_between(*spaces, "classes", solver, notices)

    our_space, their_space = first.space(), second.space()
    partners = np.full(len(first.predictions), -1)
    partners[shared.first_objects] = shared.second_objects
    ours, theirs = _in_both(partners[first.sampled], second.sampled)
    cka = our_space.linear_cka(their_space, ours, theirs) if len(ours) > 1 else None
    if cka is not None:
        nearest = our_space.neighbours(ours), their_space.neighbours(theirs)
        overlap = round(float(kept_neighbours(*nearest).mean()), 6)
    elif len(shared.first_objects):
        message = (
            "CKA and neighbour overlap are left out, because they need sampled objects that both "
            "views have and tell apart."
        )
        notices.append(Notice(code="no_cka", message=message))
    objects = loss_between(our_space, their_space, "objects", solver, notices)
    return Pair(
        figures=Figures(
            agreement=agreement,
            gw_classes=classes.max_scaled if classes else None,
            gw_objects=objects.max_scaled,
            gw_classes_mean_scaled=classes.mean_scaled if classes else None,
            gw_objects_mean_scaled=objects.mean_scaled,
            cka=cka,
            neighbour_overlap=overlap,
        ),
        shared_objects=len(shared.first_objects),
        changed_predictions=changed_predictions,
        changed_neighbours=changed_neighbours,
        notices=notices,
    )


def loss_between(
    first: Space, second: Space, rows: str, solver: Solver, notices: list[Notice]
) -> Loss:
    fewer, more = sorted([len(first), len(second)])
    most = max(fewer, min(COUPLING_CELLS // fewer, COUPLING_POINTS))
    if solver == "auto" and more > most:
        first, second = first.head(most), second.head(most)
        message = (
            f"The views have unequal numbers of {rows}. To keep Gromov-Wasserstein quick, it "
            f"takes a random {most:,} of the larger one's."
        )
        notices.append(Notice(code="gw_sampled", message=message))
    loss = solve_coupling(first, second, solver)
    if not loss.converged:
        message = (
            f"The Gromov-Wasserstein solver reached its limit of steps on the {rows}. The loss is "
            "exact for the coupling it had found, and a lower one is likely."
        )
        notices.append(Notice(code="gw_stopped", message=message))
    return loss


def gather(names: list[str], pairs: Sequence[Pair], unrelated: Sequence[Pair]) -> Comparison:
    """`pairs` are in the order of `combinations(names, 2)`, and `unrelated` in that of `names`."""
    named = [
        NamedPair(first=first, second=second, **dict(pair))
        for (first, second), pair in zip(combinations(names, 2), pairs, strict=True)
    ]
    subjects = defaultdict(list)
    for each in named:
        for notice in each.notices:
            subjects[notice].append(str(each))
    for name, baseline in zip(names, unrelated, strict=True):
        for notice in baseline.notices:
            subjects[notice].append(f"{name} and its unrelated view")
    return Comparison(
        names=names,
        pairs=named,
        unrelated=[each.figures for each in unrelated],
        notices=[
            Notice(code=notice.code, message=f"{_first_few(about)}: {notice.message}")
            for notice, about in subjects.items()
        ],
    )


def _first_few(subjects: list[str]) -> str:
    more = [f"{len(subjects) - _NAMED:,} more pairs"] if len(subjects) > _NAMED else []
    return "; ".join(subjects[:_NAMED] + more)


def pair_table(comparison: Comparison) -> Iterator[list[object]]:
    yield ["first", "second", "shared_objects", *Figures.model_fields]
    for each in comparison.pairs:
        yield [each.first, each.second, each.shared_objects, *dict(each.figures).values()]
