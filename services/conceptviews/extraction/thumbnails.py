"""Pictures of objects, for a report that must stay one file."""

import base64
import io
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from conceptviews.extraction.data.preprocessing import resized
from conceptviews_shared.preprocessing import Preprocessing

LARGE, SMALL = 256, 96
_TINY = 48
_MIN_SIDE = 4


def as_picture(x: np.ndarray) -> Image.Image | None:
    return None if (pixels := as_pixels(x)) is None else Image.fromarray(pixels)


def as_pixels(x: np.ndarray) -> np.ndarray | None:
    """The bytes that show an array with two sides, and perhaps three channels.

    Colours from 0 to 1, or as bytes, keep their brightness. Anything else is drawn between its own
    extremes.
    """
    x = x.squeeze()
    if x.ndim == 3 and x.shape[0] == 3:
        x = x.transpose(1, 2, 0)
    if x.ndim < 2 or x.shape[2:] not in ((), (3,)) or min(x.shape[:2]) < _MIN_SIDE:
        return None
    if x.ndim == 3 and x.dtype == np.uint8:
        return x
    if x.ndim == 3 and x.min() >= 0 and x.max() <= 1:
        return (x * 255.0).round().astype(np.uint8)
    values = x.astype(np.float32) - x.min()
    return (values * 255 / (values.max() or 1)).round().astype(np.uint8)


def as_seen(image: Image.Image, how: Preprocessing | None) -> Image.Image:
    """All that the model got of the image, cropped or stretched as it was for the model."""
    seen = resized(image, how) if how else image.copy()
    seen.thumbnail((LARGE, LARGE))
    return seen


def pictures_among(
    objects: Iterable[tuple[int, Image.Image | np.ndarray]], how: Preprocessing | None
) -> Iterator[tuple[int, Image.Image]]:
    """Numbered images and arrays as pictures, less those arrays that are none."""
    for place, found in objects:
        if picture := as_seen(found, how) if isinstance(found, Image.Image) else as_picture(found):
            yield place, picture


def data_uri(picture: Image.Image, side: int = LARGE) -> str:
    """The whole picture, at most `side` pixels wide and high."""
    file = io.BytesIO()
    # A tiny image keeps every pixel, and the page shows a PNG as blocks instead of a blur.
    kind = "png" if max(picture.size) <= _TINY else "webp"
    fitted = picture.copy()
    fitted.thumbnail((side, side))
    fitted.save(file, kind, quality=65, method=2)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
