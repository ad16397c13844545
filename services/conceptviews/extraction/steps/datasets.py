"""A data set in the store: listed, and cut into shards so that a worker fetches only its own."""

import json
import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from conceptviews.extraction.data.batching import map_ahead
from conceptviews.extraction.data.images import Images, Unreadable, check_file_size, readable
from conceptviews.extraction.data.inventory import NOWHERE, Inventory, list_image_files
from conceptviews.extraction.data.joining import with_tables
from conceptviews.extraction.data.listing import Arrays, ImageFiles, open_data
from conceptviews.extraction.data.packing import cuts, pack_images
from conceptviews.extraction.data.preprocessing import DEFAULTS, ImageFeed
from conceptviews.extraction.models.network import runs
from conceptviews.extraction.passes import Objects
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.files.folders import is_clutter
from conceptviews_shared.files.samples import SampleTable, read_samples
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import (
    BucketPrefix,
    OpenedData,
    Resource,
    Upload,
    uploaded,
)
from conceptviews_shared.messages.views import Dataset, ForErrors, Shard, Tables
from conceptviews_shared.preprocessing import Preprocessing, Side
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.artifacts import Stored, held, load
from conceptviews_shared.runtime.plan import read
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import ROOT, Store
from conceptviews_shared.views.mapped import write_npz
from conceptviews_shared.views.view import View

SHARD_BYTES = 16 * 2**20
MAX_SHARDS = 2000
NO_TABLES = Tables()
_KINDS: dict[type, str] = {Images: "images", list: "texts"}

Listable = Upload | BucketPrefix | OpenedData


class BucketImage(Record):
    key: str
    size: int
    modified: float


class BucketImages(Record):
    images: list[BucketImage]


async def listed_data(data: Listable, tables: Tables = NO_TABLES) -> Artifact:
    """The stored `Dataset`, without what the tables of labels and metadata say."""
    return await shard_data.stored(data, tables.columns_of_data(), Settings().max_pixels)


async def list_data(data: Listable, tables: Tables = NO_TABLES) -> Dataset:
    return read(await listed_data(data, tables), Dataset)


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
    path, settings, progress = context.store.path(data.artifact), context.settings, context.progress
    if sum(each.artifact.size for each in data.images) > settings.max_unpacked_bytes:
        raise BadInput(f"{data.name}: its images are too large (CONCEPTVIEWS_MAX_UNPACKED_BYTES)")
    with open_data(path, data.name, columns, settings, context.scratch, None, progress) as opened:
        content, listed = opened
        if isinstance(content, Arrays):
            return _shard_arrays(content, context), listed
        if isinstance(content, list) or (content and not data.images):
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
    paths, listed = list_image_files(images, (), name)
    shards = []
    for part in cuts(listed.objects or ()):
        run = [images[path] for path in paths[part]]
        artifact = context.keep(BucketImages(images=run))
        shards.append(Shard(kind="bucket", artifact=artifact, count=len(run)))
    return shards, listed


def _shard_arrays(arrays: Arrays, context: StepContext) -> list[Shard]:
    file, key = arrays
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
    names = read_inventory(dataset, data_name, context.store).objects
    if dataset.shards[0].kind in ("array", "texts") or names is None:
        raise BadInput(f"{data_name}: it holds arrays or texts, not images")
    feed = ImageFeed(Preprocessing(size=(size, size)).over(DEFAULTS), 3, 2)
    x = np.memmap(context.scratch / "x", np.uint8, "w+", shape=(len(names), size, size, 3))
    objects, start = list[str](), 0

    def pixels(images: Images, places: range) -> dict[int, np.ndarray]:
        return {place: feed.pixels(image) for place, image in readable(images, places)}

    for shard in dataset.shards:
        with open_shard(shard, context) as images:
            assert isinstance(images, Images)
            parts = runs(range(len(images)), 64)
            for rows in map_ahead(partial(pixels, images), parts, context.settings.threads):
                for place, row in rows.items():
                    x[len(objects)] = row
                    objects.append(names[start + place])
                context.progress(len(objects), len(names))
        start += shard.count
    if not objects:
        raise BadInput(f"{data_name}: no image can be read")
    arrays = {"x": x[: len(objects)], "objects": np.array(objects)}
    return context.store.put(partial(write_npz, arrays=arrays))


def stored_dataset(shards: list[Shard], data: Inventory, store: Store) -> Dataset:
    # Without its name, the same data in another folder is the same artifact.
    inventory = TypeAdapter(Inventory).dump_json(replace(data, name=""))
    return Dataset(shards=shards, inventory=store.put_bytes(inventory))


def read_inventory(dataset: Dataset, name: str, store: Store) -> Inventory:
    return replace(load(dataset.inventory, Inventory, store), name=name)


def array_shard(rows: np.ndarray, context: StepContext) -> Shard:
    return Shard(kind="array", artifact=context.keep(rows), count=len(rows))


def read_array(shard: Shard, context: StepContext) -> np.ndarray:
    with open_shard(shard, context) as rows:
        assert isinstance(rows, np.ndarray)
        return rows


@contextmanager
def open_shard(shard: Shard, context: StepContext) -> Iterator[Objects]:
    """A shard's objects as a model is run on them."""
    store, max_pixels = context.store, shard.max_pixels or context.settings.max_pixels
    if shard.lent:
        yield store.get_message(shard.artifact, Resource).value[0]
    elif shard.kind == "array":
        rows = held(shard.artifact, store)
        yield np.load(store.path(shard.artifact), mmap_mode="r") if rows is None else rows
    elif shard.kind == "texts":
        yield json.loads(store.get_bytes(shard.artifact))
    elif shard.kind == "bucket":
        images = store.get_message(shard.artifact, BucketImages).images
        yield ImageFiles(images, partial(_from_bucket, store)).decoded(max_pixels)
    else:
        try:
            with zipfile.ZipFile(store.path(shard.artifact)) as archive:
                if len(archive.filelist) != shard.count:
                    raise zipfile.BadZipFile(f"it does not hold {shard.count} files")
                yield ImageFiles(archive.filelist, partial(_from_zip, archive)).decoded(max_pixels)
        except zipfile.BadZipFile as error:  # A client may have packed it.
            raise BadInput(f"a part of the uploaded images is damaged ({error})") from error


def _from_bucket(store: Store, image: BucketImage, max_pixels: int) -> bytes:
    check_file_size(image.size, max_pixels)
    try:
        return store.read_bytes(image.key)
    except FileNotFoundError as error:
        raise Unreadable("it has left the bucket") from error


def _from_zip(archive: zipfile.ZipFile, member: zipfile.ZipInfo, max_pixels: int) -> bytes:
    if member.comment:
        raise Unreadable(member.comment[:200].decode(errors="replace"))
    check_file_size(member.file_size, max_pixels)
    return archive.read(member)


class DataOfView:
    """The images, texts or arrays behind the rows of a view. The data may hold more, and less."""

    def __init__(self, view: View, dataset: Dataset, context: StepContext) -> None:
        self.shards, self._context = dataset.shards, context
        self.places: Sequence[int] = range(len(view))
        """Each row's place in the data, or NOWHERE."""
        if view.objects and (names := read_inventory(dataset, "", context.store).objects):
            place_of = {name: place for place, name in enumerate(names)}
            self.places = [place_of.get(name, NOWHERE) for name in view.objects]

    def read(self, rows: Sequence[int]) -> Iterator[tuple[int, Any]]:
        """Each readable row with its object, in the data's order. Other shards are not fetched."""
        rows_at: dict[int, list[int]] = {}
        for row in rows:
            rows_at.setdefault(self.places[row], []).append(row)
        places = np.array(sorted(rows_at), np.int64)
        starts = accumulate((shard.count for shard in self.shards), initial=0)
        for shard, start in zip(self.shards, starts, strict=False):
            if len(inside := places[(start <= places) & (places < start + shard.count)]):
                with open_shard(shard, self._context) as objects:
                    for at, found in readable(objects, (inside - start).tolist()):
                        own = np.array(found) if isinstance(found, np.ndarray) else found
                        yield from ((row, own) for row in rows_at[start + at])

    def texts(self) -> list[str]:
        """The text of every row, which is empty where the data lacks it."""
        found = dict(self.read(rows := range(len(self.places))))
        return [found.get(row, "") for row in rows]
