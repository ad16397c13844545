"""Margins and nearest classes, in the lifted space where the nearest class is the prediction.

Each class gets one more coordinate, √(M - |w|² - 2b) with M the largest |w|² + 2b, and each object
gets 0. The squared distance from an object to a class is then |o|² + M - 2·logit.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.results import ClassNeighbours, CloseCall, LiftedSpace
from conceptviews_shared.views.assessment import histogram
from conceptviews_shared.views.view import UNLABELLED, View, row_blocks

NEAREST_CLASSES = 5

_CLOSE_CALLS = 10
_LISTED_CLASSES = 200


def _squared_lifts(view: View) -> NDArray[np.float64]:
    reach = np.square(view.head.weights, dtype=np.float64).sum(axis=1) + 2 * view.head.bias
    return reach.max() - reach


def lifted_classes(view: View) -> NDArray[np.float64]:
    """Classes × (neurons + 1)."""
    return np.column_stack([view.head.weights, np.sqrt(_squared_lifts(view))])


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Classes × count, nearest first."""

    indices: NDArray[np.int64]
    distances: NDArray[np.float64]


def nearest_classes(view: View) -> Neighbours:
    """Each class's nearest others, with no matrix of all the distances."""
    points, count = lifted_classes(view), min(NEAREST_CLASSES, len(view.classes) - 1)
    points -= points.mean(axis=0)
    lengths, shape = np.vecdot(points, points), (len(points), count)
    nearest = Neighbours(np.empty(shape, np.int64), np.empty(shape))
    for block in row_blocks(len(points), len(points)):
        squares = ((-2 * points[block]) @ points.T + lengths[block, None] + lengths).clip(0)
        np.fill_diagonal(squares[:, block], np.inf)
        near = np.sort(np.argpartition(squares, count, axis=1)[:, :count], axis=1)
        order = np.take_along_axis(squares, near, axis=1).argsort(axis=1, kind="stable")
        nearest.indices[block] = near = np.take_along_axis(near, order, axis=1)
        nearest.distances[block] = np.sqrt(np.take_along_axis(squares, near, axis=1))
    return nearest


@dataclass(frozen=True, eq=False)
class Margins:
    """For each object."""

    predicted: NDArray[np.int64]
    runner_up: NDArray[np.int64]
    margin: NDArray[np.float64]
    """The distance to the runner-up, less that to the predicted class."""


def margins_of(view: View) -> Margins:
    count, lifts = len(view.activations), _squared_lifts(view)
    margins = Margins(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count))
    for block in view.blocks():
        logits, rows = view.logits_of(block), np.arange(block.stop - block.start)
        objects = view.activations[block].astype(np.float64)
        distances, exact_logits = [], []
        for place in (margins.predicted, margins.runner_up):
            place[block] = classes = logits.argmax(axis=1)
            logits[rows, classes] = -np.inf
            weights = view.head.weights[classes].astype(np.float64)
            exact_logits.append(np.vecdot(objects, weights) + view.head.bias[classes])
            offsets = np.subtract(objects, weights, out=weights)
            distances.append(np.sqrt(np.vecdot(offsets, offsets) + lifts[classes]))
        # As (far² - near²) / (far + near), since far - near cancels when both are long.
        lead, total = np.maximum(exact_logits[0] - exact_logits[1], 0), sum(distances)
        margins.margin[block] = 2 * lead / np.where(total, total, 1)
    return margins


def summarise_lifted(view: View, margins: Margins, neighbours: Neighbours) -> LiftedSpace:
    widest = float(margins.margin.max())
    mistaken = None
    if view.labels is not None:
        wrong = (view.labels != UNLABELLED) & (view.labels != margins.predicted)
        mistaken = histogram(margins.margin[wrong, None], 0, widest)
    closest = np.argsort(margins.margin, kind="stable")[:_CLOSE_CALLS]
    crowded = np.argsort(neighbours.distances[:, 0].astype(np.float32), kind="stable")
    return LiftedSpace(
        median_margin=np.median(margins.margin),
        margins=histogram(margins.margin[:, None], 0, widest),
        mistaken_margins=mistaken,
        close_calls=[CloseCall(*row) for row in _margin_rows(view, margins, closest)],
        neighbours=[
            ClassNeighbours(
                name=view.classes[index],
                nearest=[view.classes[other] for other in neighbours.indices[index]],
                distances=[_short(distance) for distance in neighbours.distances[index]],
            )
            for index in crowded[:_LISTED_CLASSES]
        ],
    )


def margin_table(view: View, margins: Margins) -> Iterator[list[object]]:
    yield ["object", "predicted", "runner_up", "label", "margin"]
    yield from _margin_rows(view, margins, np.arange(len(view)))


def _margin_rows(view: View, margins: Margins, rows: NDArray[np.int64]) -> Iterator[list[Any]]:
    names = np.array([*view.classes, None], object)  # UNLABELLED picks the last.
    labels = np.full(len(view), UNLABELLED) if view.labels is None else view.labels
    classes = (names[each[rows]] for each in (margins.predicted, margins.runner_up, labels))
    for row, margin, *named in zip(rows.tolist(), margins.margin[rows], *classes, strict=True):
        yield [view.object_name(row), *named, _short(margin)]


def neighbour_table(view: View, neighbours: Neighbours) -> Iterator[list[object]]:
    yield ["class", "rank", "neighbour", "distance"]
    for (index, rank), other in np.ndenumerate(neighbours.indices):
        distance = _short(neighbours.distances.item(index, rank))
        yield [view.classes[index], rank + 1, view.classes[other], distance]


def _short(distance: float) -> float:
    return float(f"{distance:.6g}")
