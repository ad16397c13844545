"""Reading objects back from shards."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate

import numpy as np
from PIL import Image

from conceptviews.extraction.data.images import ImageReader, Unreadable, check_file_size, decode
from conceptviews.extraction.data.joining import NOWHERE
from conceptviews.extraction.job.messages import BucketImages
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.views import DataIndex, Dataset, Shard
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.view import View


def read_array(shard: Shard, context: StepContext) -> np.ndarray:
    return np.load(context.store.path(shard.artifact), mmap_mode="r")


def read_texts(shard: Shard, context: StepContext) -> list[str]:
    return json.loads(context.store.get_bytes(shard.artifact))


@contextmanager
def open_images(shard: Shard, context: StepContext) -> Iterator[ImageReader]:
    max_pixels = shard.max_pixels or context.settings.max_pixels
    if shard.kind == "bucket":
        images = context.store.get_message(shard.artifact, BucketImages).images

        def fetch(place: int) -> Image.Image:
            check_file_size(images[place].size, max_pixels)
            try:
                return decode(context.store.read_bytes(images[place].key), max_pixels)
            except FileNotFoundError as error:
                raise Unreadable("it has left the bucket") from error

        yield fetch
        return
    try:
        with zipfile.ZipFile(context.store.path(shard.artifact)) as archive:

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


def positions(view: View, index: DataIndex, rows: Sequence[int]) -> list[int]:
    """Where rows of a view lie in its data, or NOWHERE. The data may hold more, and less."""
    if not (view.objects and index.objects):
        return list(rows)
    position_of = {name: position for position, name in enumerate(index.objects)}
    return [position_of.get(view.objects[row], NOWHERE) for row in rows]


def read_objects(
    dataset: Dataset, wanted: Sequence[int], context: StepContext
) -> Iterator[tuple[int, Image.Image | np.ndarray]]:
    """Readable images or arrays with their positions, in order. Other shards are not fetched."""
    chosen = np.unique(wanted)
    starts = accumulate((shard.count for shard in dataset.shards), initial=0)
    for shard, start in zip(dataset.shards, starts, strict=False):
        inside = chosen[(start <= chosen) & (chosen < start + shard.count)].tolist()
        if inside and shard.kind == "array":
            array = read_array(shard, context)
            yield from ((position, np.array(array[position - start])) for position in inside)
        elif inside and shard.kind != "texts":
            with open_images(shard, context) as read:
                for position in inside:
                    with suppress(Unreadable):
                        yield position, read(position - start)


def texts_of_rows(view: View, dataset: Dataset, context: StepContext) -> list[str]:
    """The empty text for a row that the data lacks."""
    texts = [*(text for shard in dataset.shards for text in read_texts(shard, context)), ""]
    index = context.store.get_message(dataset.index, DataIndex)
    return [texts[position] for position in positions(view, index, range(len(view)))]
