"""The `repair` job and its steps."""

from typing import Literal, Self

from pydantic import model_validator

from conceptviews.auditing.repair.results import RepairOptions
from conceptviews_shared.messages.base import Artifact, Job, Outputs, Step
from conceptviews_shared.messages.sources import DataSource, File
from conceptviews_shared.messages.views import ModelInput, Tables
from conceptviews_shared.records import Record, Seed


class RepairJob(RepairOptions, Tables, Job):
    """Retrain a model's head so that it leans less on the groups that it fails on."""

    kind: Literal["repair"] = "repair"
    model: ModelInput | None = None
    data: DataSource | None = None
    view: File | None = None

    @model_validator(mode="after")
    def _has_one_thing_to_repair(self) -> Self:
        if (self.model is None) == (self.view is None):
            raise ValueError("give either a model and its data, or a view file")
        if self.model and self.data is None:
            raise ValueError("a model needs data to run on")
        if self.model and self.model.at:
            raise ValueError("a repair retrains the head, so it takes no view `at` another layer")
        return self


class FittedHead(Record):
    head: Artifact
    """An `.npz` of `weights` and `bias`."""
    summary: Artifact
    """A stored `RepairSummary`."""
    answers: Artifact
    """An `.npz` of the `Answers`."""


class FitHead(Step[FittedHead]):
    title = "fitting a new head"

    view: Artifact
    texts: Artifact | None
    options: RepairOptions


class ReportRepair(Step[Outputs]):
    """Gives `result.json`, `report.html` and `predictions.csv`."""

    title = "writing the report"
    version = 2

    view: Artifact
    extraction: Artifact
    """The summary of the view, whose warnings the report repeats."""
    fitted: FittedHead
    seed: Seed
    as_view: bool
    """Then it gives `repaired.npz` too."""
