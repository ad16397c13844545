"""Decoding images on threads, a few batches ahead of the model."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from conceptviews.extraction.data.images import Unreadable

ImageReader = Callable[[int], Image.Image]
"""The image at a place in a shard. Raises Unreadable, and may be called from several threads."""

A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True)
class Batch:
    values: Any
    """An array, or whatever else a network takes. None if no image was readable."""
    skipped: dict[int, str]


def image_batches(
    read: ImageReader,
    count: int,
    size: int,
    threads: int,
    pixels: Callable[[Image.Image], np.ndarray],
    finish: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Iterator[Batch]:
    """`finish` of the stacked `pixels` of each run of `size` images, in order."""

    def prepare(start: int) -> Batch:
        rows, skipped = [], {}
        for place in range(start, min(start + size, count)):
            try:
                rows.append(pixels(read(place)))
            except Unreadable as cause:
                skipped[place] = str(cause)
        return Batch(finish(np.stack(rows)) if rows else None, skipped)

    return map_ahead(prepare, range(0, count, size), threads)


def map_ahead(work: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """In order. A pool's own `map` would take in all the items, and hold all the results."""
    ahead: deque[Future[B]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
