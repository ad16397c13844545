"""Each object keeps its k strongest neurons, and each class its j strongest."""

from dataclasses import dataclass

import numpy as np

from conceptviews.scaling.scale import Levels, Rows, Scale
from conceptviews_shared.messages.scaling import ScalingOptions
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


def counts_to_try(neurons: int) -> list[int]:
    """Half the neurons, a quarter, and so on down to one."""
    return [neurons >> shift for shift in range(1, neurons.bit_length())] or [1]


def fit_top_k(fitting: View, _options: ScalingOptions) -> list[TopK]:
    """The k and j with the highest fidelity, the smallest if several tie."""
    counts = sorted(counts_to_try(fitting.neurons))
    classes = {count: strongest(fitting.weights, count) for count in counts}
    matches = {}
    for k in counts:
        objects = strongest(fitting.activations, k)
        for j in counts:
            nearest = nearest_hamming(objects, classes[j])
            matches[TopK(k, j)] = np.count_nonzero(nearest.classes == fitting.predictions)
    return [max(matches, key=matches.__getitem__)]
