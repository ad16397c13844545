"""A confirmed group in figures, words and examples."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.stats import binomtest

from conceptviews.auditing.results import Slice, SliceExamples, UnsureGroup
from conceptviews.auditing.slices.conditions import CLASS, Condition, Variable
from conceptviews.auditing.slices.outcomes import Flags, Indices, Outcomes, class_rates, members_of
from conceptviews.auditing.slices.residuals import class_means
from conceptviews.auditing.slices.slices import Discovery, Group
from conceptviews_shared.views.mapped import take_rows
from conceptviews_shared.views.view import UNLABELLED

SHOWN = 6
_LISTED_CLASSES = 3
_COMPARED_OBJECTS = 2000
# A feature is common in a class if this share of the class has it.
_COMMON = 0.25


def describe_slice(
    id: str, group: Group, found: Discovery, outcomes: Outcomes, suspect: Flags
) -> Slice:
    members, names = group.members, outcomes.classes
    errors, size = members & outcomes.hit, int(members.sum())
    held_out = outcomes.hit[group.held_out[members[group.held_out]]]
    interval = binomtest(held_out.sum(), len(held_out)).proportion_ci() if len(held_out) else (0, 1)
    labelled, all_errors = np.count_nonzero(outcomes.own != UNLABELLED), outcomes.hit.sum()
    target, source = pull_of(group, found, outcomes), feature_of(group)
    return Slice(
        id=id,
        conditions=in_words(group, names),
        implied=_implied(group, found, names),
        objects=size,
        errors=errors.sum(),
        error_rate=errors.sum() / size,
        expected_error_rate=class_rates(outcomes.own, outcomes.hit)[members].mean(),
        interval=tuple(interval),
        p_value=group.p_value,
        accuracy_gain=all_errors / labelled - (all_errors - errors.sum()) / (labelled - size),
        classes=commonest(outcomes.own[members], names),
        taken_for=commonest(outcomes.taken_for[errors], names),
        pulls_towards=None if target is None else names[target],
        feature=source.name if source else None,
        suspect_labels=(errors & suspect).sum(),
        mostly_suspect_labels=2 * (errors & suspect).sum() > errors.sum(),
        examples=examples_of(group, found, outcomes, target),
        members=np.flatnonzero(members).tolist(),
    )


def describe_doubt(id: str, group: Group, found: Discovery, outcomes: Outcomes) -> UnsureGroup:
    return UnsureGroup(
        id=id,
        conditions=[
            re.sub("^class is", "predicted class is", c) for c in in_words(group, outcomes.classes)
        ],
        objects=group.members.sum(),
        unsure_rate=outcomes.hit[group.members].mean(),
        expected_unsure_rate=class_rates(outcomes.own, outcomes.hit)[group.members].mean(),
        p_value=group.p_value,
        feature=source.name if (source := feature_of(group)) else None,
        examples=examples_of(group, found, outcomes, None),
        members=np.flatnonzero(group.members).tolist(),
    )


def in_words(group: Group, classes: Sequence[str]) -> list[str]:
    ordered = sorted(group.conditions, key=lambda each: each.source == CLASS)
    return [each.in_words(classes) for each in ordered]


def feature_of(group: Group) -> Variable | None:
    return next((each.source for each in group.conditions if each.source.kind == "learned"), None)


def commonest(classes: Indices, names: Sequence[str]) -> dict[str, int]:
    return dict(Counter(names[each] for each in classes.tolist()).most_common(_LISTED_CLASSES))


def _implied(group: Group, found: Discovery, classes: Sequence[str]) -> list[str]:
    first, implied = group.members.argmax(), []
    for source, column in found.values.items():
        condition = Condition(source, "is", column[first])
        if source.kind in ("class", "metadata") and condition not in group.conditions:
            holds = condition.holds(found.values)
            if holds[group.members].all() and not holds.all():
                implied.append(condition.in_words(classes))
    return implied


def pull_of(group: Group, found: Discovery, outcomes: Outcomes) -> int | None:
    """Its errors go there, its feature is common there, and without the feature they are undone."""
    if not (source := feature_of(group)):
        return None
    errors = np.flatnonzero(group.members & outcomes.hit)
    target = int(np.bincount(outcomes.taken_for[errors]).argmax())
    drawn = errors[outcomes.taken_for[errors] == target][:_COMPARED_OBJECTS]
    own, scores, feature = outcomes.own, found.values[source], found.features[source.name]
    threshold = next(each.bound for each in group.conditions if each.source == source)
    usual = np.median(feature.offsets[own[group.members]])
    common = scores[own == target] + feature.offsets[target] - usual >= threshold
    if np.mean(outcomes.taken_for[errors] == target) <= 0.5 or common.sum() <= _COMMON * len(
        common
    ):
        return None
    view = outcomes.view
    some = np.flatnonzero(own != UNLABELLED)[:: 1 + len(own) // (10 * _COMPARED_OBJECTS)]
    logits = view.logits_of(some)
    logits -= class_means(logits, own[some], len(view.classes))[own[some]]
    effect = scores[some] @ logits / (scores[some] @ scores[some])
    without = view.logits_of(drawn) - np.outer(scores[drawn], effect)
    return target if np.mean(without.argmax(axis=1) == own[drawn]) > 0.5 else None


def examples_of(
    group: Group, found: Discovery, outcomes: Outcomes, target: int | None
) -> SliceExamples:
    rows, source = np.flatnonzero(group.members & outcomes.hit), feature_of(group)
    activations, in_target = outcomes.view.activations, rows[:0]
    if source:
        scores = found.values[source]
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        # Classes take turns by their shares, so that what the examples have in common stands out.
        turns = np.empty(len(rows))
        for places in members_of(outcomes.own[rows]):
            turns[places] = (np.arange(len(places)) + 0.5) / len(places)
        rows = rows[np.argsort(turns, kind="stable")]
        if target is not None:
            in_target = np.flatnonzero((outcomes.own == target) & ~outcomes.hit)
            in_target = in_target[np.argsort(-scores[in_target], kind="stable")]
    else:
        rows = np.random.default_rng(0).permutation(rows)
    look_alikes: list[int] = []
    for row in rows[:SHOWN]:
        others = np.flatnonzero(
            (outcomes.own == outcomes.own[row]) & ~outcomes.hit & ~group.members
        )
        if len(others := np.setdiff1d(others, look_alikes)[:_COMPARED_OBJECTS]):
            distances = np.linalg.norm(take_rows(activations, others) - activations[row], axis=1)
            look_alikes.append(others[distances.argmin()])
    return SliceExamples(
        failing=rows[: 2 * SHOWN].tolist(),
        look_alikes=look_alikes,
        in_target=in_target[:SHOWN].tolist(),
    )
