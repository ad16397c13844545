"""Our scales, for the networks whose predictions a threshold at 0 does not keep."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from conceptviews.scaling.results import ScaleName
from conceptviews.scaling.scale import Levels, Rows, Scale
from conceptviews_shared.views.hamming import nearest_hamming


@dataclass(frozen=True, eq=False)
class TopK(Scale):
    """Each object keeps its k strongest neurons, and each class its j strongest."""

    name: ClassVar[ScaleName] = "top-k"

    per_object: int
    per_class: int

    @property
    def setting(self) -> str:
        return f"{self.per_object} neurons an object, {self.per_class} a class"

    def object_levels(self, activations: Rows) -> Levels:
        return strongest(activations, [self.per_object])[self.per_object]

    def class_levels(self, weights: Rows) -> Levels:
        return strongest(weights, [self.per_class])[self.per_class]


def strongest(rows: Rows, counts: Sequence[int]) -> dict[int, Levels]:
    """For each count, 1 for the values above each row's (count + 1)-th largest.

    Values that tie for the last place are all left out, so a silent ReLU is never among them.
    """
    ordered, last = np.sort(rows, axis=1), rows.shape[1] - 1
    return {k: (rows > ordered[:, max(last - k, 0), None]).view(np.uint8) for k in counts}


def fit_top_k(activations: Rows, weights: Rows, predictions: NDArray[np.int64]) -> TopK:
    """Choose k and j among half the neurons, a quarter and so on: first k = j, then j, then k.

    Fidelity is a smooth hill over k and j, so this finds its top at a quarter of a grid's cost.
    """
    neurons = weights.shape[1]
    counts = [neurons >> shift for shift in range(neurons.bit_length() - 1, 0, -1)] or [1]
    objects, classes = strongest(activations, counts), strongest(weights, counts)

    @cache
    def matches(k: int, j: int) -> int:
        return int(np.sum(nearest_hamming(objects[k], classes[j]).classes == predictions))

    both = max(counts, key=lambda count: matches(count, count))
    per_class = max(counts, key=lambda j: matches(both, j))
    return TopK(max(counts, key=lambda k: matches(k, per_class)), per_class)


@dataclass(frozen=True, eq=False)
class Relative(TopK):
    """`TopK` after centring each neuron's activations and standardising its weights."""

    name = "relative"

    means: Rows
    """Each neuron's mean on the fitting objects."""

    def object_levels(self, activations: Rows) -> Levels:
        return super().object_levels(activations - self.means)

    def class_levels(self, weights: Rows) -> Levels:
        return super().class_levels(_standard_scores(weights))


def _standard_scores(weights: Rows) -> Rows:
    """Standardise each neuron over the classes: what they all share decides no prediction."""
    spread = weights.std(axis=0, dtype=np.float64)
    scores = (weights - weights.mean(axis=0, dtype=np.float64)) / np.where(spread > 0, spread, 1)
    return scores.astype(np.float32)


def fit_relative(activations: Rows, weights: Rows, predictions: NDArray[np.int64]) -> Relative:
    means = activations.mean(axis=0, dtype=np.float64).astype(np.float32)
    top = fit_top_k(activations - means, _standard_scores(weights), predictions)
    return Relative(top.per_object, top.per_class, means)


@dataclass(frozen=True)
class Graded(Scale):
    """Each row is cut into levels of equal width between its own extremes."""

    name = "graded"

    levels: int

    @property
    def setting(self) -> str:
        return f"{self.levels} levels"

    def object_levels(self, activations: Rows) -> Levels:
        """⌊levels · (x - min) / (max - min)⌋, with the maximum in the top level."""
        rises = np.subtract(activations, activations.min(axis=1, keepdims=True), dtype=np.float64)
        spans = rises.max(axis=1, keepdims=True)
        rises *= self.levels
        rises /= np.where(spans > 0, spans, 1)
        return np.minimum(rises.astype(np.uint8), self.levels - 1)

    def class_levels(self, weights: Rows) -> Levels:
        return self.object_levels(weights)
