"""How long and how fast each network is trained."""

import math

from conceptviews_shared.messages.training import Architecture, Schedule

_PAPER = Schedule(recipe="paper", epochs=20, batch_size=50, learning_rate=0.1)
_HEAD = Schedule(epochs=20, batch_size=128, learning_rate=2e-3)
_FAST: dict[Architecture, Schedule] = {
    "baseline": Schedule(epochs=12, batch_size=50, learning_rate=3e-3),
    "head": _HEAD,
    "baseline-head": _HEAD,
    "small": Schedule(epochs=30, batch_size=64, learning_rate=5e-3),
}
WARM_UP = 0.15


def completed(schedule: Schedule, architecture: Architecture) -> Schedule:
    """The schedule with its recipe's values wherever the user gave none."""
    recipe = _PAPER if schedule.recipe == "paper" else _FAST[architecture]
    return recipe.model_copy(update=schedule.model_dump(exclude_none=True))


def one_cycle(done: float) -> float:
    """The share of the peak learning rate: a linear rise, then half a cosine down to 0."""
    if done < WARM_UP:
        return done / WARM_UP
    return (1 + math.cos(math.pi * (done - WARM_UP) / (1 - WARM_UP))) / 2
