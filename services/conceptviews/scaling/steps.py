"""The scaling service's steps."""

from functools import partial

from conceptviews.scaling.scales import scale_view
from conceptviews_shared.messages.scaling import Scaled, ScaleView
from conceptviews_shared.runtime.steps import StepContext, StepTable
from conceptviews_shared.views.symbolic import write_symbolic
from conceptviews_shared.views.view_file import open_view


def scale(step: ScaleView, context: StepContext) -> Scaled:
    store = context.store
    scaling = scale_view(open_view(store.path(step.view)), step.options, step.seed)
    symbolic = dichotomic = store.put(partial(write_symbolic, scaling.dichotomic))
    if scaling.symbolic is not scaling.dichotomic:
        symbolic = store.put(partial(write_symbolic, scaling.symbolic))
    summary = store.put_message(scaling.summary)
    return Scaled(symbolic=symbolic, dichotomic=dichotomic, summary=summary)


STEPS: StepTable = {ScaleView: scale}
