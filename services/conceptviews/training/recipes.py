"""How long and how fast each network is trained."""

import math

from conceptviews.training.designs import Architecture, Design, Schedule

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
