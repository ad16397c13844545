"""The lattice service's part of `analyze`, and the `lattice` job."""

from collections.abc import Sequence
from typing import Any

from conceptviews.coordinator.plan import Plan, each
from conceptviews_shared.messages import lattice_steps as steps
from conceptviews_shared.messages.base import Artifact, Outputs, Part
from conceptviews_shared.messages.lattice import (
    CheckZoom,
    LatticeJob,
    LatticeOptions,
    SurveyLattice,
    ViewStep,
    ZoomIn,
)
from conceptviews_shared.messages.scaling import Scaled
from conceptviews_shared.messages.sources import uploaded


async def check_zoom(plan: Plan, views: Sequence[Artifact], options: LatticeOptions) -> None:
    """Refuse a name that is no class of any of the views."""
    if options.zoom:
        await plan.stored(CheckZoom(views=list(views), zoom=options.zoom))


async def study_lattice(
    plan: Plan, view: Artifact, scaled: Scaled, options: LatticeOptions, seed: int
) -> Part:
    """The part's summary is a ViewLattice. A name that this view lacks gets a notice."""
    on_view = ViewStep(
        view=view,
        symbolic=scaled.symbolic,
        dichotomic=scaled.dichotomic,
        budget=options.budget,
        seed=seed,
    )
    survey = await plan.stored(SurveyLattice(**dict(on_view)))
    return await plan.run(ZoomIn(**dict(on_view), survey=survey, zoom=options.zoom))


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
        wanted.append(steps.DrawLattice(**common, concepts=concepts, max_nodes=job.max_nodes))
    if listed := job.write_lattice:
        wanted.append(
            steps.WriteLattice(**common, concepts=concepts, format=listed, stability=job.stability)
        )
    if job.write_context:
        wanted.append(steps.WriteContext(**common, format=job.write_context))
    findings = await each(map(plan.run, wanted))
    return await plan.run(steps.GatherFindings(findings=[counted, *findings]))
