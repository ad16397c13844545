"""Making batches of images ahead of the model: on threads, or for a GPU in processes."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import Image

from conceptviews.extraction.appearance import appearance_of
from conceptviews.extraction.data.images import Decoder, Images, Unreadable, first_images
from conceptviews.extraction.data.preprocessing import ImageFeed
from conceptviews.extraction.data.workers import map_in_workers
from conceptviews.extraction.models.network import Transform, runs
from conceptviews_shared.threads import thread_pools

# A GPU's batch is decoded in parts, so that even a small shard keeps all the decoders busy.
_PARTS, _LARGEST_PART = 16, 16
_READERS = 4

A = TypeVar("A")
B = TypeVar("B")


class Batch(NamedTuple):
    values: Any
    """An array, or whatever else a network takes. None if no image was readable."""
    skipped: Mapping[int, str] = {}
    appearance: np.ndarray | None = None
    """Of each image, the skipped ones too."""


@dataclass(frozen=True)
class Preparation:
    """Makes a batch of the images at some places, by the transform or else as `feed` says."""

    feed: ImageFeed
    transform: Transform | None = None

    def __call__(self, decoders: Mapping[int, Decoder]) -> Batch:
        rows, skipped = [], {}

        def decoded() -> Iterator[tuple[int, Image.Image]]:
            for at, (place, decoder) in enumerate(decoders.items()):
                try:
                    yield at, (image := decoder())
                    rows.append((self.transform or self.feed.pixels)(image))
                except Unreadable as cause:
                    skipped[place] = str(cause)

        looks = appearance_of(decoded(), len(decoders))
        finish = np.asarray if self.transform else self.feed.batch
        return Batch(finish(np.stack(rows)) if rows else None, skipped, looks)


def image_batches(images: Images, size: int, threads: int, prepare: Preparation) -> Iterator[Batch]:
    """A batch of each run of `size` images, in order."""
    parts = (
        {place: partial(images.__getitem__, place) for place in run}
        for run in runs(range(len(images)), size)
    )
    return map_ahead(prepare, parts, threads, _use_one_core)


def gpu_batches(images: Images, size: int, threads: int, prepare: Preparation) -> Iterator[Batch]:
    """As `image_batches`, at a GPU's pace, which threads miss as they wait for Python's lock."""

    def fetched(places: Sequence[int]) -> dict[int, Decoder]:
        return {place: images.fetch(place) for place in places}

    def joined(count: int) -> Batch:
        values, skipped, looks = zip(*islice(parts, count), strict=True)
        values = tuple(each for each in values if each is not None)
        causes = {place: cause for each in skipped for place, cause in each.items()}
        return Batch(np.concatenate(values) if values else None, causes, np.concatenate(looks))

    small = min(-(-size // _PARTS), _LARGEST_PART)
    places = runs(range(len(images)), small)
    found = None
    if len(places) > 2 and (first := next(first_images(images), None)):
        trial = partial(prepare, {0: first.copy})
        found = map_in_workers(prepare, map_ahead(fetched, places, _READERS), threads, trial)
    parts = found or image_batches(images, small, threads, prepare)
    # Another thread gathers the parts, since this one feeds the GPU.
    yield from map_ahead(joined, map(len, runs(places, -(-size // small))), 1)
    next(parts, None)  # Workers are kept for the next shard only when they have come to the end.


def _use_one_core() -> None:
    """Keep a transform's PyTorch operations on this thread, as in a DataLoader's workers.

    Each decoder would otherwise start a thread for every core. OpenMP's limit is a thread's own.
    """
    if torch := sys.modules.get("torch"):
        torch.get_num_threads()  # PyTorch sets the limit itself on a thread's first call.
        thread_pools().select(user_api="openmp").limit(limits=1)


def map_ahead(
    work: Callable[[A], B],
    items: Iterable[A],
    threads: int,
    start: Callable[[], None] | None = None,
) -> Iterator[B]:
    """In order. A pool's own `map` would take in all the items, and hold all the results."""
    ahead: deque[Future[B]] = deque()
    with ThreadPoolExecutor(threads, initializer=start) as pool:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
