"""Decoding image files, and keeping them for the next model."""

import io
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

# Content picks among these. Pillow's other readers include one that runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000")
# HEIC is here to be listed as skipped, not passed over.
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "jpg jpeg jpe jfif png webp bmp gif tif tiff ppm pgm pbm avif jp2 heic".split()  # noqa: SIM905
)
# The uncompressed size of a pixel of four 16-bit channels.
MAX_BYTES_A_PIXEL = 8
EXAMPLES = 8

# The key in `Image.info` of the image as its file holds it, where that is not as it is shown.
_STORED = "as stored"

Decoder = Callable[[], Image.Image]
"""Gives one image, or raises Unreadable."""


class Unreadable(Exception):
    """Its message says why, and is the same on every run."""


@dataclass(frozen=True)
class Images:
    """A sequence of images, each of which is decoded when it is asked for."""

    fetch: Callable[[int], Decoder]
    """Reads the file at a place. It may be called from several threads."""
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, place: int) -> Image.Image:
        return self.fetch(place)()


def readable(
    objects: Images | np.ndarray | list[str], places: Iterable[int]
) -> Iterator[tuple[int, Any]]:
    """Each of these places with its object, less the images that cannot be read."""
    for place in places:
        with suppress(Unreadable):
            yield place, objects[place]


def first_images(images: Images) -> Iterator[Image.Image]:
    """A few that are readable."""
    return islice((image for _, image in readable(images, range(len(images)))), EXAMPLES)


def is_image_name(path: str) -> bool:
    return f".{path.rpartition('.')[2].lower()}" in SUFFIXES and "." in path


def check_file_size(size: int, max_pixels: int) -> None:
    if size > max_pixels * MAX_BYTES_A_PIXEL:
        raise Unreadable("its file is too large (CONCEPTVIEWS_MAX_PIXELS)")


def decode(content: bytes, max_pixels: int) -> Image.Image:
    """The image as a viewer shows it: upright, in 8-bit RGB, and on white where transparent."""
    try:
        stored = shown = _open(content)
        if stored.width * stored.height > max_pixels:
            raise Unreadable(f"it has over {max_pixels:,} pixels (CONCEPTVIEWS_MAX_PIXELS)")
        stored.load()
        # A viewer shows the pixels whatever is wrong with the EXIF block.
        with suppress(Exception):
            if _is_turned(stored):
                shown = ImageOps.exif_transpose(stored)
        if (shown := _rgb(shown)) is not stored:
            shown.info[_STORED] = stored
        return shown
    except Unreadable:
        raise
    except Image.DecompressionBombError as error:
        raise Unreadable("it has more pixels than Pillow allows in this format") from error
    except Exception as error:  # Each of Pillow's readers fails in its own way.
        raise Unreadable("it is truncated or damaged") from error


def _open(content: bytes) -> Image.Image:
    """`Image.open`, less its limit on pixels, which could only be set for the whole process."""
    Image.init()
    for reader, accepts in (Image.OPEN[kind] for kind in _FORMATS if kind in Image.OPEN):
        if accepts and accepts(content[:16]):
            return reader(io.BytesIO(content), "")
    raise Unreadable("it is not an image in a known format")


def _is_turned(image: Image.Image) -> bool:
    return image.getexif().get(ExifTags.Base.Orientation, 1) != 1


def as_opened(image: Image.Image) -> list[Image.Image]:
    """The ways in which a data set may have opened the file of an image, the likeliest first.

    `ImageFolder` converts to RGB. That would clip an image of more than 8 bits, so a data set of
    those leaves them as they are.
    """
    if (stored := image.info.get(_STORED)) is None:
        return [image]
    both = [stored.convert("RGB"), stored]
    return both[::-1] if stored.mode.startswith(("I", "F")) else both


def upright(image: Image.Image) -> Image.Image:
    """The image, such that `as_opened` does not turn it on its side again."""
    with suppress(Exception):
        if _STORED in image.info and _is_turned(image.info[_STORED]):
            del (image := image.copy()).info[_STORED]
    return image


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255.
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


class DecodedImages:
    """Whole images whose files hold plain RGB, which models of any preprocessing can share.

    The file has no name, and so goes with the process however that ends. Once it is full, what is
    in it stays: models read the data in the same order, so the oldest image is needed first.
    """

    def __init__(self, folder: Path, room: int) -> None:
        self._file = TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._room, self._lock = room, threading.Lock()
        self._places: dict[Hashable, tuple[int, tuple[int, int]]] = {}

    def through(self, images: Images, shard: Hashable) -> Images:
        """The same images, of which only those are decoded that have not been kept."""

        def kept_or_read(place: int) -> Image.Image:
            if kept := self._places.get((shard, place)):
                return self._load(*kept)
            self._keep((shard, place), image := images[place])
            return image

        return Images(lambda place: partial(kept_or_read, place), len(images))

    def close(self) -> None:
        self._file.close()

    def _load(self, start: int, size: tuple[int, int]) -> Image.Image:
        with self._lock:
            self._file.seek(start)
            pixels = self._file.read(3 * size[0] * size[1])
        return Image.frombytes("RGB", size, pixels)

    def _keep(self, key: Hashable, image: Image.Image) -> None:
        if 3 * image.width * image.height > self._room or _STORED in image.info:
            return
        pixels = image.tobytes()
        with self._lock, suppress(OSError):  # A full disk only means decoding again.
            start = self._file.seek(0, 2)
            self._room -= len(pixels)
            if self._file.write(pixels) == len(pixels):
                self._places[key] = start, image.size
