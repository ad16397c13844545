"""The `repair` job: a view, a new head for it, and that head in the form of the old one."""

from pathlib import PurePosixPath

from conceptviews.auditing.job.repair_messages import FitHead, RepairJob, ReportRepair
from conceptviews.auditing.repair.results import RepairOptions
from conceptviews.extraction.steps.views import read_view_name, view_of
from conceptviews.extraction.steps.writing import model_with_head
from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.messages.sources import Upload, staged, uploaded
from conceptviews_shared.messages.views import ModelInput
from conceptviews_shared.runtime.legacy import plan


async def repair_job(job: RepairJob) -> Outputs:
    source = uploaded(job.view) if job.view else job.model
    assert source
    name = await _name_of(source)
    extracted = await view_of(source, name, job.data, job)
    options = RepairOptions(slices=job.slices, tolerance=job.tolerance, seed=job.seed)
    fitted = await plan.run(FitHead(view=extracted.view, texts=extracted.texts, options=options))
    files: dict[str, Artifact] = {}
    if job.model:
        files, head = await model_with_head(job.model, fitted.head, staged(job.data), job)
        # A file may hold fewer digits, and the predictions that are reported must be its own.
        fitted = fitted.model_copy(update={"head": head})
    step = ReportRepair(
        view=extracted.view,
        extraction=extracted.summary,
        fitted=fitted,
        seed=job.seed,
        as_view=not job.model,
    )
    return Outputs(files=(await plan.run(step)).files | files)


async def _name_of(source: ModelInput | Upload) -> str:
    if isinstance(source, Upload):
        return await read_view_name(source) or PurePosixPath(source.name).stem
    origin = source.weights or source.source
    if isinstance(origin, Upload):
        return source.name or PurePosixPath(origin.name).stem
    return source.name or "model"
