"""The steps and analyses that measure margins, and compare models pair by pair."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

from conceptviews.comparison.results import Comparison, ComparisonOptions, LiftedSpace, Pair, Solver
from conceptviews_shared.files.tables import spreadsheet_csv
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.records import Seed
from conceptviews_shared.runtime.analyses import SECOND_MODEL, Case, analysis
from conceptviews_shared.runtime.artifacts import Stored
from conceptviews_shared.runtime.plan import about, each, together
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.view import View


@step("measuring margins")
def measure_margins(view: View, context: StepContext) -> Part:
    from conceptviews.comparison import margins as lifted

    view = view.with_threshold_in_bias()
    margins, neighbours = lifted.margins_of(view), lifted.nearest_classes(view)
    files = {
        "margins.csv": spreadsheet_csv(lifted.margin_table(view, margins)),
        "nearest_classes.csv": spreadsheet_csv(lifted.neighbour_table(view, neighbours)),
    }
    return context.part(lifted.summarise_lifted(view, margins, neighbours), files)


@step("sampling")
def sample_view(view: View, size: int, seed: Seed, context: StepContext) -> Artifact:
    """Store what comparing needs of a view, so that no pair loads a whole one."""
    from conceptviews.comparison.sample import sample_of, write_sample

    return context.store.put(partial(write_sample, sample_of(view, size, seed)))


@step("comparing")
def compare_pair(first: Path, second: Path, solver: Solver) -> Pair:
    from conceptviews.comparison.pair import compare_samples
    from conceptviews.comparison.sample import open_sample

    return compare_samples(open_sample(first), open_sample(second), solver)


@step("comparing with an unrelated view")
def compare_with_unrelated(file: Path, solver: Solver, seed: Seed) -> Pair:
    from conceptviews.comparison.pair import compare_samples
    from conceptviews.comparison.sample import open_sample, unrelated_to

    sample = open_sample(file)
    return compare_samples(sample, unrelated_to(sample, seed), solver)


@step("gathering the pairs")
def gather_pairs(
    names: list[str], pairs: list[Stored[Pair]], unrelated: list[Stored[Pair]], context: StepContext
) -> Part:
    """`pairs` are in the order of `itertools.combinations(names, 2)`."""
    from conceptviews.comparison.pair import gather, pair_table

    gathered = gather(names, pairs, unrelated)
    return context.part(gathered, {"comparison.csv": spreadsheet_csv(pair_table(gathered))})


@analysis("margins", LiftedSpace, page=":present", needs=["a head"])
async def margins(case: Case) -> Part:
    return await measure_margins(case.view)


@analysis(
    "how models differ",
    Comparison,
    page="comparison",
    needs=[SECOND_MODEL],
    options={"comparison": ComparisonOptions},
    absent={"comparison": None},
)
async def comparison(cases: Sequence[Case]) -> Part:
    options, seed, names = cases[0].job.comparison, cases[0].seed, [case.name for case in cases]
    sampled = await each(
        about(case.name, sample_view(case.view, options.sample, seed)) for case in cases
    )
    samples = dict(zip(names, sampled, strict=True))
    pairs, unrelated = await together(
        each(
            about(f"{a} and {b}", compare_pair.stored(samples[a], samples[b], options.solver))
            for a, b in combinations(names, 2)
        ),
        each(
            about(name, compare_with_unrelated.stored(sample, options.solver, seed))
            for name, sample in samples.items()
        ),
    )
    return await gather_pairs(names, pairs, unrelated)
