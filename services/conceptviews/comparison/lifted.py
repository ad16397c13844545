"""The lifted space, in which an object's nearest class is the model's prediction.

Each class gets one more coordinate, √(M - |w|² - 2b) with M the largest |w|² + 2b, and each object
gets 0. The squared distance from an object to a class is then |o|² + M - 2·logit.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.distances import Neighbours, nearest_neighbours
from conceptviews_shared.views.view import View

NEAREST_CLASSES = 5


def _squared_lifts(view: View) -> NDArray[np.float64]:
    reach = np.square(view.head.weights, dtype=np.float64).sum(axis=1) + 2 * view.head.bias
    return reach.max() - reach


def lifted_classes(view: View) -> NDArray[np.float64]:
    """Classes × (neurons + 1)."""
    return np.column_stack([view.head.weights, np.sqrt(_squared_lifts(view))])


def nearest_classes(view: View) -> Neighbours:
    return nearest_neighbours(lifted_classes(view), NEAREST_CLASSES)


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
