"""What is trained, on which examples, and how it went."""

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
