"""The standard figures of a classifier.

They are scikit-learn's, and are tested against it. Importing it would take longer than an audit.
"""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from conceptviews.auditing.results import ClassScore, Curve, Metrics, ValueScore
from conceptviews.auditing.slices.readable.conditions import metadata_groups
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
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
