"""The `diff` job and its steps."""

from typing import Literal, Self

from pydantic import Field, model_validator

from conceptviews.auditing.diff.results import DiffOptions
from conceptviews_shared.messages.base import Artifact, Job, Outputs, Part, Step
from conceptviews_shared.messages.sources import DataSource, File
from conceptviews_shared.messages.views import Extracted, ModelInput, Tables
from conceptviews_shared.records import Seed


class DiffJob(DiffOptions, Tables, Job):
    """Tell what a new model fixes and breaks, and whether it is safe to ship.

    Give two models or two views, the old one first. Of a view and a model, the view is the old one.
    """

    kind: Literal["diff"] = "diff"
    models: list[ModelInput] = Field(default_factory=list, max_length=2)
    data: DataSource | None = None
    views: list[File] = Field(default_factory=list, max_length=2)

    @model_validator(mode="after")
    def _has_an_old_and_a_new(self) -> Self:
        if len(self.models) + len(self.views) != 2:
            raise ValueError("give two models or view files, the old one first")
        if self.models and self.data is None:
            raise ValueError("a model needs data to run on")
        return self


class FindChanges(Step[Part]):
    """Gives a ChangeSummary, `changes.csv`, `checks.csv` and `slices.csv`."""

    title = "finding what changed"
    version = 2

    old: Artifact
    new: Artifact
    texts: Artifact | None
    tolerance: float
    seed: Seed


class MatchFeatures(Step[Part]):
    """Gives FeatureMatches and `features.csv`."""

    title = "matching features"
    version = 2

    old: Artifact
    new: Artifact
    seed: Seed


class ReportChanges(Step[Outputs]):
    """Gives `report.html`, `result.json` and `summary.md`."""

    title = "writing the report"
    version = 2

    old: Extracted
    new: Extracted
    changes: Artifact
    matches: Artifact
    thumbnails: Artifact | None
    seed: Seed


class CountFlips(Step[Part]):
    """Gives FlipsFromFirst, and `NAME/changes.csv` for each later view."""

    title = "counting changed predictions"

    views: list[Artifact]
