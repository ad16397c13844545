"""Each object keeps its k strongest neurons, and each class its j strongest."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from conceptviews.scaling.results import ScalingOptions
from conceptviews.scaling.scale import Levels, Rows, Scale
from conceptviews_shared.views.hamming import nearest_hamming
from conceptviews_shared.views.view import View


@dataclass(frozen=True)
class TopK(Scale):
    name = "top-k"

    per_object: int
    per_class: int

    @property
    def setting(self) -> str:
        return f"{self.per_object} neurons an object, {self.per_class} a class"

    def object_levels(self, activations: Rows) -> Levels:
        return strongest(activations, self.per_object)

    def class_levels(self, weights: Rows) -> Levels:
        return strongest(weights, self.per_class)


def strongest(rows: Rows, count: int) -> Levels:
    """1 for the values above each row's (count + 1)-th largest.

    Values that tie for the last place are all left out, so a silent ReLU is never among them.
    """
    place = max(rows.shape[1] - count - 1, 0)
    return (rows > np.partition(rows, place, axis=1)[:, place, None]).view(np.uint8)


def fit_top_k(fitting: View, _options: ScalingOptions) -> list[TopK]:
    return [best_counts(fitting.activations, fitting.head.weights, fitting.predictions)]


def best_counts(activations: Rows, weights: Rows, predictions: NDArray[np.int64]) -> TopK:
    """Among half the neurons, a quarter and so on: the best k = j, then the best j, then k.

    Fidelity is a smooth hill over k and j, so this finds its top at a quarter of a grid's cost.
    """
    neurons = weights.shape[1]
    counts = [neurons >> shift for shift in range(neurons.bit_length() - 1, 0, -1)] or [1]
    objects, classes = cache(partial(strongest, activations)), cache(partial(strongest, weights))

    @cache
    def matches(k: int, j: int) -> int:
        return int(np.sum(nearest_hamming(objects(k), classes(j)).classes == predictions))

    both = max(counts, key=lambda count: matches(count, count))
    per_class = max(counts, key=lambda j: matches(both, j))
    return TopK(max(counts, key=lambda k: matches(k, per_class)), per_class)
