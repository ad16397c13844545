"""The `analyze` job, and the step that reports it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from conceptviews_shared.messages.base import Artifact, Message, Outputs, Seed, Step
from conceptviews_shared.messages.comparison import ComparisonOptions
from conceptviews_shared.messages.explanation import ExplanationOptions
from conceptviews_shared.messages.extraction import ModelInput
from conceptviews_shared.messages.lattice import LatticeOptions
from conceptviews_shared.messages.scaling import ScalingOptions
from conceptviews_shared.messages.sources import DataSource, File

MAX_MODELS = 100


class AnalyzeJob(Message):
    """Analyse models on one data set, or view files, or both, and compare them."""

    kind: Literal["analyze"] = "analyze"
    models: list[ModelInput] = Field(default_factory=list, max_length=MAX_MODELS)
    data: DataSource | None = None
    views: list[File] = Field(default_factory=list, max_length=MAX_MODELS)
    knowledge: list[File] = Field(default_factory=list, max_length=100)
    scaling: ScalingOptions = ScalingOptions()
    comparison: ComparisonOptions = ComparisonOptions()
    lattice: LatticeOptions = LatticeOptions()
    explanation: ExplanationOptions = ExplanationOptions()
    seed: Seed = 0

    @model_validator(mode="after")
    def _has_something_to_analyse(self) -> Self:
        if not self.models and not self.views:
            raise ValueError("give a model and its data, or a view file")
        if self.models and self.data is None:
            raise ValueError("a model needs data to run on")
        if self.data is not None and not self.models:
            raise ValueError("data needs a model; a view file already holds its activations")
        return self


class AnalysedModel(Message):
    """A model's view, and the stored summary of each service that has looked at it."""

    view: Artifact
    extraction: Artifact
    scaling: Artifact
    assessment: Artifact
    lifted_space: Artifact
    lattice: Artifact
    explanation: Artifact
    thumbnails: Artifact | None


class ReportAnalysis(Step[Outputs]):
    """Gives `result.json` and `report.html`."""

    service = "reporting"
    title = "writing the report"

    models: list[AnalysedModel]
    comparison: Artifact | None
    seed: Seed
