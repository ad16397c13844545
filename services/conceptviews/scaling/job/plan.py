"""From a many-valued view to a symbolic one, and how faithful both are."""

from conceptviews.scaling.job.messages import AssessView, ScaleFeatures, ScaleView
from conceptviews.scaling.results import FAITHFUL, ScalingOptions, ScalingSummary
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.runtime.analyses import Analyser, Case
from conceptviews_shared.runtime.plan import Plan
from conceptviews_shared.views.assessment import Assessment, SymbolicAssessment


async def symbols(case: Case) -> Part:
    return await case.plan.run(
        ScaleView(view=case.view, options=case.job.scaling, seed=case.job.seed)
    )


async def _assessing(case: Case) -> AssessView:
    return AssessView(view=case.view, **(await symbols(case)).handed_on, seed=case.job.seed)


async def fidelity(case: Case) -> Part:
    return Part(summary=await case.plan.stored(await _assessing(case)))


async def signs_are_unfaithful(case: Case) -> bool:
    return (await case.plan.run(await _assessing(case))).dichotomic.fidelity < FAITHFUL


async def feature_symbols(case: Case) -> Part:
    features = (await case.result("features")).handed_on["view"]
    return await case.plan.run(ScaleFeatures(view=case.view, features=features, seed=case.job.seed))


async def dichotomic_assessment(plan: Plan, view: Artifact, seed: int) -> Artifact:
    """A stored Assessment, on the paper's scale."""
    scaled = await plan.run(
        ScaleView(view=view, options=ScalingOptions(scale="dichotomic"), seed=seed)
    )
    return await plan.stored(AssessView(view=view, **scaled.handed_on, seed=seed))


SYMBOLS = Analyser(
    "symbols",
    "symbols",
    symbols,
    ScalingSummary,
    needs=["a head"],
    options={"scaling": ScalingOptions},
)
FIDELITY = Analyser(
    "fidelity",
    "symbols and their fidelity",
    fidelity,
    Assessment,
    page="fidelity",
    needs=["symbols"],
    absent=dict.fromkeys(["fidelity", "surrogates", "symbolic", "dichotomic", "statistics"])
    | {"scales": []},
)
FEATURE_SYMBOLS = Analyser(
    "feature symbols",
    None,
    feature_symbols,
    SymbolicAssessment,
    page="feature_symbols",
    needs=["fidelity", "features"],
    only_if=signs_are_unfaithful,
)
OFFERS = {"dichotomic assessment": dichotomic_assessment}
