"""The `repair` job: a view, a new head for it, and that head in the form of the old model."""

from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from pydantic_core import to_json

from conceptviews.auditing.repair.results import HEADS, ChangedRows, RepairOptions, RepairSummary
from conceptviews.extraction.steps.views import named_inputs, view_of
from conceptviews.extraction.steps.writing import model_with_head
from conceptviews.extraction.triggers.results import DEFAULT_PASSES, Passes, Trigger, TriggerSearch
from conceptviews.extraction.triggers.steps import change_rows, triggers_of
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact, Job, Outputs, Part
from conceptviews_shared.messages.sources import DataSource, File, staged, uploaded
from conceptviews_shared.messages.views import RUNNABLE, Extracted, ModelInput, Tables
from conceptviews_shared.records import Notice, Seed, some_of
from conceptviews_shared.runtime.artifacts import Stored, Texts
from conceptviews_shared.runtime.plan import read
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.mapped import write_npz
from conceptviews_shared.views.view import LinearHead, View

RESULT_FORMAT = 1


class RepairJob(RepairOptions, Tables, Job):
    """Retrain a model's head so that it leans less on the groups that it fails on."""

    kind: Literal["repair"] = "repair"
    model: ModelInput | None = None
    data: DataSource | None = None
    view: File | None = None
    trigger: str | None = Field(default=None, max_length=20)
    """Such as t1, as `analyze` numbers them with the same seed and `triggers`."""
    triggers: Passes = Field(default=DEFAULT_PASSES, gt=0)

    @model_validator(mode="after")
    def _has_one_thing_to_repair(self) -> Self:
        if (self.model is None) == (self.view is None):
            raise ValueError("give either a model and its data, or a view file")
        if self.model and self.data is None:
            raise ValueError("a model needs data to run on")
        if self.model and self.model.at:
            raise ValueError("a repair retrains the head, so it takes no view `at` another layer")
        if self.trigger and not self.model:
            raise ValueError("a trigger is added to inputs, so it needs the model and its data")
        return self


@step("fitting a new head")
def fit_new_head(
    view: View,
    texts: Texts | None,
    options: RepairOptions,
    context: StepContext,
    trigger: Trigger | None = None,
    rows: np.ndarray | None = None,
    activations: np.ndarray | None = None,
) -> Part:
    """The intermediates are the `head`, as an `.npz`, and the labels and held-out `answers`."""
    from conceptviews.auditing.repair.repair import fit_repair

    changed = None
    if trigger and rows is not None and activations is not None:
        changed = ChangedRows(trigger, rows, activations)
    head, summary, answers = fit_repair(view, options, texts, context.progress, changed)
    file = context.store.put(partial(write_npz, arrays=head._asdict()))
    intermediates = {
        "head": file,
        "answers": np.array([answers.labels, *(answers.predicted[head] for head in HEADS)]),
    }
    return context.part(summary, intermediates=intermediates)


@step("writing the report")
def report_repair(
    view: View,
    extracted: Stored[dict[str, Any]],
    summary: Stored[RepairSummary],
    head: Path,
    answers: np.ndarray,
    seed: Seed,
    as_view: bool,
    context: StepContext,
) -> Outputs:
    """`extracted` is the view's summary, whose warnings the report repeats."""
    from conceptviews.auditing.repair.page import repair_report
    from conceptviews.auditing.repair.repair import with_head
    from conceptviews_shared.files.tables import spreadsheet_csv

    earlier = [Notice(**notice) for notice in extracted["notices"]]
    summary = summary.model_copy(update={"warnings": earlier + summary.warnings})
    with np.load(head) as arrays:
        new = with_head(view, LinearHead(arrays["weights"], arrays["bias"]))
    header = "object", "label", "before", "held_out_retrained", "held_out_repaired", "after"
    # The empty name is that of -1, which marks a row without a label.
    names = np.array([*view.classes, ""], object)[np.vstack([answers, new.predictions])]
    rows = zip(map(view.object_name, range(len(view))), *names, strict=True)
    result = {"format": RESULT_FORMAT, "seed": seed, "name": view.name}
    result |= {"conclusion": summary.conclusion, **summary.model_dump()}
    files = {
        "result.json": to_json(result, indent=1) + b"\n",
        "report.html": repair_report(view, summary),
        "predictions.csv": spreadsheet_csv([header, *rows]),
    }
    return context.outputs({**files, "repaired.npz": new} if as_view else files)


async def repair_job(job: RepairJob) -> Outputs:
    source = uploaded(job.view) if job.view else job.model
    assert source
    [name] = await named_inputs([source])
    extracted = await view_of(source, name, job.data, job)
    options = RepairOptions(slices=job.slices, tolerance=job.tolerance, seed=job.seed)
    changed: tuple[object, ...] = ()
    if job.trigger:
        trigger = await _trigger(job, extracted)
        changed = trigger, *await change_rows(extracted, trigger, job.seed)
    fitted = await fit_new_head(extracted.view, extracted.texts, options, *changed)
    head, answers = fitted.intermediates["head"], fitted.intermediates["answers"]
    files: dict[str, Artifact] = {}
    if job.model:
        # A file may hold fewer digits, and the predictions that are reported must be its own.
        files, head = await model_with_head(job.model, head, staged(job.data), job)
    report = await report_repair(
        extracted.view, extracted.summary, fitted.summary, head, answers, job.seed, not job.model
    )
    return Outputs(files=report.files | files)


async def _trigger(job: RepairJob, extracted: Extracted) -> Trigger:
    if {RUNNABLE, "labels"} - {*extracted.traits}:
        raise BadInput("a trigger can be repaired only on labelled images or texts")
    search = read(await triggers_of(extracted, job.triggers, job.seed), TriggerSearch)
    found = {each.id: each for each in search.triggers}
    if job.trigger not in found:
        raise BadInput(
            f"there is no trigger {job.trigger}; with the seed {job.seed}, the search confirms "
            f"{some_of(found) or 'none'}"
        )
    return found[job.trigger]
