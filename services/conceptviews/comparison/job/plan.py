"""Each model's margins, and models compared a pair at a time."""

from collections.abc import Sequence
from itertools import combinations

from conceptviews.comparison.job import messages
from conceptviews.comparison.results import Comparison, ComparisonOptions, LiftedSpace
from conceptviews_shared.messages.base import Part
from conceptviews_shared.runtime.analyses import SECOND_MODEL, Analyser, Case
from conceptviews_shared.runtime.plan import each, together


async def margins(case: Case) -> Part:
    return await case.plan.run(messages.LiftView(view=case.view))


async def compare_views(cases: Sequence[Case]) -> Part:
    plan, options, seed = cases[0].plan, cases[0].job.comparison, cases[0].job.seed
    sampled = await each(
        plan.about(case.name).run(
            messages.SampleView(view=case.view, size=options.sample, seed=seed)
        )
        for case in cases
    )
    samples = {case.name: output.sample for case, output in zip(cases, sampled, strict=True)}
    pairs, unrelated = await together(
        each(
            plan.about(f"{a} and {b}").stored(
                messages.ComparePair(first=samples[a], second=samples[b], solver=options.solver)
            )
            for a, b in combinations(samples, 2)
        ),
        each(
            plan.about(name).stored(
                messages.CompareWithUnrelated(sample=sample, solver=options.solver, seed=seed)
            )
            for name, sample in samples.items()
        ),
    )
    return await plan.run(
        messages.GatherPairs(names=list(samples), pairs=pairs, unrelated=unrelated)
    )


MARGINS = Analyser("margins", "margins", margins, LiftedSpace, page="margins", needs=["a head"])
COMPARISON = Analyser(
    "comparison",
    "how models differ",
    compare_views,
    Comparison,
    page="comparison",
    needs=[SECOND_MODEL],
    options={"comparison": ComparisonOptions},
    absent={"comparison": None},
)
