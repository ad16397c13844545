"""How images look, in a few measures that a person can read."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from conceptviews.extraction.thumbnails import as_picture
from conceptviews_shared.views.base import APPEARANCE

_SIDE = 128
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def measure(image: Image.Image) -> tuple[float, ...]:
    """The fields of `APPEARANCE`. Those of the pixels are on a scale of 100."""
    width, height = image.size
    small = image.resize((min(width, _SIDE), min(height, _SIDE)), Image.Resampling.BOX, None, 1)
    red, green, blue = planes = np.array(small.convert("RGB").split(), np.float32) / 2.55
    grey = red * _LUMA[0] + green * _LUMA[1] + blue * _LUMA[2]
    # Blur takes more from the second differences than from the first, at any contrast.
    steps = [np.diff(each) for each in (grey, grey.T)]
    edges, bends = (sum(np.abs(np.diff(each, order)).sum() for each in steps) for order in (0, 1))
    r, g, b = planes.mean(axis=(1, 2))
    # Contrast is relative, or a dark image would be called flat.
    contrast = 100 * grey.std() / (grey.mean() + 1)
    looks = grey.mean(), contrast, 50 * bends / (edges + 1e-3), np.ptp(planes, axis=0).mean()
    return *looks, r - b, g - (r + b) / 2, min(width, height), width / height


def appearance_of(
    pictures: Iterable[tuple[int, Image.Image | np.ndarray]], rows: int
) -> np.ndarray:
    """A record for each row, which is NaN where the numbered pictures have none."""
    table = np.full(rows, np.nan, APPEARANCE)
    for row, found in pictures:
        if picture := as_picture(found) if isinstance(found, np.ndarray) else found:
            table[row] = measure(picture)
    return table
