"""The `analyze` job."""

from typing import Literal, Self

from pydantic import Field, model_validator

from conceptviews_shared.messages.base import Message, Seed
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
