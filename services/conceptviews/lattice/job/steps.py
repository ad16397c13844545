"""The steps of `analyze`."""

from conceptviews.lattice.job import context_steps
from conceptviews.lattice.job.messages import CheckZoom, SurveyLattice, ViewStep, ZoomIn
from conceptviews.lattice.results import MAX_ZOOM, Survey, ViewLattice
from conceptviews.lattice.survey import class_context, one_bit_view, side_effort, survey
from conceptviews.lattice.zoom import no_such_class, worst_separated, zoom
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.effort import Effort
from conceptviews_shared.fca.formats import burmeister
from conceptviews_shared.messages.base import Artifact, Checked, Part
from conceptviews_shared.records import Notice
from conceptviews_shared.runtime.steps import StepContext, step_table
from conceptviews_shared.views.class_names import ClassNames
from conceptviews_shared.views.symbolic import SymbolicView, open_symbolic


def check_zoom(step: CheckZoom, context: StepContext) -> Checked:
    models = [_classes(view, context) for view in step.views]
    for name in step.zoom:
        if not any(classes.find(name) for classes in models):
            raise BadInput(no_such_class(name, [each for model in models for each in model.names]))
    return Checked()


def survey_lattice(step: SurveyLattice, context: StepContext) -> Part:
    classes = context.view(step.view).classes
    effort = Effort(step.budget, context.settings.threads)
    symbolic, drawn = _views(step, context)
    found = survey(symbolic, drawn, classes, step.seed, effort)
    return context.part(found, {"classes.cxt": burmeister.write(class_context(symbolic, classes))})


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
    whole = context.store.get_message(step.survey.summary, Survey)
    zoomed = zoom(positive, chosen, step.seed, side_effort(effort), requested=bool(requested))
    summary = ViewLattice(survey=whole, zoom=zoomed, notices=notices)
    return Part(summary=context.store.put_message(summary), files=step.survey.files)


def _classes(view: Artifact, context: StepContext) -> ClassNames:
    return ClassNames.of(context.view(view))


def _views(step: ViewStep, context: StepContext) -> tuple[SymbolicView, SymbolicView]:
    """The view to count, and the view to draw."""
    symbolic = open_symbolic(context.store.path(step.symbolic))
    return symbolic, one_bit_view(symbolic, open_symbolic(context.store.path(step.dichotomic)))


STEPS = {**step_table(check_zoom, survey_lattice, zoom_in), **context_steps.STEPS}
