"""The extraction service's steps. TensorFlow is imported only when a model needs it."""

from functools import partial

import numpy as np

from conceptviews.extraction.class_names import read_class_names
from conceptviews.extraction.data.images import image_batches
from conceptviews.extraction.data.preprocessing import DEFAULTS, ImageFeed
from conceptviews.extraction.job import messages
from conceptviews.extraction.job.assembly import assemble_view
from conceptviews.extraction.job.heat_maps import draw_heat_maps
from conceptviews.extraction.job.image_text_steps import IMAGE_TEXT_STEPS
from conceptviews.extraction.job.importing import import_view, read_view_name
from conceptviews.extraction.job.inventories import join_tables
from conceptviews.extraction.job.networks import pin_revision
from conceptviews.extraction.job.pixel_ranges import suggest_pixel_range
from conceptviews.extraction.job.shard_extraction import extract_shard
from conceptviews.extraction.job.sharding import shard_data
from conceptviews.extraction.job.shards import open_images
from conceptviews.extraction.job.thumbnails import draw_thumbnails
from conceptviews.extraction.job.writing import check_head, write_head
from conceptviews.extraction.models.sources import unpack_backbone
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.messages.views import DataIndex, Dataset, NetworkInput
from conceptviews_shared.preprocessing import Preprocessing
from conceptviews_shared.published import Published
from conceptviews_shared.runtime.legacy import step_table
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.labels import OutputNames
from conceptviews_shared.views.npz import write_npz


def class_names(step: messages.ReadClassNames, context: StepContext) -> OutputNames:
    return read_class_names(context.store.path(step.file.artifact), step.file.name)


def find_backbone(step: messages.FindBackbone, context: StepContext) -> messages.FoundBackbone:
    path = context.store.path(step.file.artifact)
    if not (
        backbone := unpack_backbone(
            path, step.file.name, context.settings, file := context.scratch / "backbone"
        )
    ):
        return messages.FoundBackbone(backbone=None)
    source: Published | Upload
    if isinstance(stored := backbone.source, Published):
        source = stored
    else:
        source = Upload(
            name=stored.filename, artifact=context.store.put(file.rename), folder=stored.folder
        )
    return messages.FoundBackbone(backbone=NetworkInput(**dict(backbone) | {"source": source}))


def decode_images(step: messages.DecodeImages, context: StepContext) -> messages.Pixels:
    dataset = context.store.get_message(step.dataset, Dataset)
    names = context.store.get_message(dataset.index, DataIndex).objects
    if dataset.shards[0].kind in ("array", "texts") or names is None:
        raise BadInput(f"{step.data_name}: it holds arrays or texts, not images")
    feed = ImageFeed(Preprocessing(size=(step.size, step.size)).over(DEFAULTS), 3, 2)
    shape = (len(names), step.size, step.size, 3)
    x = np.memmap(context.scratch / "x", np.uint8, "w+", shape=shape)
    filled, start, skipped = 0, 0, set()
    for shard in dataset.shards:
        with open_images(shard, context) as read:
            for batch in image_batches(
                read, shard.count, 64, context.settings.threads, feed.pixels
            ):
                skipped |= {start + place for place in batch.skipped}
                if batch.values is not None:
                    x[filled : filled + len(batch.values)] = batch.values
                    filled += len(batch.values)
                context.progress(filled, len(names))
        start += shard.count
    if not filled:
        raise BadInput(f"{step.data_name}: no image can be read")
    objects = [name for position, name in enumerate(names) if position not in skipped]
    arrays = {"x": x[:filled], "objects": np.array(objects)}
    return messages.Pixels(file=context.store.put(partial(write_npz, arrays=arrays)))


STEPS = step_table(
    read_view_name,
    import_view,
    shard_data,
    join_tables,
    class_names,
    find_backbone,
    pin_revision,
    extract_shard,
    assemble_view,
    suggest_pixel_range,
    draw_thumbnails,
    draw_heat_maps,
    decode_images,
    write_head,
    check_head,
    *IMAGE_TEXT_STEPS,
)
