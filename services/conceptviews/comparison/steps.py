"""The comparison service's steps."""

from functools import partial

from conceptviews.comparison.assessment import assess
from conceptviews.comparison.gathering import gather, pair_table
from conceptviews.comparison.lifted import margins_of, nearest_classes
from conceptviews.comparison.margins import margin_table, neighbour_table, summarise_lifted
from conceptviews.comparison.pair import compare
from conceptviews.comparison.sample import open_sample, sample_of, unrelated_to, write_sample
from conceptviews_shared.files.tables import spreadsheet_csv
from conceptviews_shared.messages.base import Part
from conceptviews_shared.messages.comparison import (
    Assessment,
    AssessView,
    ComparePair,
    CompareWithUnrelated,
    GatherPairs,
    LiftView,
    Pair,
    Sampled,
    SampleView,
)
from conceptviews_shared.runtime.steps import StepContext, StepTable
from conceptviews_shared.views.symbolic import open_symbolic
from conceptviews_shared.views.view_file import open_view


def assess_view(step: AssessView, context: StepContext) -> Assessment:
    path = context.store.path
    symbolic, dichotomic = open_symbolic(path(step.symbolic)), open_symbolic(path(step.dichotomic))
    return assess(open_view(path(step.view)), symbolic, dichotomic, step.seed)


def lift_view(step: LiftView, context: StepContext) -> Part:
    store = context.store
    view = open_view(store.path(step.view))
    margins, neighbours = margins_of(view), nearest_classes(view)
    tables = {
        "margins.csv": margin_table(view, margins),
        "nearest_classes.csv": neighbour_table(view, neighbours),
    }
    return Part(
        summary=store.put_message(summarise_lifted(view, margins, neighbours)),
        files={name: store.put_bytes(spreadsheet_csv(rows)) for name, rows in tables.items()},
    )


def sample_view(step: SampleView, context: StepContext) -> Sampled:
    sample = sample_of(open_view(context.store.path(step.view)), step.size, step.seed)
    return Sampled(sample=context.store.put(partial(write_sample, sample)))


def compare_pair(step: ComparePair, context: StepContext) -> Pair:
    path = context.store.path
    return compare(open_sample(path(step.first)), open_sample(path(step.second)), step.solver)


def compare_with_unrelated(step: CompareWithUnrelated, context: StepContext) -> Pair:
    sample = open_sample(context.store.path(step.sample))
    return compare(sample, unrelated_to(sample, step.seed), step.solver)


def gather_pairs(step: GatherPairs, context: StepContext) -> Part:
    store = context.store
    pairs = [store.get_message(pair, Pair) for pair in step.pairs]
    unrelated = [store.get_message(pair, Pair) for pair in step.unrelated]
    comparison = gather(step.names, pairs, unrelated)
    table = store.put_bytes(spreadsheet_csv(pair_table(comparison)))
    return Part(summary=store.put_message(comparison), files={"comparison.csv": table})


STEPS: StepTable = {
    AssessView: assess_view,
    LiftView: lift_view,
    SampleView: sample_view,
    ComparePair: compare_pair,
    CompareWithUnrelated: compare_with_unrelated,
    GatherPairs: gather_pairs,
}
