"""The `analyze` job: a view of each model, every analysis that it allows, and the report."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from math import ceil
from typing import Any

from pydantic import create_model

from conceptviews.registry import analysers
from conceptviews.reporting.job.messages import (
    SHOWN_FOLDER,
    Analysed,
    AnalysedModel,
    AnalyzeInputs,
    ReportAnalysis,
)
from conceptviews.reporting.job.names import name_models
from conceptviews_shared.messages.base import Artifact, Outputs, Part
from conceptviews_shared.messages.sources import Upload, uploaded
from conceptviews_shared.messages.views import ModelInput
from conceptviews_shared.runtime.analyses import SECOND_MODEL, Analyser, Case
from conceptviews_shared.runtime.plan import Plan, each, together

THUMBNAIL_BYTES = 9_000_000

_OPTIONS: dict[str, Any] = {
    name: (kind, kind()) for each in analysers().values() for name, kind in each.options.items()
}
AnalyzeJob: Any = create_model(
    "AnalyzeJob", __base__=AnalyzeInputs, __doc__=AnalyzeInputs.__doc__, **_OPTIONS
)
Files = dict[str, Artifact]
Input = ModelInput | Upload


async def analyze_job(job: AnalyzeJob, plan: Plan) -> Outputs:
    # An unreadable table should not wait for an hour of extraction to be found.
    await _check(plan, job, [])
    inputs = await named_inputs(plan, [*job.models, *map(uploaded, job.views)])

    async def case(name: str) -> Case:
        extracted = await plan.about(name).ask(
            "view", inputs[name], name, job.data, job, bool(job.models)
        )
        return Case(plan.about(name), job, name, extracted, analysers())

    async def across() -> tuple[Analysed, list[Part]]:
        return await _across_models(plan, job, each(map(case, inputs)))

    # The sections on all models show the first one's objects.
    (joint, parts), models = await together(
        across(),
        each(_analyse(case, name, None if at else across) for at, name in enumerate(inputs)),
    )
    files = {name: file for part in parts for name, file in part.files.items()}
    step = ReportAnalysis(models=[model for model, *_ in models], joint=joint, seed=job.seed)
    for position, (name, (_, own, lists)) in enumerate(zip(inputs, models, strict=True)):
        files |= {f"{name}/{file}": artifact for file, artifact in own.items()}
        files |= {f"{SHOWN_FOLDER}/{position}/{at:02}.json": one for at, one in enumerate(lists)}
    return Outputs(files=(await plan.run(step)).files | files)


async def _check(plan: Plan, job: AnalyzeJob, views: list[Artifact]) -> None:
    await each(one.check(plan, job, views) for one in analysers().values() if one.check)


async def named_inputs(
    plan: Plan, inputs: Sequence[Input], files_if_equal: bool = False
) -> dict[str, Input]:
    """Models and view files, by the name that each goes by.

    With `files_if_equal`, inputs that all have one name go by their files' names.
    """

    async def given(one: Input) -> str | None:
        if isinstance(one, Upload):
            return await plan.about(one.filename).ask("view's name", one)
        return one.name

    sources = [one if isinstance(one, Upload) else one.weights or one.source for one in inputs]
    names = await each(map(given, inputs))
    if files_if_equal and len(set(names)) == 1:
        names = [None] * len(inputs)
    return dict(zip(name_models(sources, names), inputs, strict=True))


async def _across_models(
    plan: Plan, job: AnalyzeJob, extracting: Awaitable[list[Case]]
) -> tuple[Analysed, list[Part]]:
    """What needs every view. Each model's own steps do not wait for it."""
    cases = [replace(case, plan=plan) for case in await extracting]
    await _check(plan, job, [case.view for case in cases])
    joint = [one for one in analysers().values() if SECOND_MODEL in one.needs]
    lacking = {} if cases[1:] else {one.name: SECOND_MODEL for one in joint}
    return await _run(joint, lambda one: one.plan(cases), lacking)


async def _analyse(
    case_of: Callable[[str], Awaitable[Case]],
    name: str,
    across: Callable[[], Awaitable[tuple[Analysed, list[Part]]]] | None,
) -> tuple[AnalysedModel, Files, list[Artifact]]:
    """Also gives the lists of what is shown, if the client is to draw their heat maps."""
    case = await case_of(name)
    own = [one for one in analysers().values() if SECOND_MODEL not in one.needs]
    lacking = {one.name: need for one in own if (need := case.lacks(one.name))}

    async def if_wanted(one: Analyser) -> Part | None:
        return await one.plan(case) if await case.wants(one.name) else None

    analysed, parts = await _run(own, if_wanted, lacking)
    joint = (await across())[1] if across else []
    wanted = [part.pictured for part in (*parts, *joint) if part.pictured]
    among = len(case.job.models) + len(case.job.views)
    pictures = await case.plan.ask("pictures", case.extracted, wanted, THUMBNAIL_BYTES // among)
    mapped = ceil(case.job.heat_maps / among) if pictures else 0
    heat = await case.plan.ask("heat maps", case.extracted, wanted, mapped)
    model = AnalysedModel(**dict(analysed), view=case.view, thumbnails=pictures, heat_maps=heat)
    files = {name: file for part in parts for name, file in part.files.items()}
    return model, files, wanted if mapped and case.extracted.by_the_client else []


async def _run(
    wanted: Sequence[Analyser],
    run: Callable[[Analyser], Awaitable[Part | None]],
    lacking: dict[str, str],
) -> tuple[Analysed, list[Part]]:
    allowed = [one for one in wanted if one.name not in lacking]
    parts = zip(allowed, await each(map(run, allowed)), strict=True)
    done = {one.name: part for one, part in parts if part}
    results = {name: part.summary for name, part in done.items()}
    return Analysed(results=results, lacking=lacking), list(done.values())


OFFERS = {"named inputs": named_inputs}
