"""Findings about whole classes: those that the model mostly misses, and one that draws errors."""

from collections.abc import Iterator, Sequence
from math import erfc, sqrt

import numpy as np

from conceptviews.auditing.results import MOST_SLICES, ConfusionCell, Sink, WeakClass
from conceptviews.auditing.slices.combined import FoundSlice, Outcomes
from conceptviews.auditing.slices.description import commonest
from conceptviews_shared.stats.arrays import Flags
from conceptviews_shared.stats.rates import LEVEL, SMALLEST_P, excess_score, rate_interval
from conceptviews_shared.stats.units import Units
from conceptviews_shared.views.view import UNLABELLED

LOW_RECALL = 0.5
_LEAST_RATIO = 2


def weak_classes(
    outcomes: Outcomes, units: Units, slices: Sequence[FoundSlice]
) -> Iterator[WeakClass]:
    """The classes that are missed at least half of the time, and twice as often as the others."""
    rows = np.flatnonzero(outcomes.labels != UNLABELLED)
    labels, wrong, units = outcomes.labels[rows], outcomes.is_error[rows], units.take(rows)
    sizes, missed, names = np.bincount(labels), np.bincount(labels, wrong), outcomes.view.classes
    others = (missed.sum() - missed) / (len(rows) - sizes).clip(1)
    is_low = (missed > 0) & (missed >= sizes * np.maximum(1 - LOW_RECALL, _LEAST_RATIO * others))
    order = np.argsort(others * sizes - missed, kind="stable")
    for label in order[is_low[order]][:MOST_SLICES]:
        members, tests = labels == label, np.count_nonzero(sizes)
        score = excess_score(members, wrong, np.zeros_like(labels), units)
        if (p_value := tests * erfc(sqrt(score)) / 2) > LEVEL:
            continue
        outside = (members & ~each.members[rows] for each in slices)
        explaining = (
            f"s{number}"
            for number, rest in enumerate(outside, 1)
            if rest.any() and wrong[rest].mean() < wrong[members].mean() / _LEAST_RATIO
        )
        yield WeakClass(
            name=names[label],
            objects=sizes[label],
            recall=1 - missed[label] / sizes[label],
            interval=rate_interval(~wrong[members], units.take(members), LEVEL / tests),
            other_recall=1 - others[label],
            p_value=max(p_value, SMALLEST_P),
            taken_for=commonest(outcomes.predicted[rows[members & wrong]], names),
            explained_by=next(explaining, None),
            errors=rows[members & wrong].tolist(),
        )


def confusion_cell(label: int | None, target: int, outcomes: Outcomes) -> ConfusionCell:
    """The errors from one class, or from all, into another."""
    errors = outcomes.into(target) & (label is None or outcomes.labels == label)
    names = outcomes.view.classes
    return ConfusionCell(
        label=None if label is None else names[label],
        predicted=names[target],
        errors=np.flatnonzero(errors).tolist(),
    )


def find_sink(outcomes: Outcomes, units: Units, unexplained: Flags) -> Sink | None:
    """A class that draws the unexplained errors of many others.

    A narrow layer may keep nothing of a shortcut but the wrong answer. What still shows is that
    the errors all go to one class. By chance they would go to any alike, or by the classes' sizes.
    """
    view, errors = outcomes.view, np.flatnonzero(unexplained)
    labels, predicted, classes = outcomes.labels, outcomes.predicted, len(view.classes)
    target = int(np.bincount(predicted[errors], minlength=1).argmax())
    drawn, others = errors[predicted[errors] == target], errors[labels[errors] != target]
    sources = np.bincount(labels[drawn], minlength=1)
    # Errors that are mostly of one class are a confusion of two.
    if not len(drawn) or 2 * sources.max() > len(drawn):
        return None
    from scipy.special import bdtrc

    sizes = np.bincount(labels[labels != UNLABELLED], minlength=classes)
    chances = np.maximum(sizes[target] / (sizes.sum() - sizes[labels[others]]), 1 / (classes - 1))
    # The errors of one unit tend to go the same way, so one of them stands for all.
    firsts = others[np.unique(units.ids[others], return_index=True)[1]]
    went = np.count_nonzero(predicted[firsts] == target)
    p_value = classes * bdtrc(went - 1, len(firsts), chances.mean())
    if p_value > LEVEL or len(drawn) < _LEAST_RATIO * chances.sum():
        return None
    if view.has_scores:
        logits = view.logits_of(drawn)
        margins = logits[:, target] - logits[np.arange(len(drawn)), labels[drawn]]
        drawn = drawn[np.argsort(-margins, kind="stable")]
    return Sink(
        name=view.classes[target],
        errors=drawn.tolist(),
        among=len(errors),
        from_classes=np.count_nonzero(sources),
        expected=chances.sum(),
        p_value=p_value,
    )
