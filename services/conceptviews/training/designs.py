"""What is trained, on which examples, how long and how fast, and how it went."""

import math
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from conceptviews_shared.records import Notice, Record

_Activation = Literal["relu", "linear", "swish", "tanh"]
Activation = Annotated[_Activation, BeforeValidator(lambda name: str(name).strip().lower())]
Neurons = Annotated[int, Field(ge=1, le=4096)]
Architecture = Literal["baseline", "head", "baseline-head", "small"]


class Schedule(Record):
    """What is None comes from the recipe."""

    recipe: Literal["fast", "paper"] = "fast"
    epochs: int | None = Field(None, ge=1, le=10_000)
    batch_size: int | None = Field(None, ge=2, le=4096)
    learning_rate: float | None = Field(None, gt=0, le=1e38)


class Selection(Record):
    """Some of a data set's objects."""

    places: list[int]
    objects: list[str] | None
    labels: list[int]
    """Places in `Split.classes`."""


class Design(Record):
    architecture: Architecture
    neurons: Neurons
    activation: Activation
    faithful: bool = False


class Training(Record):
    """How a network was made, as results state it."""

    design: Design
    dense_layers: list[int]
    schedule: Schedule
    objects: int
    unreadable: int
    """How many images were left out, for training and for the test."""
    losses: list[float]
    """Each epoch's mean."""


class Holdout(Record):
    """How the test examples were set aside."""

    classes: list[str]
    held_out: Literal["test data", "test folder", "seeded split"]
    notices: list[Notice]
    largest_share: float
    """Of one class among the test examples: the accuracy of always giving that answer."""


_PAPER = Schedule(recipe="paper", epochs=20, batch_size=50, learning_rate=0.1)
_FAST: dict[Architecture, Schedule] = {
    "baseline": Schedule(epochs=12, batch_size=50, learning_rate=3e-3),
    "head": Schedule(epochs=40, batch_size=128, learning_rate=2e-3),
    "baseline-head": Schedule(epochs=20, batch_size=128, learning_rate=2e-3),
    "small": Schedule(epochs=30, batch_size=64, learning_rate=5e-3),
}
WARM_UP = 0.15


def completed(schedule: Schedule, architecture: Architecture) -> Schedule:
    """The schedule with its recipe's values wherever the user gave none."""
    recipe = _PAPER if schedule.recipe == "paper" else _FAST[architecture]
    return recipe.model_copy(update=schedule.model_dump(exclude_none=True))


def class_weight_pace(schedule: Schedule, design: Design) -> float:
    """How much faster than the other weights the class weights move.

    Behind a few bounded neurons, confident logits need large class weights, which a short run
    would not reach. A wide head has time, and while its class weights stay small its activations
    saturate instead, which makes its symbols more faithful.
    """
    unhurried = design.architecture == "head" and design.neurons >= 32 and not design.faithful
    return 1.0 if unhurried or schedule.recipe == "paper" else 10.0


def one_cycle(done: float) -> float:
    """The share of the peak learning rate: a linear rise, then half a cosine down to 0."""
    if done < WARM_UP:
        return done / WARM_UP
    return (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
