"""One model on one shard."""

import shutil
from functools import partial

from conceptviews.extraction.data.images import DecodedImages
from conceptviews.extraction.job.messages import ExtractedShard, ExtractShard
from conceptviews.extraction.job.networks import kept_network, shard_objects
from conceptviews.extraction.job.sharding import array_shard
from conceptviews.extraction.models.network import Network
from conceptviews.extraction.passes import Objects, run_network
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.npz import write_npz

_decoded: dict[str, DecodedImages] = {}


def extract_shard(step: ExtractShard, context: StepContext) -> ExtractedShard:
    network = kept_network(step.network, context, step.shard)
    asked, threads = step.network.preprocessing, context.settings.threads
    with shard_objects(step.shard, context) as objects:
        objects = _decoded_once(objects, step, context)
        done = run_network(network, objects, asked, step.data_name, threads, context.progress)
    return ExtractedShard(
        activations=array_shard(done.activations, context.store),
        logits=None if done.logits is None else array_shard(done.logits, context.store),
        skipped=done.skipped,
        head=_stored_head(network, context),
        described=done.described,
    )


def _decoded_once(objects: Objects, step: ExtractShard, context: StepContext) -> Objects:
    """This process keeps the images of one data set, until it is given another."""
    if not isinstance(objects, tuple):
        return objects
    for stale in _decoded.keys() - {step.shared_data}:
        _decoded.pop(stale).close()
    if not step.shared_data:
        return objects
    if not _decoded:
        share = shutil.disk_usage(context.scratch).free // 4 // context.settings.processes
        room = min(context.settings.decoded_bytes, share)
        _decoded[step.shared_data] = DecodedImages(context.scratch, room)
    return _decoded[step.shared_data].through(objects[0], step.shard.artifact.digest), objects[1]


def _stored_head(network: Network, context: StepContext) -> Artifact:
    head = network.class_view._asdict() if network.class_view else {}
    names = network.classes.model_dump(exclude_none=True) if network.classes else {}
    return context.store.put(partial(write_npz, arrays=head | names))
