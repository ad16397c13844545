"""How images look, in a few measures that a person can read."""

from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from math import prod
from operator import itemgetter

import numpy as np
from PIL import Image

from conceptviews.extraction.thumbnails import as_pixels
from conceptviews_shared.views.base import APPEARANCE

_SIDE = 128
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
# NumPy takes longer to start on a small image than to measure it, so those are measured together.
_PIXELS_AT_ONCE = 2**16


def _shrunk(found: Image.Image | np.ndarray) -> tuple[tuple[int, int], bytes] | None:
    """A picture's size, and its RGB pixels with at most `_SIDE` on a side."""
    if isinstance(found, np.ndarray):
        if (pixels := as_pixels(found)) is None:
            return None
        if max(size := (pixels.shape[1], pixels.shape[0])) <= _SIDE:
            return size, (pixels if pixels.ndim == 3 else pixels.repeat(3)).tobytes()
        found = Image.fromarray(pixels)
    small = found.resize(_fitted(*found.size), Image.Resampling.BOX, None, 1)
    return found.size, small.convert("RGB").tobytes()


def _fitted(width: int, height: int) -> tuple[int, int]:
    return min(width, _SIDE), min(height, _SIDE)


def _measures(size: tuple[int, int], images: Sequence[bytes]) -> np.ndarray:
    """A row of the fields of `APPEARANCE` for each. Those of the pixels are on a scale of 100."""
    (width, height), count = size, len(images)
    pixels = np.frombuffer(b"".join(images), np.uint8).reshape(count, -1, 3)
    red, green, blue = planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C") / 2.55
    grey = red * _LUMA[0] + green * _LUMA[1] + blue * _LUMA[2]
    # Blur takes more from the second differences than from the first, at any contrast.
    tables = grey.reshape(count, *_fitted(height, width))
    steps = [(np.diff(tables, axis=axis), axis) for axis in (1, 2)]
    edges, bends = (
        sum(np.abs(np.diff(each, order, axis)).reshape(count, -1).sum(1) for each, axis in steps)
        for order in (0, 1)
    )
    (r, g, b), brightness = planes.mean(axis=2), grey.mean(axis=1)
    # Contrast is relative, or a dark image would be called flat.
    contrast = 100 * grey.std(axis=1) / (brightness + 1)
    looks = brightness, contrast, 50 * bends / (edges + 1e-3), np.ptp(planes, axis=0).mean(axis=1)
    shape = np.tile([min(width, height), width / height], (count, 1))
    return np.column_stack([*looks, r - b, g - (r + b) / 2, shape])


def appearance_of(
    pictures: Iterable[tuple[int, Image.Image | np.ndarray]], rows: int
) -> np.ndarray:
    """A record for each row, which is NaN where the numbered pictures have none."""
    table = np.full(rows, np.nan, APPEARANCE)
    shrunk = ((row, *small) for row, found in pictures if (small := _shrunk(found)))
    for size, alike in groupby(shrunk, itemgetter(1)):
        while run := list(islice(alike, _PIXELS_AT_ONCE // prod(size) + 1)):
            places, _, images = zip(*run, strict=True)
            table[list(places)] = list(map(tuple, _measures(size, images)))
    return table
