"""Reading objects back from shards."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import numpy as np
from PIL import Image

from conceptviews.extraction.data.images import MAX_BYTES_A_PIXEL, Unreadable, decode
from conceptviews_shared.messages.extraction import BucketImages, DataIndex, Dataset, Shard
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.view import View

ImageReader = Callable[[int], Image.Image]
"""The image at a place in a shard. Raises Unreadable, and may be called from several threads."""


def read_array(shard: Shard, context: StepContext) -> np.ndarray:
    return np.load(context.store.path(shard.artifact), mmap_mode="r")


@contextmanager
def open_images(shard: Shard, context: StepContext) -> Iterator[ImageReader]:
    max_pixels = context.settings.max_pixels
    if shard.kind == "bucket":
        images = context.store.get_message(shard.artifact, BucketImages).images

        def fetch(place: int) -> Image.Image:
            if images[place].size > max_pixels * MAX_BYTES_A_PIXEL:
                raise Unreadable("its file is too large (CONCEPTVIEWS_MAX_PIXELS)")
            try:
                return decode(context.store.read_bytes(images[place].key), max_pixels)
            except FileNotFoundError as error:
                raise Unreadable("it has left the bucket") from error

        yield fetch
        return
    with zipfile.ZipFile(context.store.path(shard.artifact)) as archive:

        def unpack(place: int) -> Image.Image:
            if cause := archive.filelist[place].comment:
                raise Unreadable(cause.decode())
            return decode(archive.read(archive.filelist[place]), max_pixels)

        yield unpack


def positions(view: View, index: DataIndex, rows: Sequence[int]) -> list[int]:
    """Where rows of a view lie in its data, which also holds the images that were skipped."""
    if not (view.objects and index.objects):
        return list(rows)
    position_of = {name: position for position, name in enumerate(index.objects)}
    return [position_of[view.objects[row]] for row in rows]


def read_objects(
    dataset: Dataset, wanted: Sequence[int], context: StepContext
) -> Iterator[tuple[int, Image.Image | np.ndarray]]:
    """Readable objects with their positions, in the data's order. Other shards are not fetched."""
    chosen = np.unique(wanted)
    starts = accumulate((shard.count for shard in dataset.shards), initial=0)
    for shard, start in zip(dataset.shards, starts, strict=False):
        inside = chosen[(start <= chosen) & (chosen < start + shard.count)].tolist()
        if inside and shard.kind == "array":
            array = read_array(shard, context)
            yield from ((position, np.array(array[position - start])) for position in inside)
        elif inside:
            with open_images(shard, context) as read:
                yield from ((position, read(position - start)) for position in inside)
