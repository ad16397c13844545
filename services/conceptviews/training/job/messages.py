"""The training service's messages."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from conceptviews.training.designs import (
    Activation,
    Design,
    Holdout,
    Neurons,
    Schedule,
    Training,
    _Activation,
)
from conceptviews_shared.messages.base import Artifact, Job, Outputs, Step
from conceptviews_shared.messages.sources import DataSource, Upload
from conceptviews_shared.messages.views import ForErrors, ModelInput, Shard
from conceptviews_shared.records import Record, Seed

MAX_CELL_RUNS = 2000


class TrainingJob(Job):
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


class Listed(Record):
    name: ForErrors
    dataset: Artifact
    """A stored `Dataset`."""


class Split(Holdout):
    training: Artifact
    """A stored `Selection`, as is `test`."""
    test: Artifact


class SplitExamples(Step[Split]):
    """Refuses what cannot be learned, before any image is decoded."""

    title = "holding out test examples"
    version = 2

    data: Listed
    test: Listed | None
    holdout: float
    seed: Seed


class JoinedArrays(Record):
    file: Artifact
    """An `.npz` of `x`."""
    from_view: bool


class JoinArrays(Step[JoinedArrays]):
    title = "reading the arrays"

    data: Upload
    shards: list[Shard]


class Examples(Record):
    """Rows are an `.npz` of `x`, or a backbone's view. Images that cannot be read have none."""

    name: ForErrors
    split: Artifact
    training_rows: Artifact
    test_rows: Artifact


class Trained(Record):
    training: Training
    view: Artifact
    """Of the held-out examples."""
    model: Artifact | None


class TrainNetwork(Step[Trained]):
    title = "training"
    version = 2

    name: str
    examples: Examples
    design: Design
    schedule: Schedule
    seed: Seed
    keep_model: bool = False
    backbone: ModelInput | None = None
    """For the model's card."""


class Measured(Record):
    """A trained network, with what scaling and comparison found on its view."""

    trained: Trained
    assessment: Artifact


class ReportTraining(Step[Outputs]):
    title = "writing the result"
    version = 2

    split: Artifact
    network: Measured


class ReportAblation(Step[Outputs]):
    title = "writing the report"
    version = 3

    subject: str
    split: Artifact
    networks: list[Measured]
