"""The scaling service's steps."""

from functools import partial

from conceptviews.scaling.assessment import assess, assess_symbolic
from conceptviews.scaling.job.messages import AssessView, ScaleFeatures, ScaleView
from conceptviews.scaling.scales import scale_features, scale_view
from conceptviews_shared.messages.base import Part
from conceptviews_shared.runtime.steps import StepContext, step_table
from conceptviews_shared.views.assessment import Assessment
from conceptviews_shared.views.symbolic import open_symbolic, write_symbolic


def scale(step: ScaleView, context: StepContext) -> Part:
    store = context.store
    scaling = scale_view(context.view(step.view), step.options, step.seed, context.scratch)
    symbolic = dichotomic = store.put(partial(write_symbolic, scaling.dichotomic))
    if scaling.symbolic is not scaling.dichotomic:
        symbolic = store.put(partial(write_symbolic, scaling.symbolic))
    views = {"symbolic": symbolic, "dichotomic": dichotomic}
    summary = store.put_message(scaling.summary)
    return Part(summary=summary, files={"symbolic.npz": symbolic}, handed_on=views)


def scale_learned(step: ScaleFeatures, context: StepContext) -> Part:
    view = context.view(step.view)
    symbolic = scale_features(view, context.view(step.features), step.seed, context.scratch)
    stored = context.store.put(partial(write_symbolic, symbolic))
    assessment = assess_symbolic(view, symbolic, step.seed)
    return context.part(assessment, {}, handed_on={"symbolic": stored})


def assess_view(step: AssessView, context: StepContext) -> Assessment:
    path = context.store.path
    symbolic, dichotomic = open_symbolic(path(step.symbolic)), open_symbolic(path(step.dichotomic))
    return assess(context.view(step.view), symbolic, dichotomic, step.seed)


STEPS = step_table(scale, scale_learned, assess_view)
