"""A data set in the store: its inventory, and the shards that hold its images, texts or arrays."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import numpy as np
from PIL import Image

from conceptviews.extraction.data.images import ImageReader, Unreadable, check_file_size, decode
from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.joining import NOWHERE
from conceptviews.extraction.passes import Objects, objects_at
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.sources import Resource
from conceptviews_shared.messages.views import DataIndex, Dataset, Shard
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.labels import LabelledObjects
from conceptviews_shared.views.view import View


class BucketImage(Record):
    key: str
    size: int
    modified: float


class BucketImages(Record):
    images: list[BucketImage]


def stored_dataset(shards: list[Shard], data: Inventory, store: Store) -> Dataset:
    classes, labels = list(data.labelled.classes), data.labelled.labels
    index = DataIndex(
        objects=data.objects,
        labels=labels.tolist(),
        metadata=data.metadata,
        unmatched=data.unmatched,
        has_order=data.has_order,
    )
    unused = np.setdiff1d(np.arange(len(classes)), labels)
    in_folders = any(notice.code == "empty_classes" for notice in data.notices)
    return Dataset(
        shards=shards,
        index=store.put_message(index),
        classes=classes,
        numbered=data.labelled.numbered,
        empty_classes=[classes[at] for at in unused] if in_folders else [],
        notices=data.notices,
    )


def read_inventory(dataset: Dataset, name: str, store: Store) -> Inventory:
    index = store.get_message(dataset.index, DataIndex)
    labelled = LabelledObjects(dataset.classes, np.array(index.labels, np.int64), dataset.numbered)
    return Inventory(
        name,
        index.objects,
        labelled,
        dataset.notices,
        index.metadata,
        index.unmatched,
        index.has_order,
    )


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
        yield np.load(store.path(shard.artifact), mmap_mode="r")
    elif shard.kind == "texts":
        yield json.loads(store.get_bytes(shard.artifact))
    elif shard.kind == "bucket":
        yield _bucket_reader(shard, max_pixels, store), shard.count
    else:
        with _zip_reader(shard, max_pixels, store) as read:
            yield read, shard.count


def _bucket_reader(shard: Shard, max_pixels: int, store: Store) -> ImageReader:
    images = store.get_message(shard.artifact, BucketImages).images

    def fetch(place: int) -> Image.Image:
        check_file_size(images[place].size, max_pixels)
        try:
            return decode(store.read_bytes(images[place].key), max_pixels)
        except FileNotFoundError as error:
            raise Unreadable("it has left the bucket") from error

    return fetch


@contextmanager
def _zip_reader(shard: Shard, max_pixels: int, store: Store) -> Iterator[ImageReader]:
    try:
        with zipfile.ZipFile(store.path(shard.artifact)) as archive:

            def unpack(place: int) -> Image.Image:
                if (member := archive.filelist[place]).comment:
                    raise Unreadable(member.comment[:200].decode(errors="replace"))
                check_file_size(member.file_size, max_pixels)
                return decode(archive.read(member), max_pixels)

            if len(archive.filelist) != shard.count:
                raise zipfile.BadZipFile(f"it does not hold {shard.count} files")
            yield unpack
    except zipfile.BadZipFile as error:  # A client may have packed it.
        raise BadInput(f"a part of the uploaded images is damaged ({error})") from error


class DataOfView:
    """The images, texts or arrays behind the rows of a view. The data may hold more, and less."""

    def __init__(self, view: View, dataset: Dataset, context: StepContext) -> None:
        self.shards, self._context = dataset.shards, context
        self.places: Sequence[int] = range(len(view))
        """Each row's place in the data, or NOWHERE."""
        if view.objects and (names := context.store.get_message(dataset.index, DataIndex).objects):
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
                    for at, found in objects_at(objects, (inside - start).tolist()):
                        own = np.array(found) if isinstance(found, np.ndarray) else found
                        yield from ((row, own) for row in rows_at[start + at])

    def texts(self) -> list[str]:
        """The text of every row, which is empty where the data lacks it."""
        found = dict(self.read(rows := range(len(self.places))))
        return [found.get(row, "") for row in rows]
