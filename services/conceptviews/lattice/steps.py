"""The steps and analyses that count and draw the concept lattice of a view's classes."""

from typing import Any

from conceptviews.lattice.results import MAX_ZOOM, LatticeOptions, Survey, ViewLattice
from conceptviews.scaling.steps import feature_symbols, symbols
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.effort import Budget, Effort
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.records import Notice, Seed
from conceptviews_shared.runtime.analyses import Analysis, Case, analysis
from conceptviews_shared.runtime.artifacts import Stored
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.class_names import ClassNames
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import View


@step("finding the classes to zoom on")
def check_zoom(views: list[View], names: list[str]) -> None:
    """Refuse a name that is no class of any of the views. One that only some lack gets a notice."""
    from conceptviews.lattice.zoom import no_such_class

    models = [ClassNames.of(view) for view in views]
    for name in names:
        if not any(classes.find(name) for classes in models):
            raise BadInput(no_such_class(name, [each for model in models for each in model.names]))


@step("counting concepts")
def survey_lattice(
    view: View,
    symbolic: SymbolicView,
    dichotomic: SymbolicView,
    budget: Budget,
    seed: Seed,
    context: StepContext,
) -> Part:
    from conceptviews.lattice.survey import class_context, one_bit_view, survey
    from conceptviews_shared.fca.formats import burmeister

    effort = Effort(budget, context.settings.threads)
    found = survey(symbolic, one_bit_view(symbolic, dichotomic), view.classes, seed, effort)
    table = burmeister.write(class_context(symbolic, view.classes))
    return context.part(found, {"classes.cxt": table})


@step("zooming into the lattice")
def zoom_in(
    view: View,
    symbolic: SymbolicView,
    dichotomic: SymbolicView,
    survey: Stored[Survey],
    options: LatticeOptions,
    seed: Seed,
    context: StepContext,
) -> ViewLattice:
    from conceptviews.lattice.survey import class_context, one_bit_view, side_effort
    from conceptviews.lattice.zoom import no_such_class, worst_separated, zoom

    classes, effort = ClassNames.of(view), Effort(options.budget, context.settings.threads)
    positive = class_context(one_bit_view(symbolic, dichotomic), classes.names, positive_only=True)
    chosen, notices = [], []
    for name in options.zoom:
        chosen += (named := classes.find(name))
        if not named:
            notices.append(Notice(code="zoom", message=f"{no_such_class(name, classes.names)}."))
    requested = list(dict.fromkeys(chosen))[:MAX_ZOOM]
    chosen = requested or worst_separated(positive.rows)
    zoomed = zoom(positive, chosen, seed, side_effort(effort), requested=bool(requested))
    return ViewLattice(survey=survey, zoom=zoomed, notices=notices)


async def _check(job: Any, views: list[Artifact]) -> None:
    if views and job.lattice.zoom:
        await check_zoom(views, job.lattice.zoom)


async def _survey(case: Case, scaling: Analysis) -> Part:
    views = (await scaling(case)).intermediates
    return await survey_lattice(case.view, **views, budget=case.job.lattice.budget, seed=case.seed)


@analysis(
    "the concept lattice",
    ViewLattice,
    page=":present",
    needs=[symbols],
    options={"lattice": LatticeOptions},
    absent={"lattice": None},
    check=_check,
)
async def lattice(case: Case) -> Part:
    views, survey = (await symbols(case)).intermediates, await _survey(case, symbols)
    zoomed = await zoom_in.stored(
        case.view, **views, survey=survey.summary, options=case.job.lattice, seed=case.seed
    )
    return Part(summary=zoomed, files=survey.files)


@analysis(None, Survey, page=":present_features", needs=[feature_symbols])
async def feature_lattice(case: Case) -> Part:
    return (await _survey(case, feature_symbols)).prefixed("feature_", "classes.cxt")
