"""The extraction service's steps. TensorFlow is imported only when a model needs it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from conceptviews.extraction import view_import
from conceptviews.extraction.assembly import assemble_view, store_view
from conceptviews.extraction.class_names import read_class_names
from conceptviews.extraction.data.batches import image_batches
from conceptviews.extraction.data.preprocessing import DEFAULTS, ImageFeed
from conceptviews.extraction.data.sharding import shard_bucket, shard_upload
from conceptviews.extraction.data.shards import open_images
from conceptviews.extraction.npz import Npz
from conceptviews.extraction.pixel_ranges import suggest_pixel_range
from conceptviews.extraction.shard_extraction import extract_shard
from conceptviews.extraction.soundness import check_values
from conceptviews.extraction.thumbnails import draw_thumbnails
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import is_archive, open_archive
from conceptviews_shared.messages import extraction as messages
from conceptviews_shared.messages.preprocessing import Preprocessing
from conceptviews_shared.messages.sources import Published, Upload
from conceptviews_shared.model_card import BACKBONE_MEMBER, read_card
from conceptviews_shared.runtime.steps import StepContext, StepTable
from conceptviews_shared.views.npz import write_npz


@contextmanager
def _open_view_file(file: Upload, context: StepContext) -> Iterator[Npz]:
    if not is_archive(path := context.store.path(file.artifact)):
        raise BadInput(f"{file.name}: a view file is an .npz file, as np.savez writes it")
    with open_archive(path, file.name, context.settings, context.scratch) as archive:
        yield Npz(archive)


def read_view_name(step: messages.ReadViewName, context: StepContext) -> messages.ViewName:
    with _open_view_file(step.file, context) as file:
        return messages.ViewName(name=view_import.stored_name(file))


def import_view(step: messages.ImportView, context: StepContext) -> messages.StoredView:
    with _open_view_file(step.file, context) as file:
        view, notices = view_import.read_view(file, step.name, context.scratch)
    summary = messages.ExtractionSummary(notices=notices + check_values(view, step.file.name))
    return store_view(view, view.predictions, summary, context)


def shard_data(step: messages.ShardData, context: StepContext) -> messages.Dataset:
    if isinstance(step.data, Upload):
        return shard_upload(step.data, context)
    return shard_bucket(step.data.prefix, context)


def class_names(step: messages.ReadClassNames, context: StepContext) -> messages.ClassNames:
    return read_class_names(context.store.path(step.file.artifact), step.file.name)


def find_backbone(step: messages.FindBackbone, context: StepContext) -> messages.Backing:
    path = context.store.path(step.file.artifact)
    if not is_archive(path):
        return messages.Backing(backbone=None)
    with open_archive(path, step.file.name, context.settings, context.scratch) as archive:
        if not (card := read_card(path, step.file.name)) or not card.backbone:
            return messages.Backing(backbone=None)

        def unpack(target: Path) -> None:
            if BACKBONE_MEMBER not in archive.files:
                raise BadInput(f"{step.file.name}: its backbone is missing")
            with archive.open(BACKBONE_MEMBER) as content, target.open("wb") as copy:
                shutil.copyfileobj(content, copy)

        source: Published | Upload
        if isinstance(stored := card.backbone.source, Published):
            source = stored
        else:
            artifact = context.store.put(unpack)
            source = Upload(name=stored.filename, artifact=artifact, folder=stored.folder)
    options = card.backbone.model_dump(exclude={"source"})
    return messages.Backing(backbone=messages.NetworkInput(source=source, **options))


def decode_images(step: messages.DecodeImages, context: StepContext) -> messages.Pixels:
    dataset = context.store.get_message(step.dataset, messages.Dataset)
    names = context.store.get_message(dataset.index, messages.DataIndex).objects
    if dataset.shards[0].kind == "array" or names is None:
        raise BadInput(f"{step.data_name}: it holds arrays, not images")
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


STEPS: StepTable = {
    messages.ReadViewName: read_view_name,
    messages.ImportView: import_view,
    messages.ShardData: shard_data,
    messages.ReadClassNames: class_names,
    messages.FindBackbone: find_backbone,
    messages.ExtractShard: extract_shard,
    messages.AssembleView: assemble_view,
    messages.SuggestPixelRange: suggest_pixel_range,
    messages.DrawThumbnails: draw_thumbnails,
    messages.DecodeImages: decode_images,
}
