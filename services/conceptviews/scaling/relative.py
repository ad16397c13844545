"""`top-k` with a threshold for each neuron: it counts by how far it stands above its own habit."""

from dataclasses import dataclass

import numpy as np

from conceptviews.scaling.results import ScalingOptions
from conceptviews.scaling.scale import Levels, Rows, Scale
from conceptviews.scaling.top_k import TopK, best_counts
from conceptviews_shared.views.view import View


@dataclass(frozen=True, eq=False)
class Relative(Scale):
    name = "relative"

    usual: Rows
    """Each neuron's mean on the fitting objects."""
    top: TopK

    @property
    def setting(self) -> str:
        return self.top.setting

    def object_levels(self, activations: Rows) -> Levels:
        return self.top.object_levels(activations - self.usual)

    def class_levels(self, weights: Rows) -> Levels:
        return self.top.class_levels(_standard_scores(weights))


def _standard_scores(weights: Rows) -> Rows:
    """Of each neuron over the classes. A weight that all classes share decides no prediction."""
    spread = weights.std(axis=0, dtype=np.float64)
    scores = (weights - weights.mean(axis=0, dtype=np.float64)) / np.where(spread > 0, spread, 1)
    return scores.astype(np.float32)


def fit_relative(fitting: View, _options: ScalingOptions) -> list[Relative]:
    usual = fitting.activations.mean(axis=0, dtype=np.float64).astype(np.float32)
    rows = fitting.activations - usual, _standard_scores(fitting.head.weights)
    return [Relative(usual, best_counts(*rows, fitting.predictions))]
