"""Cutting data into shards, so that a worker fetches only what it extracts."""

import json
import math
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from conceptviews.extraction.data.folders import find_classes
from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.listing import Arrays, ImageFiles, inventory_of, open_data
from conceptviews.extraction.data.packing import cuts, pack_images
from conceptviews.extraction.job.inventories import stored_dataset
from conceptviews.extraction.job.messages import BucketImage, BucketImages, ShardData
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.folders import is_clutter
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.messages.views import Dataset, Shard
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.storage.store import ROOT, Store

SHARD_BYTES = 16 * 2**20
MAX_SHARDS = 2000


def shard_data(step: ShardData, context: StepContext) -> Dataset:
    if isinstance(step.data, Upload):
        shards, listed = _shard_upload(step.data, step, context)
    else:
        shards, listed = _shard_bucket(step.data.prefix, context)
    limited = [shard.model_copy(update={"max_pixels": step.max_pixels}) for shard in shards]
    return stored_dataset(limited, listed, context.store)


def _shard_upload(
    data: Upload, step: ShardData, context: StepContext
) -> tuple[list[Shard], Inventory]:
    store, settings = context.store, context.settings
    if sum(each.artifact.size for each in data.images) > settings.max_unpacked_bytes:
        raise BadInput(f"{data.name}: its images are too large (CONCEPTVIEWS_MAX_UNPACKED_BYTES)")
    with open_data(
        store.path(data.artifact),
        data.name,
        step.columns,
        settings,
        context.scratch,
        context.progress,
    ) as (content, listed):
        if isinstance(content, Arrays):
            return _shard_arrays(content, context), listed
        if isinstance(content, ImageFiles) and (data.images or content.on_disk):
            if sum(each.count for each in data.images) != len(listed):
                raise BadInput(
                    f"{data.name}: the images that it names did not come with it. "
                    "Send them as a zip file, and a table as the job's labels"
                )
            return [Shard(kind="images", **dict(each)) for each in data.images], listed
        shards = []
        for part in cuts(listed.objects or ()):
            context.progress(part.start, len(listed))
            count = part.stop - part.start
            if isinstance(content, ImageFiles):
                packed = store.put(partial(pack_images, content, step.max_pixels, part))
                shards.append(Shard(kind="images", artifact=packed, count=count))
            else:
                texts = store.put_bytes(json.dumps(content[part]).encode())
                shards.append(Shard(kind="texts", artifact=texts, count=count))
        return shards, listed


def _shard_bucket(prefix: str, context: StepContext) -> tuple[list[Shard], Inventory]:
    """Only lists: each worker fetches its own images from where they are."""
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
        artifact = context.store.put_message(BucketImages(images=listed[part]))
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
        shards.append(array_shard(block, context.store))
    return shards


def array_shard(rows: np.ndarray, store: Store) -> Shard:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            np.save(file, rows, allow_pickle=False)

    return Shard(kind="array", artifact=store.put(write), count=len(rows))
