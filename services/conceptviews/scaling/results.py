"""What scaling is asked for, and what it finds."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from conceptviews_shared.records import Notice, Record
from conceptviews_shared.stats.arrays import commonest_share

FAITHFUL = 0.85
ScaleName = Literal["dichotomic", "top-k", "relative", "graded"]
ThresholdRule = Literal["mean", "median", "neuron-median", "kde"]
Threshold = Annotated[float, Field(ge=-1e30, le=1e30)] | ThresholdRule


def fidelity_goal(predictions: np.ndarray) -> float:
    """FAITHFUL, or half of the way from chance to 1 if that is more."""
    return max(FAITHFUL, round((1 + commonest_share(predictions)) / 2, 3))


class ScalingOptions(Record):
    scale: Literal["auto", ScaleName] = "auto"
    """`auto` takes the simplest scale that is faithful, and otherwise the best."""
    object_threshold: Threshold = 0.0
    """Where the dichotomic scale cuts the activations."""
    class_threshold: Threshold = 0.0
    """Where the dichotomic scale cuts the weights."""
    levels: int | None = Field(default=None, ge=2, le=64)
    """Of the graded scale. Unless told, `graded` takes 16, and `auto` as few as will do."""


class ScaleTrial(Record):
    """One scale with its parameters chosen: a point of fidelity against attributes."""

    scale: ScaleName
    setting: str
    """The parameters in words, such as "8 levels"."""
    attributes: int
    fidelity: float
    """On the held-out objects, which are the same for every trial."""
    from_paper: bool
    chosen: bool


class ScalingSummary(Record):
    scale: ScaleName
    setting: str
    attributes: int
    reason: str
    """A sentence on why this scale was taken."""
    fitted_objects: int
    """How many objects chose the trials' parameters."""
    held_out_objects: int
    """How many other objects gave the trials' fidelities."""
    trials: list[ScaleTrial]
    """From the simplest scale to the richest."""
    object_threshold: float | None
    """Where the dichotomic view cuts the activations. None if each neuron has its own."""
    class_threshold: float | None
    notices: list[Notice]
