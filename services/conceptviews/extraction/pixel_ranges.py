"""Trying a collapsed model on a sample in each of the common pixel ranges."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from conceptviews.extraction.collapse import COLLAPSED, Outcome, effective_classes
from conceptviews.extraction.data.preprocessing import ImageFeed, array_batch
from conceptviews.extraction.data.shards import positions, read_objects
from conceptviews.extraction.forward import as_input, batch_size, checked_activations
from conceptviews.extraction.models.network import Network
from conceptviews.extraction.models.sources import kept_network
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Notice
from conceptviews_shared.messages.extraction import (
    DataIndex,
    Dataset,
    ExtractionSummary,
    SuggestPixelRange,
)
from conceptviews_shared.messages.preprocessing import Preprocessing
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.view_file import open_view

SAMPLE = 100
_PLAIN = Preprocessing(channels="rgb", mean=(0,), std=(1,))
COMMON = (
    Preprocessing(pixel_range=(0, 255)),
    Preprocessing(pixel_range=(0, 1)),
    Preprocessing(pixel_range=(-1, 1)),
    # ImageNet's statistics, as torchvision and as Caffe apply them.
    Preprocessing(pixel_range=(0, 1), mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    Preprocessing(pixel_range=(0, 255), channels="bgr", mean=(103.939, 116.779, 123.68)),
)


def suggest_pixel_range(step: SuggestPixelRange, context: StepContext) -> ExtractionSummary:
    store = context.store
    summary = store.get_message(step.extracted.summary, ExtractionSummary)
    view = open_view(store.path(step.extracted.view))
    dataset = store.get_message(step.dataset, Dataset)
    count = len(view.activations)
    rows = np.sort(np.random.default_rng(0).choice(count, min(SAMPLE, count), replace=False))
    wanted = positions(view, store.get_message(dataset.index, DataIndex), rows.tolist())
    networks = [kept_network(each, context) for each in step.networks]
    asked = step.networks[0].preprocessing
    sample = np.stack(
        [
            ImageFeed.of(networks[0], asked, "").pixels(x) if isinstance(x, Image.Image) else x
            for _, x in read_objects(dataset, wanted, context)
        ]
    )
    images = dataset.shards[0].kind != "array"
    if not images and not (sample.min() >= 0 and 1 < sample.max() <= 255):
        return summary  # These are no pixels, or have been scaled already.
    outcomes = {}
    for done, candidate in enumerate(COMMON):
        context.progress(done, len(COMMON))
        how = candidate.over(_PLAIN).over(asked)
        try:
            if images:
                batch = ImageFeed.of(networks[0], how, "").batch(sample)
            else:
                batch = array_batch(sample, networks[0], how, "")
            batch = as_input(networks[0], batch)
        except BadInput:  # Colour statistics for a grey model, or fractions for one of integers.
            continue
        predictions = (_activations(networks, batch) @ view.weights.T + view.bias).argmax(axis=1)
        labels = None if view.labels is None else view.labels[rows]
        outcomes[candidate] = Outcome(predictions, labels, len(view.classes))
    advice = _advice(outcomes, summary.preprocessing or Preprocessing())
    notices = [
        Notice(code=COLLAPSED, message=f"{each.message} {advice}")
        if each.code == COLLAPSED
        else each
        for each in summary.notices
    ]
    return summary.model_copy(update={"notices": notices})


def _activations(networks: Sequence[Network], batch: np.ndarray) -> np.ndarray:
    for network in networks:
        size = batch_size(batch.shape[1:])
        parts = (batch[start : start + size] for start in range(0, len(batch), size))
        batch = np.concatenate([checked_activations(network, part)[0] for part in parts])
    return batch


def _advice(outcomes: dict[Preprocessing, Outcome], used: Preprocessing) -> str:
    working = {how: outcome for how, outcome in outcomes.items() if not outcome.symptom()}
    if not working:
        return "No other common pixel range did better on a sample."
    best = max(
        working,
        key=lambda how: working[how].accuracy or effective_classes(working[how].predictions),
    )
    outcome = working[best]
    if outcome.accuracy is None:
        effect = f"the predictions spread over {len(np.unique(outcome.predictions))} classes"
    else:
        effect = f"accuracy is {outcome.accuracy:.0%}"
    return f"Try {_flags(best, used)}: with that, on {len(outcome.predictions)} objects, {effect}."


def _flags(how: Preprocessing, used: Preprocessing) -> str:
    """The options that give `how`, with those that undo what was `used`."""
    full, before = how.over(_PLAIN), used.over(_PLAIN)
    flags = ["--pixel-range " + "..".join(f"{value:g}" for value in how.pixel_range or ())]
    if full.channels != before.channels:
        flags.append(f"--channels {full.channels}")
    for option in ("mean", "std"):
        if (values := getattr(full, option)) != getattr(before, option):
            flags.append(f"--{option} " + ",".join(f"{value:g}" for value in values))
    return " ".join(flags)
