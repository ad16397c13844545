"""The lifted space, in which an object's nearest class is the model's prediction.

Each class gets one more coordinate, √(M - |w|² - 2b) with M the largest |w|² + 2b, and each object
gets 0. The squared distance from an object to a class is then |o|² + M - 2·logit.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.distances import Neighbours, nearest_neighbours
from conceptviews_shared.views.view import View, row_blocks

NEAREST_CLASSES = 5


def _reach(view: View) -> NDArray[np.float64]:
    return np.square(view.weights, dtype=np.float64).sum(axis=1) + 2 * view.bias


def lifted_classes(view: View) -> NDArray[np.float64]:
    """Classes × (neurons + 1)."""
    reach = _reach(view)
    return np.column_stack([view.weights, np.sqrt(reach.max() - reach)])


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
    count, largest = len(view.activations), _reach(view).max()
    margins = Margins(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count))
    for block in row_blocks(count, max(view.weights.shape)):
        logits, rows = view.logits(block), np.arange(block.stop - block.start)
        squares = np.square(view.activations[block], dtype=np.float64).sum(axis=1) + largest
        distances = []
        for place in (margins.predicted, margins.runner_up):
            place[block] = logits.argmax(axis=1)
            distances.append(np.sqrt(np.maximum(squares - 2 * logits[rows, place[block]], 0)))
            logits[rows, place[block]] = -np.inf
        margins.margin[block] = distances[1] - distances[0]
    return margins
