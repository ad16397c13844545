"""The lifted space's margins and nearest classes, as a summary and as tables."""

from collections.abc import Iterator

import numpy as np

from conceptviews.comparison.distances import Neighbours
from conceptviews.comparison.lifted import Margins
from conceptviews.comparison.results import ClassNeighbours, CloseCall, LiftedSpace
from conceptviews_shared.views.values import histogram
from conceptviews_shared.views.view import UNLABELLED, View

_CLOSE_CALLS = 10
_LISTED_CLASSES = 200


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
        close_calls=[_call(view, margins, index) for index in closest.tolist()],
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
    names = np.array([*view.classes, None], object)  # UNLABELLED picks the last.
    labels = np.full(len(view), UNLABELLED) if view.labels is None else view.labels
    classes = (names[each] for each in (margins.predicted, margins.runner_up, labels))
    for row, (margin, *named) in enumerate(zip(margins.margin.tolist(), *classes, strict=True)):
        yield [view.object_name(row), *named, _short(margin)]


def neighbour_table(view: View, neighbours: Neighbours) -> Iterator[list[object]]:
    yield ["class", "rank", "neighbour", "distance"]
    for (index, rank), other in np.ndenumerate(neighbours.indices):
        distance = _short(neighbours.distances.item(index, rank))
        yield [view.classes[index], rank + 1, view.classes[other], distance]


def _call(view: View, margins: Margins, index: int) -> CloseCall:
    label = UNLABELLED if view.labels is None else view.labels[index]
    return CloseCall(
        index=index,
        name=view.object_name(index),
        predicted=view.classes[margins.predicted[index]],
        runner_up=view.classes[margins.runner_up[index]],
        label=None if label == UNLABELLED else view.classes[label],
        margin=_short(margins.margin[index]),
    )


def _short(distance: float) -> float:
    return float(f"{distance:.6g}")
