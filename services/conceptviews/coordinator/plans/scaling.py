"""From a many-valued view to a symbolic one."""

from conceptviews.coordinator.plan import Plan
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.scaling import Scaled, ScaleView, ScalingOptions


async def scale_view(plan: Plan, view: Artifact, options: ScalingOptions, seed: int) -> Scaled:
    return await plan.run(ScaleView(view=view, options=options, seed=seed))
