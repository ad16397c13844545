"""From the shards' activations, or a user's view file, to a checked and stored view."""

from dataclasses import replace
from functools import partial

import numpy as np

from conceptviews.extraction.collapse import Outcome, collapse_notices
from conceptviews.extraction.data.shards import read_array
from conceptviews.extraction.labels import LabelledObjects, match_labels
from conceptviews.extraction.notices import listing
from conceptviews.extraction.soundness import check_values
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.extraction import (
    AssembleView,
    ClassNames,
    DataIndex,
    Dataset,
    ExtractedShard,
    ExtractionSummary,
    Skipped,
    StoredView,
)
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.view import View
from conceptviews_shared.views.view_file import write_view


def assemble_view(step: AssembleView, context: StepContext) -> StoredView:
    store = context.store
    dataset = store.get_message(step.dataset, Dataset)
    index = store.get_message(dataset.index, DataIndex)
    stages = [[store.get_message(each, ExtractedShard) for each in row] for row in step.stages]
    fed, extracted = [row[0] for row in stages], [row[-1] for row in stages]
    causes = _skipped(dataset, fed)
    names = index.objects or []
    skipped = [Skipped(object=names[position], cause=cause) for position, cause in causes.items()]
    kept = np.delete(np.arange(len(index.labels)), list(causes))
    if not len(kept):
        raise BadInput(
            f"{step.data_name}: no image can be read; {skipped[0].object}: {skipped[0].cause}"
        )
    with np.load(store.path(extracted[0].head)) as head:
        weights, bias = head["weights"], head["bias"]
        own = {key: head[key].tolist() for key in ("names", "ids") if key in head}
    known = _class_names(step, ClassNames(**own) if own else None, len(weights), context)
    view = View(
        step.name,
        _joined(extracted, (len(kept), weights.shape[1]), context),
        weights,
        bias,
        classes=tuple(known.names if known else map(str, range(len(weights)))),
        objects=tuple(names[position] for position in kept) if names else None,
    )
    notices = check_values(view, f"{step.name} on {step.data_name}")
    labels = np.array(index.labels, np.int64)[kept]
    matched = match_labels(LabelledObjects(dataset.classes, labels, dataset.numbered), known, view)
    # Names that the user gave stay, even where the data goes by ids.
    classes = view.classes if step.class_names else matched.classes
    summary = ExtractionSummary(
        last_map=extracted[0].last_map,
        self_check_error=max(shard.self_check_error for shard in extracted),
        preprocessing=fed[0].preprocessing,
        labels=matched.how,
        skipped=skipped,
        notices=[
            *matched.notices,
            *listing("skipped", "Skipped as unreadable", (each.object for each in skipped)),
            *dataset.notices,
            *notices,
        ],
    )
    labelled = replace(view, labels=matched.labels, classes=classes)
    return store_view(labelled, view.predictions, summary, context)


def store_view(
    view: View, predictions: np.ndarray, summary: ExtractionSummary, context: StepContext
) -> StoredView:
    collapsed = collapse_notices(Outcome(predictions, view.labels, len(view.classes)))
    summary = summary.model_copy(update={"notices": collapsed + summary.notices})
    return StoredView(
        view=context.store.put(partial(write_view, view)),
        summary=context.store.put_message(summary),
        collapsed=bool(collapsed),
    )


def _skipped(dataset: Dataset, fed: list[ExtractedShard]) -> dict[int, str]:
    causes: dict[int, str] = {}
    start = 0
    for shard, result in zip(dataset.shards, fed, strict=True):
        causes |= {start + place: cause for place, cause in result.skipped.items()}
        start += shard.count
    return causes


def _joined(
    shards: list[ExtractedShard], shape: tuple[int, int], context: StepContext
) -> np.ndarray:
    """Mapped from a file, since ImageNet's training set makes 10 GB of activations."""
    with (file := context.scratch / "activations").open("wb") as content:
        for done, shard in enumerate(shards):
            context.progress(done, len(shards))
            if shard.activations.count:
                read_array(shard.activations, context).tofile(content)
    return np.memmap(file, np.float32, "r", shape=shape)


def _class_names(
    step: AssembleView, own: ClassNames | None, outputs: int, context: StepContext
) -> ClassNames | None:
    known = context.store.get_message(step.class_names, ClassNames) if step.class_names else own
    if known and len(known.names) != outputs:
        raise BadInput(
            f"{step.classes_name}: it names {len(known.names):,} classes, "
            f"but {step.name} has {outputs:,}"
        )
    return known.model_copy(update={"ids": known.ids or own.ids}) if known and own else known
