"""Measuring each model's views, and comparing models a pair at a time."""

from collections.abc import Mapping
from itertools import combinations

from conceptviews.coordinator.plan import Plan, each, together
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.comparison import (
    AssessView,
    ComparePair,
    CompareWithUnrelated,
    ComparisonOptions,
    GatherPairs,
    LiftView,
    SampleView,
)
from conceptviews_shared.messages.scaling import Scaled


async def assess_view(plan: Plan, view: Artifact, scaled: Scaled, seed: int) -> Artifact:
    """A stored Assessment."""
    return await plan.stored(
        AssessView(view=view, symbolic=scaled.symbolic, dichotomic=scaled.dichotomic, seed=seed)
    )


async def lift_view(plan: Plan, view: Artifact) -> Part:
    """A stored LiftedSpace, and the tables of margins and nearest classes."""
    return await plan.run(LiftView(view=view))


async def compare_views(
    plan: Plan, views: Mapping[str, Artifact], options: ComparisonOptions, seed: int
) -> Part:
    """A stored Comparison of two or more views, by name, and its table."""
    sampled = await each(
        plan.about(name).run(SampleView(view=view, size=options.sample, seed=seed))
        for name, view in views.items()
    )
    samples = {name: output.sample for name, output in zip(views, sampled, strict=True)}
    pairs, unrelated = await together(
        each(
            plan.about(f"{first} and {second}").stored(
                ComparePair(first=samples[first], second=samples[second], solver=options.solver)
            )
            for first, second in combinations(samples, 2)
        ),
        each(
            plan.about(name).stored(
                CompareWithUnrelated(sample=sample, solver=options.solver, seed=seed)
            )
            for name, sample in samples.items()
        ),
    )
    return await plan.run(GatherPairs(names=list(views), pairs=pairs, unrelated=unrelated))
