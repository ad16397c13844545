"""The standard figures of a classifier, its weak classes, and the class that draws errors.

The figures are scikit-learn's, and are tested against it. Importing it would take longer than an
audit.
"""

from collections.abc import Collection, Iterator, Sequence
from math import erfc, sqrt
from typing import Any

import numpy as np

from conceptviews.auditing.results import (
    MOST_SLICES,
    ClassScore,
    ConfusionCell,
    Curve,
    Metrics,
    Sink,
    ValueScore,
    WeakClass,
)
from conceptviews.auditing.slices.combined import FoundSlice, Outcomes
from conceptviews.auditing.slices.description import commonest
from conceptviews.auditing.slices.readable.conditions import metadata_groups
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.rates import LEVEL, SMALLEST_P, excess_score, rate_interval
from conceptviews_shared.stats.units import Units
from conceptviews_shared.views.view import UNLABELLED, View

MOST_CLASSES_IN_MATRIX = 1000
_BINS = 10
_CURVE_POINTS = 200


def metrics_of(view: View, left_out: Collection[str] = ()) -> Metrics:
    """Of the labelled rows, and of each value of the metadata columns that are not `left_out`."""
    assert view.labels is not None
    known = view.labels != UNLABELLED
    labels, predicted, count = view.labels[known], view.predictions[known], len(view.classes)
    sizes, precision, recall = _by_class(labels, predicted, count)
    confusion = None
    if count <= MOST_CLASSES_IN_MATRIX:
        cells = np.bincount(labels * count + predicted, minlength=count**2)
        confusion = cells.reshape(count, count).tolist()
    is_ranked = view.has_scores and count == np.count_nonzero(sizes) == 2
    return Metrics(
        accuracy=np.mean(labels == predicted),
        classes=[
            ClassScore(name=name, objects=size, precision=_known(p), recall=_known(r))
            for name, size, p, r in zip(view.classes, sizes, precision, recall, strict=True)
        ],
        metadata=list(_by_value(view, known, left_out)),
        confusion=confusion,
        **_calibration(view, known) if view.has_probabilities else {},
        **_curves(labels == 1, view.logits[known] @ [-1.0, 1.0]) if is_ranked else {},
    )


def _by_class(labels: Indices, predicted: Indices, count: int) -> tuple[Indices, Floats, Floats]:
    """Each class's size, precision and recall. NaN stands for 0 of 0."""
    sizes, answers, right = (
        np.bincount(each, minlength=count)
        for each in (labels, predicted, labels[labels == predicted])
    )
    with np.errstate(invalid="ignore"):
        return sizes, right / answers, right / sizes


def _known(value: float) -> float | None:
    return None if np.isnan(value) else value


def _curve(x: Floats, y: Floats) -> Curve:
    kept = np.unique(np.linspace(0, len(x) - 1, _CURVE_POINTS).round().astype(int))
    return list(zip(x[kept].round(4).tolist(), y[kept].round(4).tolist(), strict=True))


def _calibration(view: View, known: Flags) -> dict[str, Any]:
    """The probability of the predicted class, against how often that is right."""
    confidence = np.empty(len(view))
    for block in view.blocks():
        logits = view.logits_of(block)
        chances = np.exp(logits - logits.max(axis=1, keepdims=True))
        chosen = chances[np.arange(len(chances)), view.predictions[block]]
        confidence[block] = chosen / chances.sum(axis=1)
    confidence, right = confidence[known], (view.predictions == view.labels)[known]
    bins = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], confidence)
    sizes = np.bincount(bins)
    said, seen = (np.bincount(bins, e)[sizes > 0] / sizes[sizes > 0] for e in (confidence, right))
    error = np.average(np.abs(said - seen), weights=sizes[sizes > 0])
    return {"calibration_error": error, "calibration": _curve(said, seen)}


def _curves(is_positive: Flags, scores: Floats) -> dict[str, Any]:
    """The ROC and precision-recall curves, with a point for each distinct score."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    found, false = (np.r_[0, np.bincount(ranks, e).cumsum()] for e in (is_positive, ~is_positive))
    recall, false_rate = found / found[-1], false / false[-1]
    precision = np.r_[1, found[1:] / (found + false)[1:]]
    return {
        "auc": np.trapezoid(recall, false_rate),
        "average_precision": np.diff(recall) @ precision[1:],
        "roc": _curve(false_rate, recall),
        "precision_recall": _curve(recall, precision),
    }


def _by_value(view: View, known: Flags, left_out: Collection[str]) -> Iterator[ValueScore]:
    columns = {name: each for name, each in (view.columns or {}).items() if name not in left_out}
    for column, value, members in metadata_groups(columns):
        if not len(rows := np.flatnonzero(members & known)):
            continue
        labels, predicted = np.asarray(view.labels)[rows], view.predictions[rows]
        sizes, precision, recall = _by_class(labels, predicted, len(view.classes))
        figures = np.nan_to_num(precision[sizes > 0]).mean(), recall[sizes > 0].mean(), np.nan
        if len(view.classes) == 2:
            figures = precision[1], recall[1], 1 - recall[0]
        yield ValueScore(
            column=column,
            value=value,
            objects=len(rows),
            accuracy=np.mean(labels == predicted),
            precision=_known(figures[0]),
            recall=_known(figures[1]),
            false_positive_rate=_known(figures[2]),
        )


def score_table(scores: Metrics) -> Iterator[tuple[object, ...]]:
    yield tuple(ValueScore.model_fields)
    for each in scores.classes:
        yield "class", each.name, each.objects, each.recall, each.precision, each.recall, None
    yield from (tuple(dict(each).values()) for each in scores.metadata)


def confusion_table(view: View) -> Iterator[tuple[object, ...]]:
    """The cells of the confusion matrix that are not 0."""
    yield "label", "predicted", "objects"
    labels, count = np.asarray(view.labels), len(view.classes)
    cells = (labels * count + view.predictions)[labels != UNLABELLED]
    for cell, objects in zip(*np.unique(cells, return_counts=True), strict=True):
        yield view.classes[cell // count], view.classes[cell % count], int(objects)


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
