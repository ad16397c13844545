"""The `analyze` job, and the step that reports it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from conceptviews_shared.heat import MAPPED_OBJECTS, MappedObjects
from conceptviews_shared.messages.base import Artifact, Job, Outputs, Step
from conceptviews_shared.messages.sources import DataSource, File
from conceptviews_shared.messages.views import ModelInput, Tables
from conceptviews_shared.records import Record, Seed

MAX_MODELS = 100
SHOWN_FOLDER = ".shown"
"""Among a job's files, for the client: the `ObjectList`s of each model that only it can run."""


class AnalyzeInputs(Tables, Job):
    """Analyse models on one data set, or view files, or both, and compare them."""

    kind: Literal["analyze"] = "analyze"
    models: list[ModelInput] = Field(default_factory=list, max_length=MAX_MODELS)
    data: DataSource | None = None
    views: list[File] = Field(default_factory=list, max_length=MAX_MODELS)
    knowledge: list[File] = Field(default_factory=list, max_length=100)
    heat_maps: MappedObjects = MAPPED_OBJECTS
    """How many of the images or texts shown may get heat maps. The models share them."""
    seed: Seed = 0

    @model_validator(mode="after")
    def _has_something_to_analyse(self) -> Self:
        if not self.models and not self.views:
            raise ValueError("give a model and its data, or a view file")
        if self.models and self.data is None:
            raise ValueError("a model needs data to run on")
        return self


class Analysed(Record):
    results: dict[str, Artifact]
    """The stored summary of each analysis that ran, by its name."""
    lacking: dict[str, str]
    """What each of the others needs."""


class AnalysedModel(Analysed):
    view: Artifact
    thumbnails: Artifact | None
    heat_maps: Artifact | None


class ReportAnalysis(Step[Outputs]):
    """Gives `result.json` and `report.html`."""

    title = "writing the report"
    version = 5

    models: list[AnalysedModel]
    joint: Analysed
    seed: Seed
