"""The training service's messages."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from conceptviews_shared.messages.base import Artifact, Message, Notice, Outputs, Seed, Step
from conceptviews_shared.messages.extraction import ForErrors, ModelInput, Shard
from conceptviews_shared.messages.sources import DataSource, Upload

MAX_CELL_RUNS = 2000

_Activation = Literal["relu", "linear", "swish", "tanh"]
Activation = Annotated[_Activation, BeforeValidator(lambda name: str(name).strip().lower())]
Neurons = Annotated[int, Field(ge=1, le=4096)]
Architecture = Literal["baseline", "head", "baseline-head", "small"]


class Schedule(Message):
    """What is None comes from the recipe."""

    recipe: Literal["fast", "paper"] = "fast"
    epochs: int | None = Field(None, ge=1, le=10_000)
    batch_size: int | None = Field(None, ge=2, le=4096)
    learning_rate: float | None = Field(None, gt=0, le=1e38)


class TrainingJob(Message):
    """What `train` and `ablate` share."""

    data: DataSource
    test: DataSource | None = None
    holdout: float = Field(0.2, gt=0, le=0.5)
    """The share of each class to test on, where there is neither `test` nor a `Test` folder."""
    backbone: ModelInput | None = None
    image_size: int = Field(100, ge=32, le=256)
    """The side of the square that the baseline network sees."""
    schedule: Schedule = Schedule()
    seed: Seed = 0


class TrainJob(TrainingJob):
    """Train one network, and measure its symbols on held-out data."""

    kind: Literal["train"] = "train"
    name: str = Field("model", min_length=1, max_length=100)
    """What reports call the network's view."""
    neurons: Neurons = 32
    activation: Activation = "tanh"
    faithful: bool = False

    @model_validator(mode="after")
    def _can_be_faithful(self) -> Self:
        if self.faithful and self.activation != "tanh":
            raise ValueError(f"faithful training needs tanh, since {self.activation} has no ±1")
        return self


class AblateJob(TrainingJob):
    """Train and measure a network for each activation, width and run."""

    kind: Literal["ablate"] = "ablate"
    activations: list[Activation] = Field(list(get_args(_Activation)), min_length=1)
    widths: list[Neurons] = Field([2**n for n in range(4, 10)], min_length=1, max_length=16)
    runs: int = Field(3, ge=1, le=100)

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        for name, values in (("activations", self.activations), ("widths", self.widths)):
            if len(set(values)) < len(values):
                raise ValueError(f"{name}: one is given twice")
        if len(self.activations) * len(self.widths) * self.runs > MAX_CELL_RUNS:
            raise ValueError(f"the grid has more than {MAX_CELL_RUNS:,} networks")
        return self


class Listed(Message):
    name: ForErrors
    dataset: Artifact
    """A stored `Dataset`."""


class Split(Message):
    classes: list[str]
    training: Artifact
    """A stored `Selection`, as is `test`."""
    test: Artifact
    held_out: Literal["test data", "test folder", "seeded split"]
    notices: list[Notice]


class Selection(Message):
    """Some of a data set's objects."""

    places: list[int]
    objects: list[str] | None
    labels: list[int]
    """Places in `Split.classes`."""


class SplitExamples(Step[Split]):
    """Refuses what cannot be learned, before any image is decoded."""

    service = "training"
    title = "holding out test examples"

    data: Listed
    test: Listed | None
    holdout: float
    seed: Seed


class Arrays(Message):
    file: Artifact
    """An `.npz` of `x`."""
    from_view: bool


class JoinArrays(Step[Arrays]):
    service = "training"
    title = "reading the arrays"

    data: Upload
    shards: list[Shard]


class Examples(Message):
    """Rows are an `.npz` of `x`, or a backbone's view. Images that cannot be read have none."""

    name: ForErrors
    split: Artifact
    training_rows: Artifact
    test_rows: Artifact


class Design(Message):
    architecture: Architecture
    neurons: Neurons
    activation: Activation
    faithful: bool = False


class Training(Message):
    """How a network was made, as results state it."""

    design: Design
    dense_layers: list[int]
    schedule: Schedule
    objects: int
    unreadable: int
    """How many images were left out, for training and for the test."""
    losses: list[float]
    """Each epoch's mean."""


class Trained(Message):
    training: Training
    view: Artifact
    """Of the held-out examples."""
    model: Artifact | None


class TrainNetwork(Step[Trained]):
    service = "training"
    title = "training"

    name: str
    examples: Examples
    design: Design
    schedule: Schedule
    seed: Seed
    keep_model: bool = False
    backbone: ModelInput | None = None
    """For the model's card."""


class Measured(Message):
    """A trained network, with what scaling and comparison found on its view."""

    trained: Trained
    assessment: Artifact


class ReportTraining(Step[Outputs]):
    service = "reporting"
    title = "writing the result"

    split: Artifact
    network: Measured


class ReportAblation(Step[Outputs]):
    service = "reporting"
    title = "writing the report"

    subject: str
    split: Artifact
    networks: list[Measured]
