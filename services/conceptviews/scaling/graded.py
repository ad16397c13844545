"""An ordinal scale: each row is cut into levels of equal width between its own extremes."""

from dataclasses import dataclass

import numpy as np

from conceptviews.scaling.results import ScalingOptions
from conceptviews.scaling.scale import Levels, Rows, Scale
from conceptviews_shared.views.view import View

LADDER = (2, 3, 4, 6, 8, 12, 16)


@dataclass(frozen=True)
class Graded(Scale):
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


def fit_graded(_fitting: View, options: ScalingOptions) -> list[Graded]:
    return [Graded(levels) for levels in ([options.levels] if options.levels else LADDER)]
