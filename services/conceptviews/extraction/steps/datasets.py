"""Listing data, and cutting it into shards, so that a worker fetches only what it extracts."""

import math
from functools import partial
from pathlib import PurePosixPath

import numpy as np

from conceptviews.extraction.data.folders import find_classes
from conceptviews.extraction.data.images import image_batches
from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.joining import with_tables
from conceptviews.extraction.data.listing import Arrays, ImageFiles, inventory_of, open_data
from conceptviews.extraction.data.packing import cuts, pack_images
from conceptviews.extraction.data.preprocessing import DEFAULTS, ImageFeed
from conceptviews.extraction.steps.shards import (
    BucketImage,
    BucketImages,
    array_shard,
    open_shard,
    read_inventory,
    stored_dataset,
)
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.files.folders import is_clutter
from conceptviews_shared.files.samples import SampleTable, read_samples
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import BucketPrefix, OpenedData, Upload, uploaded
from conceptviews_shared.messages.views import DataIndex, Dataset, ForErrors, Shard, Tables
from conceptviews_shared.preprocessing import Preprocessing, Side
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.artifacts import Stored
from conceptviews_shared.runtime.plan import read
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import ROOT, Store
from conceptviews_shared.views.mapped import write_npz

SHARD_BYTES = 16 * 2**20
MAX_SHARDS = 2000
NO_TABLES = Tables()
_KINDS: dict[type, str] = {tuple: "images", list: "texts"}

Listable = Upload | BucketPrefix | OpenedData


async def listed_data(data: Listable, tables: Tables = NO_TABLES) -> Artifact:
    """The stored `Dataset`, without what the tables of labels and metadata say."""
    return await shard_data.stored(data, tables.columns_of_data(), Settings().max_pixels)


async def list_data(data: Listable, tables: Tables = NO_TABLES) -> Dataset:
    return read(await listed_data(data, tables), Dataset)


async def joined(dataset: Artifact, data_name: str, tables: Tables) -> Artifact:
    """A stored `Dataset` with what the tables say."""
    if not (tables.labels or tables.metadata):
        return dataset
    return await join_tables.stored(dataset, tables.tables(), data_name)


async def decode_images(data: Upload | BucketPrefix, size: int) -> Artifact:
    """An `.npz` of the readable images: `x` (images × size × size × 3, uint8) and `objects`."""
    return await resize_images(await listed_data(data), size, data.name)


@step("listing the data")
def shard_data(data: Listable, columns: Columns, max_pixels: int, context: StepContext) -> Dataset:
    if isinstance(data, Upload):
        shards, listed = _shard_upload(data, columns, max_pixels, context)
    elif isinstance(data, BucketPrefix):
        shards, listed = _shard_bucket(data.prefix, context)
    else:
        objects, listed = data.opened.value
        kind = _KINDS.get(type(objects), "array")
        shards = [
            Shard(kind=kind, artifact=context.keep(data.opened), count=len(listed), lent=True)
        ]
    limited = [shard.model_copy(update={"max_pixels": max_pixels}) for shard in shards]
    return stored_dataset(limited, listed, context.store)


def _shard_upload(
    data: Upload, columns: Columns, max_pixels: int, context: StepContext
) -> tuple[list[Shard], Inventory]:
    path, settings = context.store.path(data.artifact), context.settings
    if sum(each.artifact.size for each in data.images) > settings.max_unpacked_bytes:
        raise BadInput(f"{data.name}: its images are too large (CONCEPTVIEWS_MAX_UNPACKED_BYTES)")
    with open_data(path, data.name, columns, settings, context.scratch, context.progress) as opened:
        content, listed = opened
        if isinstance(content, Arrays):
            return _shard_arrays(content, context), listed
        if not (isinstance(content, ImageFiles) and (data.images or content.on_disk)):
            return pack_shards(content, listed, max_pixels, context), listed
        if sum(each.count for each in data.images) != len(listed):
            raise BadInput(
                f"{data.name}: the images that it names did not come with it. "
                "Send them as a zip file, and a table as the job's labels"
            )
        return [Shard(kind="images", **dict(each)) for each in data.images], listed


def pack_shards(
    content: ImageFiles | list[str], listed: Inventory, max_pixels: int, context: StepContext
) -> list[Shard]:
    shards = []
    for part in cuts(listed.objects or list(map(str, range(len(listed))))):
        context.progress(part.start, len(listed))
        count = part.stop - part.start
        if isinstance(content, ImageFiles):
            packed = context.store.put(partial(pack_images, content, max_pixels, part))
            shards.append(Shard(kind="images", artifact=packed, count=count))
        else:
            shards.append(Shard(kind="texts", artifact=context.keep(content[part]), count=count))
    return shards


def _shard_bucket(prefix: str, context: StepContext) -> tuple[list[Shard], Inventory]:
    """Only list the images. Each worker fetches its own from where they are."""
    name, parts = f"bucket:{prefix}", PurePosixPath(prefix.strip("/")).parts
    if not parts or parts[0] == ROOT or ".." in parts:
        raise BadInput(f"{name}: give a folder of your own images inside the bucket")
    folder, images = "/".join(parts) + "/", {}
    for count, entry in enumerate(context.store.entries(folder)):
        if count >= context.settings.max_entries:
            raise BadInput(f"{name}: more than {count:,} entries (CONCEPTVIEWS_MAX_ENTRIES)")
        path = entry.key.removeprefix(folder)
        if path and not path.endswith("/") and not any(map(is_clutter, path.split("/"))):
            modified = entry.modified.timestamp()
            images[path] = BucketImage(key=entry.key, size=entry.size, modified=modified)
    found = find_classes(images, (), name)
    listed = [images[found.root + each] for each in found.objects]

    def shard(part: slice) -> Shard:
        artifact = context.keep(BucketImages(images=listed[part]))
        return Shard(kind="bucket", artifact=artifact, count=len(listed[part]))

    return [*map(shard, cuts(found.objects))], inventory_of(found, name)


def _shard_arrays(arrays: Arrays, context: StepContext) -> list[Shard]:
    file, key = arrays.file, arrays.key
    count, *shape = (header := file.require(key)).shape
    row_bytes = math.prod(shape) * header.dtype.itemsize
    rows = max(1, SHARD_BYTES // row_bytes, math.ceil(count / MAX_SHARDS))
    shards = []
    for index, block in enumerate(file.blocks(key, rows)):
        context.progress(index * rows, count)
        if not (finite := np.isfinite(block).reshape(len(block), -1).all(axis=1)).all():
            row = index * rows + int(finite.argmin())
            raise BadInput(f"{file.name}: row {row} of {key!r} holds NaN or infinity")
        shards.append(array_shard(block, context))
    return shards


@step("reading labels and metadata")
def join_tables(
    dataset: Stored[Dataset], tables: Tables, data_name: ForErrors, context: StepContext
) -> Dataset:
    data = read_inventory(dataset, data_name, context.store)
    data = with_tables(data, *read_tables(tables, context.store))
    return stored_dataset(dataset.shards, data, context.store)


def read_tables(tables: Tables, store: Store) -> tuple[SampleTable | None, SampleTable | None]:
    """The table of labels and the table of metadata."""

    def read(file: Record | None, columns: Columns) -> SampleTable | None:
        if file is None:
            return None
        if (upload := uploaded(file)).folder:
            raise BadInput(f"{upload.name}: this is a folder, not a table")
        return read_samples(store.path(upload.artifact), upload.name, columns)

    columns = tables.columns
    return read(tables.labels, columns.of_labels()), read(tables.metadata, columns.of_metadata())


@step("decoding images")
def resize_images(
    dataset: Stored[Dataset], size: Side, data_name: ForErrors, context: StepContext
) -> Artifact:
    names = context.store.get_message(dataset.index, DataIndex).objects
    if dataset.shards[0].kind in ("array", "texts") or names is None:
        raise BadInput(f"{data_name}: it holds arrays or texts, not images")
    feed = ImageFeed(Preprocessing(size=(size, size)).over(DEFAULTS), 3, 2)
    x = np.memmap(context.scratch / "x", np.uint8, "w+", shape=(len(names), size, size, 3))
    filled, start, skipped = 0, 0, set()
    for shard in dataset.shards:
        with open_shard(shard, context) as images:
            assert isinstance(images, tuple)
            for batch in image_batches(*images, 64, context.settings.threads, feed.pixels):
                skipped |= {start + place for place in batch.skipped}
                if batch.values is not None:
                    x[filled : filled + len(batch.values)] = batch.values
                    filled += len(batch.values)
                context.progress(filled, len(names))
        start += shard.count
    if not filled:
        raise BadInput(f"{data_name}: no image can be read")
    objects = [name for position, name in enumerate(names) if position not in skipped]
    arrays = {"x": x[:filled], "objects": np.array(objects)}
    return context.store.put(partial(write_npz, arrays=arrays))
