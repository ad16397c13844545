"""Confirmed slices in figures, words and examples, and how they lie within each other."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from conceptviews.auditing.results import (
    DRAWN_SLICES,
    FoldedSlice,
    Slice,
    SliceExamples,
    UnsureGroup,
)
from conceptviews.auditing.slices.combined import FoundSlice, Outcomes
from conceptviews.auditing.slices.readable.conditions import FEWEST_MEMBERS
from conceptviews.auditing.slices.readable.search import all_hold
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import distinct, draw
from conceptviews_shared.fca.drawing import Diagram, Side
from conceptviews_shared.files.cells import value_in_words
from conceptviews_shared.stats.arrays import Flags, Floats, Indices, members_of
from conceptviews_shared.stats.rates import class_rates
from conceptviews_shared.views.mapped import take_rows
from conceptviews_shared.views.view import UNLABELLED, View

SHOWN = 6
_LISTED_CLASSES, _LISTED_FOLDED = 3, 5
_COMPARED_ROWS = 2000


def describe_slices(
    slices: Sequence[FoundSlice], outcomes: Outcomes, suspect: Flags
) -> Iterator[Slice]:
    """Their figures count the kind of error that was tested. `suspect` marks flagged labels."""
    labels, names = outcomes.labels, outcomes.view.classes
    labelled, all_errors = labels != UNLABELLED, outcomes.is_error.sum()
    for number, each in enumerate(slices, 1):
        members, tested = each.members, outcomes.into(each.target)
        errors, size, rest = members & tested, members.sum(), labelled & ~members
        folded = [(conditions, all_hold(conditions)) for conditions in each.folded[:_LISTED_FOLDED]]
        gain = all_errors / labelled.sum() - outcomes.is_error[rest].mean()
        yield Slice(
            id=f"s{number}",
            conditions=each.words,
            implied=list(_implied(each, outcomes)),
            mistaken_for=None if (kind := _kind(each, outcomes)) is None else names[kind],
            objects=size,
            errors=errors.sum(),
            error_rate=errors.sum() / size,
            expected_error_rate=class_rates(labels, tested)[members].mean(),
            other_error_rate=_rate_of_others(members, tested, labels),
            interval=each.interval,
            p_value=each.p_value,
            accuracy_gain=gain,
            classes=commonest(labels[members], names),
            taken_for=commonest(outcomes.predicted[errors], names),
            avoidable=each.avoidable,
            pulls_towards=None if each.pulls_towards is None else names[each.pulls_towards],
            feature=each.feature,
            folded=[
                FoldedSlice(
                    conditions=[condition.text for condition in conditions],
                    objects=(holds & labelled).sum(),
                    error_rate=outcomes.is_error[holds & labelled].mean(),
                )
                for conditions, holds in folded
            ],
            suspect_labels=(errors & suspect).sum(),
            mostly_suspect_labels=2 * (errors & suspect).sum() > errors.sum(),
            examples=_examples(each, outcomes),
            members=np.flatnonzero(members).tolist(),
        )


def describe_doubts(slices: Sequence[FoundSlice], outcomes: Outcomes) -> Iterator[UnsureGroup]:
    for number, each in enumerate(slices, 1):
        yield UnsureGroup(
            id=f"s{number}",
            conditions=[re.sub("^class is", "predicted class is", words) for words in each.words],
            objects=each.members.sum(),
            unsure_rate=outcomes.is_error[each.members].mean(),
            expected_unsure_rate=class_rates(outcomes.labels, outcomes.is_error)[
                each.members
            ].mean(),
            p_value=each.p_value,
            feature=each.feature,
            examples=_examples(each, outcomes),
            members=np.flatnonzero(each.members).tolist(),
        )


def commonest(classes: Indices, names: Sequence[str]) -> dict[str, int]:
    """The first few classes among these, each with its count."""
    counts = np.bincount(classes)
    order = np.argsort(-counts, kind="stable")[:_LISTED_CLASSES]
    return {names[at]: int(counts[at]) for at in order if counts[at]}


def _kind(found: FoundSlice, outcomes: Outcomes) -> int | None:
    """The class that its errors go to by definition. Of two classes, one implies the other."""
    if len(outcomes.view.classes) == 2 and found.conditions[-1].kind == "class":
        return 1 - int(outcomes.labels[found.members.argmax()])
    return found.target


def _rate_of_others(members: Flags, errors: Flags, labels: Indices) -> float:
    """The rate outside the slice, with the classes mixed as they are inside it."""
    cells = np.bincount(labels + 1, members), np.bincount(labels + 1, ~members)
    rates = np.bincount(labels + 1, errors & ~members) / cells[1].clip(1)
    return float(np.average(rates, weights=cells[0] * (cells[1] > 0)))


def _implied(found: FoundSlice, outcomes: Outcomes) -> Iterator[str]:
    """What else holds for all its members, and not for all rows of their classes."""
    rows, named = np.flatnonzero(found.members), {each.variable for each in found.conditions}
    labels = outcomes.labels
    if np.ptp(labels[rows]) == 0 and found.conditions[-1].kind != "class":
        yield f"class is {outcomes.view.classes[labels[rows[0]]]}"
    peers = np.isin(labels, labels[rows])
    for name, column in (outcomes.view.columns or {}).items():
        value = column[rows[0]]
        is_shared = name not in named and all((column[r] == value).all() for r in (rows[:50], rows))
        if is_shared and not (column[peers] == value).all():
            yield f"{name} is {value_in_words(value) or 'missing'}"


def _examples(found: FoundSlice, outcomes: Outcomes) -> SliceExamples:
    scores = found.learned.scores if found.learned else None
    errors = outcomes.into(found.target)
    chosen = examples_of(outcomes.view, outcomes.labels, errors, found.members, scores)
    if found.pulls_towards is None:
        return chosen
    rows = np.flatnonzero((outcomes.labels == found.pulls_towards) & ~outcomes.is_error)
    if scores is None:
        rows = rows[all_hold([c for c in found.conditions if c.kind != "class"])[rows]]
    else:
        rows = rows[np.argsort(-scores[rows], kind="stable")]
    return chosen.model_copy(update={"in_target": rows[:SHOWN].tolist()})


def examples_of(
    view: View,
    labels: Indices,
    is_error: Flags,
    members: Flags,
    scores: Floats | None = None,
) -> SliceExamples:
    """Some errors of a slice, and for each the most similar right answer outside it.

    They are those with the highest `scores`, or else random ones.
    """
    rows = np.flatnonzero(members & is_error)
    if scores is None:
        rows = np.random.default_rng(0).permutation(rows)
    else:
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        # Classes take turns by their shares, so that what the examples have in common stands out.
        turns = np.empty(len(rows))
        for places in members_of(labels[rows]):
            turns[places] = (np.arange(len(places)) + 0.5) / len(places)
        rows = rows[np.argsort(turns, kind="stable")]
    look_alikes: list[int] = []
    right_outside = (labels == view.predictions) & ~is_error & ~members
    for row in rows[:SHOWN] if view.neurons else ():
        others = np.flatnonzero(right_outside & (labels == labels[row]))[:_COMPARED_ROWS]
        if len(others := np.setdiff1d(others, look_alikes)):
            apart = take_rows(view.activations, others) - view.activations[row]
            look_alikes.append(others[np.linalg.norm(apart, axis=1).argmin()])
    return SliceExamples(failing=rows[: 2 * SHOWN].tolist(), look_alikes=look_alikes, in_target=[])


def condition_extents(slices: Sequence[FoundSlice]) -> dict[str, Flags]:
    """For each condition of any slice, the rows that meet it."""
    return {condition.text: condition.holds for each in slices for condition in each.conditions}


def slice_lattice(slices: Sequence[FoundSlice], outcomes: Outcomes) -> Diagram:
    """Of the first slices, and the meets of two where enough rows lie in both."""
    slices, labelled = slices[:DRAWN_SLICES], outcomes.labels != UNLABELLED
    conditions = condition_extents(slices)
    table = np.column_stack(list(conditions.values()))[labelled]
    # Rows that meet the same conditions count as one, so that there are few to draw from.
    patterns = sum(column.astype(np.int64) << at for at, column in enumerate(table.T))
    _, firsts, kind = np.unique(patterns, return_index=True, return_inverse=True)
    sizes, errors = np.bincount(kind), np.bincount(kind, outcomes.is_error[labelled])
    drawn = [each.members[labelled][firsts] for each in slices]
    meets = [a & b for a, b in combinations(drawn, 2) if sizes[a & b].sum() >= FEWEST_MEMBERS]
    extents = distinct(np.array([sizes > 0, *drawn, *meets[:DRAWN_SLICES]]))

    def describe(extent: Flags) -> Side:
        ids = [f"s{at}" for at, each in enumerate(drawn, 1) if (each == extent).all()]
        size = sizes[extent].sum()
        lines = [*ids, f"{errors[extent].sum() / size:.0%} of {size:,} wrong"]
        return Side(size=len(lines), names=lines, introduced=len(lines), label=lines)

    context = FormalContext([*map(str, firsts)], list(conditions), table[firsts])
    return draw(context, extents, concepts=len(extents), describe=describe)
