"""The steps and analyses that turn a view into symbols, and measure their fidelity."""

from conceptviews.auditing.features.steps import features
from conceptviews.scaling.results import FAITHFUL, ScalingOptions, ScalingSummary
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.records import Seed
from conceptviews_shared.runtime.analyses import Case, analysis
from conceptviews_shared.runtime.plan import read
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.assessment import Assessment, SymbolicAssessment
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import View


@step("scaling")
def scale(view: View, options: ScalingOptions, seed: Seed, context: StepContext) -> Part:
    """The intermediates are the `symbolic` view, and the `dichotomic` one of the paper."""
    from conceptviews.scaling.scales import scale_view

    scaling = scale_view(view, options, seed, context.scratch)
    symbolic = dichotomic = context.keep(scaling.dichotomic)
    if scaling.symbolic is not scaling.dichotomic:
        symbolic = context.keep(scaling.symbolic)
    views = {"symbolic": symbolic, "dichotomic": dichotomic}
    return context.part(scaling.summary, {"symbolic.npz": symbolic}, intermediates=views)


@step("scaling the features")
def scale_learned(view: View, learned: View, seed: Seed, context: StepContext) -> Part:
    """The intermediates are as for `scale`, and the same: these symbols have one bit already."""
    from conceptviews.scaling.assessment import assess_symbolic
    from conceptviews.scaling.scales import scale_features

    symbolic = scale_features(view, learned, seed, context.scratch)
    views = dict.fromkeys(["symbolic", "dichotomic"], context.keep(symbolic))
    return context.part(assess_symbolic(view, symbolic, seed), intermediates=views)


@step("measuring fidelity")
def assess_view(
    view: View, symbolic: SymbolicView, dichotomic: SymbolicView, seed: Seed
) -> Assessment:
    from conceptviews.scaling.assessment import assess

    return assess(view, symbolic, dichotomic, seed)


async def assessment(view: Artifact, options: ScalingOptions, seed: int) -> Artifact:
    """The stored `Assessment` of a view on a scale."""
    scaled = await scale(view, options, seed)
    return await assess_view.stored(view, **scaled.intermediates, seed=seed)


@analysis("symbols", ScalingSummary, needs=["a head"], options={"scaling": ScalingOptions})
async def symbols(case: Case) -> Part:
    return await scale(case.view, case.job.scaling, case.seed)


@analysis(
    "symbols and their fidelity",
    Assessment,
    page=":present",
    needs=[symbols],
    absent=dict.fromkeys(["fidelity", "surrogates", "symbolic", "dichotomic", "statistics"])
    | {"scales": []},
)
async def fidelity(case: Case) -> Part:
    return Part(summary=await assessment(case.view, case.job.scaling, case.seed))


async def _signs_are_unfaithful(case: Case) -> bool:
    return read((await fidelity(case)).summary, Assessment).dichotomic.fidelity < FAITHFUL


@analysis(
    None,
    SymbolicAssessment,
    page=":present_features",
    needs=[fidelity, features],
    only_if=_signs_are_unfaithful,
)
async def feature_symbols(case: Case) -> Part:
    return await scale_learned(case.view, (await features(case)).intermediates["view"], case.seed)
