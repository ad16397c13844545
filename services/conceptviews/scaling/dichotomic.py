"""The paper's scale (Definition 2): attribute n above a threshold, and "not n" otherwise."""

from dataclasses import dataclass

import numpy as np

from conceptviews.scaling.results import ScalingOptions
from conceptviews.scaling.scale import Levels, Rows, Scale
from conceptviews.scaling.thresholds import Cut, cut
from conceptviews_shared.records import Notice
from conceptviews_shared.views.view import View


@dataclass(frozen=True)
class Dichotomic(Scale):
    name = "dichotomic"

    objects: Cut
    classes: Cut

    @property
    def setting(self) -> str:
        return f"activations above {self.objects}, weights above {self.classes}"

    def object_levels(self, activations: Rows) -> Levels:
        return (activations > self.objects.at).view(np.uint8)

    def class_levels(self, weights: Rows) -> Levels:
        return (weights > self.classes.at).view(np.uint8)

    def notices(self) -> list[Notice]:
        return [
            Notice(
                code="no_valley",
                message=f"The density of the {values} has no valley, so their median is the "
                "dichotomic threshold.",
            )
            for values, where in [("activations", self.objects), ("weights", self.classes)]
            if where.lacks_valley
        ]


def dichotomic(view: View, options: ScalingOptions) -> Dichotomic:
    """Its thresholds see no prediction, so they are taken from all objects, as in the paper."""
    return Dichotomic(
        cut(view.activations, options.object_threshold),
        cut(view.head.weights, options.class_threshold),
    )
