"""Which network is trained, how long and how fast."""

import math
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from conceptviews_shared.records import Record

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


class Design(Record):
    architecture: Architecture
    neurons: Neurons
    activation: Activation
    faithful: bool = False

    @property
    def dense_layers(self) -> list[int]:
        """The widths of the hidden dense layers.

        Between 1024 and 2^n neurons, the baseline has 2^((10 + n) // 2).
        """
        neurons = self.neurons
        match self.architecture:
            case "baseline" | "baseline-head":
                return [1024, 2 ** ((10 + neurons.bit_length() - 1) // 2), neurons]
            case "head":
                return [1024, 256, 32, neurons] if neurons < 32 else [1024, 256, neurons]
            case "small":
                return [max(128, neurons), neurons]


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
