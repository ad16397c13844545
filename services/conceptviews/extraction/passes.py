"""One model on a run of objects. Steps and `extract` both do this."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image

from conceptviews.extraction.data.batching import (
    Batch,
    Preparation,
    gpu_batches,
    image_batches,
    map_ahead,
)
from conceptviews.extraction.data.images import EXAMPLES, Images, first_images, upright
from conceptviews.extraction.data.preprocessing import ImageFeed, array_batch, framing_of
from conceptviews.extraction.forward import (
    CheckedBatch,
    batch_size,
    check_one_at_a_time,
    checked_activations,
)
from conceptviews.extraction.models.network import Network, Transform, runs
from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.errors import BadInput
from conceptviews_shared.preprocessing import Preprocessing

# A pass leaves cores idle at the end of every layer, and a second one fills them.
# More would only take memory.
PASSES_AT_ONCE = 2
TEXTS_A_BATCH = 16
# A GPU is kept busy only by batches that are this many times as large.
_GPU_BATCHES = 8
_framings: WeakKeyDictionary[Transform, Preprocessing | None] = WeakKeyDictionary()

Objects = np.ndarray | Images | list[str]
"""What a model is run on: an array, images or texts."""


@dataclass(frozen=True, eq=False)
class Pass:
    activations: np.ndarray
    skipped: dict[int, str]
    """Why each of these places has no row."""
    described: ExtractionSummary
    """All that is known of the view before its labels are matched."""
    logits: np.ndarray | None = None
    """Where the view has no head."""
    appearance: np.ndarray | None = None
    """Of image files: how each looks, the skipped ones too."""

    def described_as(self, **fields: Any) -> "Pass":
        return replace(self, described=self.described.model_copy(update=fields))

    def take(self, rows: np.ndarray) -> "Pass":
        logits = None if self.logits is None else self.logits[rows]
        return replace(self, activations=self.activations[rows], logits=logits)


def run_network(
    network: Network,
    objects: Objects,
    asked: Preprocessing,
    data_name: str,
    threads: int,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> Pass:
    if network.reads_texts != isinstance(objects, list):
        cause = "texts, and {} holds none" if network.reads_texts else "no texts, which {} holds"
        raise BadInput(f"{network.name}: it reads {cause.format(data_name)}")
    batches: Iterator[Batch]
    order, framing, flagged = None, None, asked != Preprocessing()
    used, scale = asked if flagged else None, _GPU_BATCHES if network.on_gpu else 1
    if isinstance(objects, list):
        if flagged:
            raise BadInput(f"{data_name}: it holds texts; leave out the options for images")
        # Texts of like length need little padding.
        order = np.argsort(list(map(len, objects)), kind="stable")
        batches = (Batch([objects[at] for at in run]) for run in runs(order, scale * TEXTS_A_BATCH))
    elif isinstance(objects, np.ndarray):
        parts = runs(objects, scale * batch_size(objects.shape[1:]))
        batches = (Batch(array_batch(part, network, asked, data_name)) for part in parts)
    else:
        feed = ImageFeed.of(network, asked, data_name)
        size, used = batch_size((*(feed.how.size or ()), feed.channels)), feed.how
        transform = None if flagged else network.transform
        if transform:
            used = network.preprocessing if network.preprocessing != Preprocessing() else None
            if not (used and used.interpolation):
                framing = _framing(transform, objects)
        batching = gpu_batches if network.on_gpu else image_batches
        batches = batching(objects, scale * size, threads, Preparation(feed, transform))
    done = run_batches(network, batches, threads, lambda rows: progress(rows, len(objects)))
    done = done.described_as(preprocessing=used, framing=framing)
    return done if order is None else done.take(np.argsort(order))


def _framing(transform: Transform, images: Images) -> Preprocessing | None:
    """Found on a transform's first shard, since it takes longer than a GPU needs for one."""
    if transform not in _framings:
        _framings[transform] = framing_of([(x, transform(x)) for x in first_images(images)])
    return _framings[transform]


def one_input(network: Network, found: Image.Image | np.ndarray | str, asked: Preprocessing) -> Any:
    """One object as `run_network` feeds it.

    A photo that was fed lying on its side comes upright, so it gets no heat map that would not fit
    its picture.
    """
    if isinstance(found, str):
        return found
    if isinstance(found, np.ndarray):
        return array_batch(found[None], network, asked, "")[0]
    if network.transform and asked == Preprocessing():
        return network.transform(upright(found))
    feed = ImageFeed.of(network, asked, "")
    return feed.batch(feed.pixels(found)[None])[0]


def first_objects(objects: Objects) -> np.ndarray | Image.Image | list[str] | None:
    """For `LoadOptions.example`."""
    return next(first_images(objects), None) if isinstance(objects, Images) else objects[:EXAMPLES]


def run_batches(
    network: Network, batches: Iterable[Batch], threads: int, progress: Callable[[int], None]
) -> Pass:
    """Run the model on each batch, and check it one input at a time on the first."""

    def forward(batch: Batch) -> tuple[Batch, CheckedBatch | None]:
        return batch, None if batch.values is None else checked_activations(network, batch.values)

    at_once = min(threads, PASSES_AT_ONCE)
    results = map_ahead(forward, batches, at_once) if network.reentrant else map(forward, batches)
    # A bytearray grows in place, where joining the batches would hold them all twice.
    activations, logits = bytearray(), bytearray()
    skipped: dict[int, str] = {}
    filled, worst, looks = 0, 0.0, list[np.ndarray]()
    notices = list(network.tap.described.notices)
    for batch, checked in results:
        skipped |= batch.skipped
        looks += [] if batch.appearance is None else [batch.appearance]
        if checked:
            if not filled:
                notices += check_one_at_a_time(network, batch.values, checked)
            activations += checked.activations.tobytes()
            logits += b"" if checked.logits is None else checked.logits.tobytes()
            filled, worst = filled + len(checked.activations), max(worst, checked.self_check_error)
        progress(filled + len(skipped))
    described = network.tap.described.model_copy(update={"notices": notices})
    appearance = np.concatenate(looks) if looks else None
    done = Pass(_matrix(activations, filled), skipped, described, appearance=appearance)
    if network.tap.head is None:
        return replace(done, logits=_matrix(logits, filled))
    return done.described_as(self_check_error=worst)


def _matrix(values: bytearray, rows: int) -> np.ndarray:
    return np.frombuffer(values, np.float32).reshape(rows, -1 if rows else 0)
