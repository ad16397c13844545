"""From the shards' activations to a checked and stored view."""

import json
from dataclasses import replace
from functools import partial

import numpy as np

from conceptviews.extraction.assembly import assemble, output_names
from conceptviews.extraction.job.inventories import read_inventory
from conceptviews.extraction.job.messages import AssembleView, ExtractedShard
from conceptviews.extraction.job.shards import read_array, texts_of_rows
from conceptviews.extraction.passes import Pass, stacked
from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.messages.views import Dataset, Extracted, Shard
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.labels import OutputNames
from conceptviews_shared.views.mapped import map_file
from conceptviews_shared.views.soundness import COLLAPSED, collapse_notices
from conceptviews_shared.views.view import LinearHead, View
from conceptviews_shared.views.view_file import write_view


def assemble_view(step: AssembleView, context: StepContext) -> Extracted:
    store = context.store
    dataset = store.get_message(step.dataset, Dataset)
    stages = [[store.get_message(each, ExtractedShard) for each in row] for row in step.stages]
    fed, extracted = [row[0] for row in stages], [row[-1] for row in stages]
    with np.load(store.path(extracted[0].head)) as file:
        head = LinearHead(file["weights"], file["bias"]) if "weights" in file else None
        own = {key: file[key].tolist() for key in ("names", "ids") if key in file}
    worst = max(extracted, key=lambda shard: shard.described.self_check_error or 0)
    logits = [shard.logits for shard in extracted if shard.logits]
    done = Pass(
        _joined([shard.activations for shard in extracted], "activations", context),
        {},
        worst.described,
        None if head else _joined(logits, "logits", context),
    )
    done = stacked(replace(done, skipped=_skipped(dataset, fed), described=fed[0].described), done)
    given = store.get_message(step.class_names, OutputNames) if step.class_names else None
    known = output_names(
        given, OutputNames(**own) if own else None, done.outputs(head), step.classes_name, step.name
    )
    data = read_inventory(dataset, step.data_name, store)
    view, summary = assemble(step.name, done, head, known, data, users_names=bool(given))
    return store_view(view, summary, context, dataset)


def store_view(
    view: View, summary: ExtractionSummary, context: StepContext, dataset: Dataset | None
) -> Extracted:
    collapsed = collapse_notices(view)
    if not any(notice.code == COLLAPSED for notice in summary.notices):
        summary = summary.model_copy(update={"notices": collapsed + summary.notices})
    texts = None
    if dataset and dataset.shards[0].kind == "texts":
        texts = context.store.put_bytes(json.dumps(texts_of_rows(view, dataset, context)).encode())
    traits = {"a head": view.weights, "labels": view.accuracy, "texts": texts}
    return Extracted(
        view=context.store.put(partial(write_view, view)),
        summary=context.store.put_message(summary),
        traits=[trait for trait, has in traits.items() if has is not None],
        collapsed=any(notice.code == COLLAPSED for notice in collapsed),
        dataset=dataset and context.store.put_message(dataset),
        texts=texts,
    )


def _skipped(dataset: Dataset, fed: list[ExtractedShard]) -> dict[int, str]:
    causes: dict[int, str] = {}
    start = 0
    for shard, result in zip(dataset.shards, fed, strict=True):
        causes |= {start + place: cause for place, cause in result.skipped.items()}
        start += shard.count
    return causes


def _joined(shards: list[Shard], name: str, context: StepContext) -> np.ndarray:
    """Mapped from a file, since ImageNet's training set makes 10 GB of activations."""
    if not (filled := [shard for shard in shards if shard.count]):
        return np.empty((0, 0), np.float32)
    with (file := context.scratch / name).open("wb") as content:
        for done, shard in enumerate(filled):
            context.progress(done, len(filled))
            (rows := read_array(shard, context)).tofile(content)
    return map_file(file, np.float32, (sum(shard.count for shard in filled), rows.shape[1]))
