"""The steps of `analyze`."""

from conceptviews.lattice.choice import no_such_class, worst_separated
from conceptviews.lattice.class_contexts import class_context, one_bit_view
from conceptviews.lattice.survey import Twins, icebergs, overview, side_effort
from conceptviews.lattice.zoom import zoom
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.effort import Effort
from conceptviews_shared.fca.formats import burmeister
from conceptviews_shared.messages.base import Artifact, Notice, Part
from conceptviews_shared.messages.lattice import (
    MAX_ZOOM,
    Checked,
    CheckZoom,
    Survey,
    SurveyLattice,
    ViewLattice,
    ViewStep,
    ZoomIn,
)
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.class_names import ClassNames
from conceptviews_shared.views.symbolic import SymbolicView, open_symbolic
from conceptviews_shared.views.view_file import open_view


def check_zoom(step: CheckZoom, context: StepContext) -> Checked:
    models = [_classes(view, context) for view in step.views]
    for name in step.zoom:
        if not any(classes.find(name) for classes in models):
            raise BadInput(no_such_class(name, [each for model in models for each in model.names]))
    return Checked()


def survey_lattice(step: SurveyLattice, context: StepContext) -> Survey:
    classes = open_view(context.store.path(step.view)).classes
    effort = Effort(step.budget, context.settings.threads)
    symbolic, drawn = _views(step, context)
    whole = Twins.of(symbolic, classes, step.seed, positive_only=False)
    positive = Twins.of(drawn, classes, step.seed, positive_only=True)
    concepts = whole.concepts(effort)
    positive_concepts = positive.concepts(effort) if symbolic.negated else concepts
    context.progress(1, 3)
    meet_irreducibles = whole.meet_irreducibles(effort)
    context.progress(2, 3)
    levels = icebergs(positive, effort)
    return Survey(
        scale=symbolic.scale,
        attributes=len(whole.view.attributes),
        concepts=concepts,
        positive_concepts=positive_concepts,
        meet_irreducibles=meet_irreducibles,
        drawn_scale=drawn.scale,
        icebergs=levels,
        diagram=overview(positive.view, levels, effort),
        context=context.store.put_bytes(burmeister.write(whole.view)),
    )


def zoom_in(step: ZoomIn, context: StepContext) -> Part:
    classes, effort = _classes(step.view, context), Effort(step.budget, context.settings.threads)
    positive = class_context(_views(step, context)[1], classes.names, positive_only=True)
    chosen, notices = [], []
    for name in step.zoom:
        chosen += (named := classes.find(name))
        if not named:
            notices.append(Notice(code="zoom", message=f"{no_such_class(name, classes.names)}."))
    requested = list(dict.fromkeys(chosen))[:MAX_ZOOM]
    chosen = requested or worst_separated(positive.rows)
    survey = context.store.get_message(step.survey, Survey)
    zoomed = zoom(positive, chosen, step.seed, side_effort(effort), requested=bool(requested))
    summary = ViewLattice(survey=survey, zoom=zoomed, notices=notices)
    return Part(summary=context.store.put_message(summary), files={"classes.cxt": survey.context})


def _classes(view: Artifact, context: StepContext) -> ClassNames:
    return ClassNames.of(open_view(context.store.path(view)))


def _views(step: ViewStep, context: StepContext) -> tuple[SymbolicView, SymbolicView]:
    """The view to count, and the view to draw."""
    symbolic = open_symbolic(context.store.path(step.symbolic))
    return symbolic, one_bit_view(symbolic, open_symbolic(context.store.path(step.dichotomic)))
