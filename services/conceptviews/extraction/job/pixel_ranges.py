"""The step that looks for the pixel range in which a collapsed model works."""

from collections.abc import Iterator
from typing import Any

from conceptviews.extraction.job.messages import SuggestPixelRange
from conceptviews.extraction.job.networks import kept_network
from conceptviews.extraction.job.shards import positions, read_objects
from conceptviews.extraction.pixel_ranges import with_advice
from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.messages.views import DataIndex, Dataset
from conceptviews_shared.runtime.steps import StepContext


def suggest_pixel_range(step: SuggestPixelRange, context: StepContext) -> ExtractionSummary:
    store, view = context.store, context.view(step.extracted.view)
    dataset = store.get_message(step.dataset, Dataset)
    index = store.get_message(dataset.index, DataIndex)

    def objects_of(rows: list[int]) -> Iterator[Any]:
        return (x for _, x in read_objects(dataset, positions(view, index, rows), context))

    networks = [kept_network(each, context, dataset.shards[0]) for each in step.networks]
    summary = store.get_message(step.extracted.summary, ExtractionSummary)
    return with_advice(summary, view, networks, step.networks[0].preprocessing, objects_of)
