"""One model on one shard."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from conceptviews.extraction.data.batches import Batch, image_batches, map_ahead
from conceptviews.extraction.data.preprocessing import ImageFeed, array_batch
from conceptviews.extraction.data.sharding import array_shard
from conceptviews.extraction.data.shards import open_images, read_array
from conceptviews.extraction.forward import batch_size, checked_activations
from conceptviews.extraction.models.network import Network
from conceptviews.extraction.models.sources import kept_network
from conceptviews.extraction.soundness import two_classes
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.extraction import ExtractedShard, ExtractShard
from conceptviews_shared.messages.preprocessing import Preprocessing
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.npz import write_npz

# A pass leaves cores idle at the end of every layer, and a second one fills them.
# More would only take memory.
PASSES_AT_ONCE = 2


def extract_shard(step: ExtractShard, context: StepContext) -> ExtractedShard:
    network, asked = kept_network(step.network, context), step.network.preprocessing
    threads = context.settings.threads

    def forward(batch: Batch) -> tuple[dict[int, str], tuple[np.ndarray, float] | None]:
        values = batch.values
        return batch.skipped, None if values is None else checked_activations(network, values)

    def run(batches: Iterable[Batch], preprocessing: Preprocessing | None) -> ExtractedShard:
        activations = np.empty((step.shard.count, network.head.weights.shape[1]), np.float32)
        skipped: dict[int, str] = {}
        filled, worst = 0, 0.0
        for unreadable, checked in map_ahead(forward, batches, min(threads, PASSES_AT_ONCE)):
            skipped |= unreadable
            if checked:
                rows, error = checked
                activations[filled : filled + len(rows)] = rows
                filled, worst = filled + len(rows), max(worst, error)
            context.progress(filled + len(skipped), step.shard.count)
        return ExtractedShard(
            activations=array_shard(activations[:filled], context.store),
            skipped=skipped,
            head=_stored_head(network, context),
            last_map=network.head.last_map,
            preprocessing=preprocessing,
            self_check_error=worst,
        )

    if step.shard.kind == "array":
        x = read_array(step.shard, context)
        size = batch_size(x.shape[1:])
        parts = (x[start : start + size] for start in range(0, len(x), size))
        batches = (Batch(array_batch(part, network, asked, step.data_name), {}) for part in parts)
        return run(batches, None if asked == Preprocessing() else asked)
    feed = ImageFeed.of(network, asked, step.data_name)
    size = batch_size((*(feed.how.size or ()), feed.channels))
    with open_images(step.shard, context) as read:
        images = image_batches(read, step.shard.count, size, threads, feed.pixels, feed.batch)
        return run(images, feed.how)


def _stored_head(network: Network, context: StepContext) -> Artifact:
    weights, bias = two_classes(network.head.weights, network.head.bias)
    names = network.classes.model_dump(exclude_none=True) if network.classes else {}
    return context.store.put(partial(write_npz, arrays={"weights": weights, "bias": bias, **names}))
