"""The comparison service's steps."""

from functools import partial

from conceptviews.comparison.gathering import gather, pair_table
from conceptviews.comparison.job.messages import (
    ComparePair,
    CompareWithUnrelated,
    GatherPairs,
    LiftView,
    Sampled,
    SampleView,
)
from conceptviews.comparison.margins import (
    margin_table,
    margins_of,
    nearest_classes,
    neighbour_table,
    summarise_lifted,
)
from conceptviews.comparison.pair import compare_samples
from conceptviews.comparison.results import Pair
from conceptviews.comparison.sample import (
    open_sample,
    prepared,
    sample_of,
    unrelated_to,
    write_sample,
)
from conceptviews_shared.files.tables import spreadsheet_csv
from conceptviews_shared.messages.base import Part
from conceptviews_shared.runtime.steps import StepContext, step_table


def lift_view(step: LiftView, context: StepContext) -> Part:
    view = context.view(step.view)
    margins, neighbours = margins_of(view), nearest_classes(view)
    tables = {
        "margins.csv": margin_table(view, margins),
        "nearest_classes.csv": neighbour_table(view, neighbours),
    }
    files = {name: spreadsheet_csv(rows) for name, rows in tables.items()}
    return context.part(summarise_lifted(view, margins, neighbours), files)


def sample_view(step: SampleView, context: StepContext) -> Sampled:
    sample = prepared(sample_of(context.view(step.view), step.size, step.seed))
    return Sampled(sample=context.store.put(partial(write_sample, sample)))


def compare_pair(step: ComparePair, context: StepContext) -> Pair:
    path = context.store.path
    return compare_samples(
        open_sample(path(step.first)), open_sample(path(step.second)), step.solver
    )


def compare_with_unrelated(step: CompareWithUnrelated, context: StepContext) -> Pair:
    sample = open_sample(context.store.path(step.sample))
    return compare_samples(sample, unrelated_to(sample, step.seed), step.solver)


def gather_pairs(step: GatherPairs, context: StepContext) -> Part:
    store = context.store
    pairs = [store.get_message(pair, Pair) for pair in step.pairs]
    unrelated = [store.get_message(pair, Pair) for pair in step.unrelated]
    comparison = gather(step.names, pairs, unrelated)
    return context.part(comparison, {"comparison.csv": spreadsheet_csv(pair_table(comparison))})


STEPS = step_table(lift_view, sample_view, compare_pair, compare_with_unrelated, gather_pairs)
