"""The paper's scale (Definition 2): attribute n above a threshold, and "not n" otherwise.

The rules that choose a threshold are those of its Section 4.3.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews.scaling.results import ScalingOptions, Threshold
from conceptviews.scaling.scale import Levels, Rows, Scale
from conceptviews_shared.records import Notice
from conceptviews_shared.views.mapped import take_rows
from conceptviews_shared.views.view import View

MAX_CELLS = 2**25
_BINS = 2048
_SHALLOWEST_VALLEY = 0.01


@dataclass(frozen=True, eq=False)
class Cut:
    at: float | NDArray[np.float32]
    """One value, or one for each neuron."""
    lacks_valley: bool = False

    @property
    def value(self) -> float | None:
        return self.at if isinstance(self.at, float) else None

    def __str__(self) -> str:
        return "each neuron's median" if self.value is None else f"{self.value:.3g}"


def cut(rows: Rows, threshold: Threshold) -> Cut:
    """A matrix of more than MAX_CELLS is estimated from evenly spaced rows."""
    if not isinstance(threshold, str):
        return Cut(float(threshold))
    rows = take_rows(rows, np.arange(0, len(rows), math.ceil(rows.size / MAX_CELLS)))
    if threshold == "mean":
        return Cut(float(rows.mean(dtype=np.float64)))
    if threshold == "neuron-median":
        return Cut(np.median(rows, axis=0))
    if threshold == "kde" and (valley := _valley(rows)) is not None:
        return Cut(valley)
    return Cut(float(np.median(rows)), lacks_valley=threshold == "kde")


def _valley(rows: Rows) -> float | None:
    """The deepest dip of a Gaussian kernel density estimate with Scott's bandwidth, σ·n^(-1/5).

    A point's depth is how far it lies below the lower of the highest peaks on its two sides.
    Where the density has one peak there is no valley.
    """
    values = rows.astype(np.float64).ravel()
    if np.ptp(values) > 0:
        counts, edges = np.histogram(values, _BINS)
        bandwidth = values.std() * values.size**-0.2 / (edges[1] - edges[0])
        kernel = np.exp(-0.5 * (np.arange(1 - _BINS, _BINS) / bandwidth) ** 2)
        density = np.convolve(counts, kernel, "valid")
        left, right = np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]
        depth = np.minimum(left, right) - density
        if depth.max() > _SHALLOWEST_VALLEY * density.max():
            floor = np.flatnonzero(depth == depth.max())
            middle = floor[len(floor) // 2]
            return float(edges[middle : middle + 2].mean())
    return None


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
