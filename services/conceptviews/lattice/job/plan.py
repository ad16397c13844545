"""The lattice service's part of `analyze`, and the `lattice` job."""

from typing import Any

from conceptviews.lattice.job import context_messages as steps
from conceptviews.lattice.job.context_messages import LatticeJob
from conceptviews.lattice.job.messages import CheckZoom, SurveyLattice, ViewStep, ZoomIn
from conceptviews.lattice.results import LatticeOptions, Survey, ViewLattice
from conceptviews_shared.messages.base import Artifact, Outputs, Part
from conceptviews_shared.messages.sources import uploaded
from conceptviews_shared.runtime.analyses import Analyser, Case
from conceptviews_shared.runtime.plan import Plan, each


async def check_zoom(plan: Plan, job: Any, views: list[Artifact]) -> None:
    """Refuse a name that is no class of any of the views. One that only some lack gets a notice."""
    if views and job.lattice.zoom:
        await plan.stored(CheckZoom(views=views, zoom=job.lattice.zoom))


async def study_lattice(case: Case) -> Part:
    options, symbols = case.job.lattice, await case.result("symbols")
    common = dict(
        ViewStep(view=case.view, **symbols.handed_on, budget=options.budget, seed=case.job.seed)
    )
    survey = await case.plan.run(SurveyLattice(**common))
    return await case.plan.run(ZoomIn(**common, survey=survey, zoom=options.zoom))


async def feature_lattice(case: Case) -> Part:
    symbolic = (await case.result("feature symbols")).handed_on["symbolic"]
    views = {"view": case.view, "symbolic": symbolic, "dichotomic": symbolic}
    step = SurveyLattice(**views, budget=case.job.lattice.budget, seed=case.job.seed)
    return (await case.plan.run(step)).keeping(classes="feature_classes")


FEATURE_LATTICE = Analyser(
    "feature lattice", None, feature_lattice, Survey, page="features", needs=["feature symbols"]
)
LATTICE = Analyser(
    "lattice",
    "the concept lattice",
    study_lattice,
    ViewLattice,
    page="lattice",
    needs=["symbols"],
    options={"lattice": LatticeOptions},
    absent={"lattice": None},
    check=check_zoom,
)


async def lattice_job(job: LatticeJob, plan: Plan) -> Outputs:
    file = uploaded(job.context)
    context = await plan.stored(steps.ReadContext(file=file, simplify=job.simplify))
    common: dict[str, Any] = {
        "file": file,
        "context": context,
        "min_support": job.min_support,
        "budget": job.budget,
    }
    # Counting is the quickest way to learn that a lattice is too large, so all else waits for it.
    counted = await plan.run(steps.CountConcepts(**common))
    concepts = counted.counts["concepts"]
    wanted: list[steps.ContextStep] = []
    if job.covers:
        wanted.append(steps.CountCovers(**common, concepts=concepts))
    if job.basis or job.write_basis:
        wanted.append(steps.FindBasis(**common, format=job.write_basis))
    if job.svg:
        wanted.append(
            steps.DrawLattice(
                **common, concepts=concepts, max_nodes=job.max_nodes, all_names=job.all_names
            )
        )
    if listed := job.write_lattice:
        wanted.append(
            steps.WriteLattice(**common, concepts=concepts, format=listed, stability=job.stability)
        )
    if job.write_context:
        wanted.append(steps.WriteContext(**common, format=job.write_context))
    findings = await each(map(plan.run, wanted))
    return await plan.run(steps.GatherFindings(findings=[counted, *findings], context=context))
