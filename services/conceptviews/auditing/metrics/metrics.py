"""The standard figures of a classifier, from scikit-learn."""

import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from conceptviews.auditing.results import ClassScore, Curve, Metrics, ValueScore
from conceptviews.auditing.slices.conditions import metadata_groups
from conceptviews.auditing.slices.outcomes import Flags, Floats
from conceptviews_shared.views.view import UNLABELLED, View

MOST_CLASSES_IN_MATRIX = 1000
_BINS = 10
_CURVE_POINTS = 200


def metrics_of(view: View) -> Metrics:
    assert view.labels is not None
    known = view.labels != UNLABELLED
    labels, predicted, count = view.labels[known], view.predictions[known], len(view.classes)
    confidence = np.concatenate([softmax(view.logits_of(b), 1).max(axis=1) for b in view.blocks()])
    confidence, right = confidence[known].astype(float).clip(0, 1), labels == predicted
    accuracies, confidences = calibration_curve(right, confidence, pos_label=True, n_bins=_BINS)
    sizes = np.unique(
        np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], confidence), return_counts=True
    )[1]
    with warnings.catch_warnings(action="ignore"):  # Of many classes, and of absent ones.
        precision, recall, _, objects = metrics.precision_recall_fscore_support(
            labels, predicted, labels=np.arange(count), zero_division=np.nan
        )
        confusion = None
        if count <= MOST_CLASSES_IN_MATRIX:
            confusion = metrics.confusion_matrix(
                labels, predicted, labels=np.arange(count)
            ).tolist()
        by_value = list(_by_value(view, known))
    return Metrics(
        accuracy=right.mean(),
        classes=[
            ClassScore(name=name, objects=size, precision=_known(p), recall=_known(r))
            for name, size, p, r in zip(view.classes, objects, precision, recall, strict=True)
        ],
        metadata=by_value,
        confusion=confusion,
        calibration_error=np.average(np.abs(accuracies - confidences), weights=sizes),
        calibration=_curve(confidences, accuracies),
        **_of_two_classes(view, known) if count == len(set(labels)) == 2 else {},
    )


def _known(value: float) -> float | None:
    return None if np.isnan(value) else value


def _curve(x: Floats, y: Floats) -> Curve:
    kept = np.unique(np.linspace(0, len(x) - 1, _CURVE_POINTS).round().astype(int))
    return list(zip(x[kept].round(4).tolist(), y[kept].round(4).tolist(), strict=True))


def _of_two_classes(view: View, known: Flags) -> dict[str, Any]:
    labels, scores = np.asarray(view.labels)[known], view.logits[known] @ [-1.0, 1.0]
    precision, recall, _ = metrics.precision_recall_curve(labels, scores)
    return {
        "auc": metrics.roc_auc_score(labels, scores),
        "average_precision": metrics.average_precision_score(labels, scores),
        "roc": _curve(*metrics.roc_curve(labels, scores)[:2]),
        "precision_recall": _curve(recall[::-1], precision[::-1]),
    }


def _by_value(view: View, known: Flags) -> Iterator[ValueScore]:
    for column, value, members in metadata_groups(view.columns or {}):
        if not (members := members & known).any():
            continue
        labels, predicted = np.asarray(view.labels)[members], view.predictions[members]
        counted = [1] if len(view.classes) == 2 else np.unique(labels)
        precision, recall, *_ = metrics.precision_recall_fscore_support(
            labels, predicted, labels=counted, average="macro", zero_division=0
        )
        figures = {
            "accuracy": np.mean(labels == predicted),
            "precision": precision,
            "recall": recall,
        }
        yield ValueScore(column=column, value=value, objects=len(labels), **figures)


def score_table(scores: Metrics) -> Iterator[tuple[object, ...]]:
    yield "column", "value", "objects", "accuracy", "precision", "recall"
    yield from (
        ("class", c.name, c.objects, c.recall, c.precision, c.recall) for c in scores.classes
    )
    yield from (tuple(dict(each).values()) for each in scores.metadata)


def confusion_table(view: View) -> Iterator[tuple[object, ...]]:
    """The cells of the confusion matrix that are not 0."""
    yield "label", "predicted", "objects"
    cells = Counter(zip(np.asarray(view.labels).tolist(), view.predictions.tolist(), strict=True))
    for (label, predicted), objects in sorted(cells.items()):
        if label != UNLABELLED:
            yield view.classes[label], view.classes[predicted], objects
