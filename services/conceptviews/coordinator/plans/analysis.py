"""The `analyze` job: model, view, symbolic view, lattice and rules, report."""

from collections.abc import Awaitable
from dataclasses import dataclass

from conceptviews.coordinator.plan import Plan, each, together
from conceptviews.coordinator.plans.comparison import assess_view, compare_views, lift_view
from conceptviews.coordinator.plans.explanation import check_knowledge, explain_view
from conceptviews.coordinator.plans.extraction import (
    THUMBNAIL_BYTES,
    Extracted,
    extract_view,
    import_view,
    stored_name,
    thumbnails,
)
from conceptviews.coordinator.plans.lattice import check_zoom, study_lattice
from conceptviews.coordinator.plans.names import name_models
from conceptviews.coordinator.plans.scaling import scale_view
from conceptviews_shared.messages.analysis import AnalysedModel, AnalyzeJob, ReportAnalysis
from conceptviews_shared.messages.base import Artifact, Outputs, Part
from conceptviews_shared.messages.extraction import ModelInput
from conceptviews_shared.messages.sources import BucketPrefix, Upload, uploaded

Inputs = dict[str, ModelInput | Upload]
"""The job's models and view files, by the name that each goes by."""


@dataclass(frozen=True)
class Analysed:
    model: AnalysedModel
    files: dict[str, Artifact]


async def analyze_job(job: AnalyzeJob, plan: Plan) -> Outputs:
    # An unreadable table should not wait for an hour of extraction to be found.
    await check_knowledge(plan, _knowledge(job), job.explanation)
    inputs = await _named_inputs(plan, job)
    comparison, analysed = await together(
        _across_models(plan, job, inputs),
        each(_analyse(plan.about(name), job, name, source) for name, source in inputs.items()),
    )
    report = await plan.run(
        ReportAnalysis(
            models=[one.model for one in analysed],
            comparison=comparison.summary if comparison else None,
            seed=job.seed,
        )
    )
    files = dict(comparison.files) if comparison else {}
    for name, one in zip(inputs, analysed, strict=True):
        files |= {f"{name}/{file}": artifact for file, artifact in one.files.items()}
    return Outputs(files=report.files | files)


def _knowledge(job: AnalyzeJob) -> list[Upload]:
    return [uploaded(table) for table in job.knowledge]


async def _named_inputs(plan: Plan, job: AnalyzeJob) -> Inputs:
    views = [uploaded(view) for view in job.views]
    stored = await each(stored_name(plan.about(view.filename), view) for view in views)
    names = name_models(
        [*(model.source for model in job.models), *views],
        [*(model.name for model in job.models), *stored],
    )
    return dict(zip(names, [*job.models, *views], strict=True))


def _view_of(
    plan: Plan, job: AnalyzeJob, name: str, source: ModelInput | Upload
) -> Awaitable[Extracted]:
    if isinstance(source, Upload):
        return import_view(plan, source, name)
    assert isinstance(job.data, Upload | BucketPrefix)
    return extract_view(plan, source, name, job.data)


async def _across_models(plan: Plan, job: AnalyzeJob, inputs: Inputs) -> Part | None:
    """What needs every view. Each model's own steps do not wait for it."""
    extracted = await each(
        _view_of(plan.about(name), job, name, source) for name, source in inputs.items()
    )
    views = {name: one.view for name, one in zip(inputs, extracted, strict=True)}
    await together(
        check_knowledge(plan, _knowledge(job), job.explanation, list(views.values())),
        check_zoom(plan, list(views.values()), job.lattice),
    )
    return await compare_views(plan, views, job.comparison, job.seed) if len(views) > 1 else None


async def _analyse(plan: Plan, job: AnalyzeJob, name: str, source: ModelInput | Upload) -> Analysed:
    extracted = await _view_of(plan, job, name, source)
    view = extracted.view
    scaled = await scale_view(plan, view, job.scaling, job.seed)
    assessment, lifted, lattice, explained = await together(
        assess_view(plan, view, scaled, job.seed),
        lift_view(plan, view),
        study_lattice(plan, view, scaled, job.lattice, job.seed),
        explain_view(plan, view, scaled, _knowledge(job), job.explanation, job.seed),
    )
    pictures = await thumbnails(
        plan, extracted, explained.pictured, THUMBNAIL_BYTES // max(1, len(job.models))
    )
    model = AnalysedModel(
        view=view,
        extraction=extracted.summary,
        scaling=scaled.summary,
        assessment=assessment,
        lifted_space=lifted.summary,
        lattice=lattice.summary,
        explanation=explained.part.summary,
        thumbnails=pictures,
    )
    files = {"view.npz": view, "symbolic.npz": scaled.symbolic}
    return Analysed(model, files | lifted.files | lattice.files | explained.part.files)
