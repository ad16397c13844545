"""Decoding images on threads, a few batches ahead of the model."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from PIL import Image

from conceptviews.extraction.data.images import Unreadable
from conceptviews.extraction.data.shards import ImageReader


@dataclass(frozen=True)
class Batch:
    values: np.ndarray | None
    """None if no image was readable."""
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

    ahead: deque[Future[Batch]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, count, size):
            ahead.append(pool.submit(prepare, start))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
