"""Trying a collapsed model on a sample in each of the common pixel ranges."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from conceptviews.extraction.data.preprocessing import ImageFeed, array_batch
from conceptviews.extraction.forward import as_input
from conceptviews.extraction.models.network import Network
from conceptviews.extraction.passes import run_network
from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.errors import BadInput
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.records import Notice
from conceptviews_shared.views.soundness import COLLAPSED, Outcome, effective_classes
from conceptviews_shared.views.view import View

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


def with_advice(
    summary: ExtractionSummary,
    view: View,
    networks: Sequence[Network],
    asked: Preprocessing,
    read: Callable[[list[int]], Iterable[tuple[int, Any]]],
) -> ExtractionSummary:
    """Add the pixel range that works to a `collapsed` notice. `read` gives rows' objects."""
    some = np.random.default_rng(0).choice(len(view), min(SAMPLE, len(view)), replace=False)
    rows, pixels, images = [], [], False
    for row, found in read(some.tolist()):
        images = isinstance(found, Image.Image)
        rows.append(row)
        pixels.append(ImageFeed.of(networks[0], asked, "").pixels(found) if images else found)
    sample = np.stack(pixels)
    if not images and not (sample.min() >= 0 and 1 < sample.max() <= 255):
        return summary  # These are no pixels, or have been scaled already.
    outcomes, labels = {}, None if view.labels is None else view.labels[rows]
    for candidate in COMMON:
        how = candidate.over(_PLAIN).over(asked)
        try:
            if images:
                batch = ImageFeed.of(networks[0], how, "").batch(sample)
            else:
                batch = array_batch(sample, networks[0], how, "")
            batch = as_input(networks[0], batch)
        except BadInput:  # Colour statistics for a grey model, or fractions for one of integers.
            continue
        for network in networks:
            done = run_network(network, batch, Preprocessing(), "", 1)
            batch = done.activations
        predictions = view.replace(activations=batch, stored_logits=done.logits).predictions
        outcomes[candidate] = Outcome(predictions, labels, len(view.classes))
    advice = _advice(outcomes, summary.preprocessing or Preprocessing())
    notices = [
        Notice(code=COLLAPSED, message=f"{each.message} {advice}")
        if each.code == COLLAPSED
        else each
        for each in summary.notices
    ]
    return summary.model_copy(update={"notices": notices})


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
