"""The step that runs a model again, on the objects that a report shows with a feature."""

import json
from collections.abc import Iterator
from typing import Any

from conceptviews.extraction.heat.maps import heat_maps
from conceptviews.extraction.job.messages import DrawHeatMaps
from conceptviews.extraction.job.networks import kept_network
from conceptviews.extraction.job.shards import positions, read_objects
from conceptviews.extraction.passes import one_input
from conceptviews.extraction.results import ExtractionSummary
from conceptviews.extraction.second_pass import SecondPass, as_one
from conceptviews_shared.heat import HeatMaps
from conceptviews_shared.messages.views import DataIndex, Dataset, ObjectList, features_in
from conceptviews_shared.runtime.steps import StepContext


def draw_heat_maps(step: DrawHeatMaps, context: StepContext) -> HeatMaps:
    store, view = context.store, context.view(step.view)
    if not (features := features_in([store.get_message(one, ObjectList) for one in step.wanted])):
        return HeatMaps()
    dataset = store.get_message(step.dataset, Dataset)
    summary = store.get_message(step.summary, ExtractionSummary)
    if dataset.shards[0].kind in ("images", "bucket") and not summary.seen_as:
        return HeatMaps()  # Nobody knows where on the pictures they would lie.
    index = store.get_message(dataset.index, DataIndex)
    network = as_one([kept_network(each, context, dataset.shards[0]) for each in step.networks])

    def inputs(rows: list[int]) -> Iterator[tuple[int, Any]]:
        if step.texts:
            texts = json.loads(store.get_bytes(step.texts))
            yield from ((row, texts[row]) for row in rows)
        row_at = dict(zip(positions(view, index, rows), rows, strict=True))
        for position, found in read_objects(dataset, list(row_at), context):
            yield row_at[position], one_input(network, found, step.networks[0].preprocessing)

    return heat_maps(SecondPass(network, view, inputs), features, step.objects, context.progress)
