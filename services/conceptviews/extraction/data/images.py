"""Decoding image files, on threads ahead of the model, and keeping them for the next model."""

import io
import sys
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps

from conceptviews_shared.threads import thread_pools

# Content picks among these. Pillow's other readers include one that runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000")
# HEIC is here to be listed as skipped, not passed over.
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "jpg jpeg jpe jfif png webp bmp gif tif tiff ppm pgm pbm avif jp2 heic".split()  # noqa: SIM905
)
# The uncompressed size of a pixel of four 16-bit channels.
MAX_BYTES_A_PIXEL = 8

# The key in `Image.info` of the image as its file holds it, where that is not as it is shown.
_STORED = "as stored"

A = TypeVar("A")
B = TypeVar("B")


class Unreadable(Exception):
    """Its message says why, and is the same on every run."""


@dataclass(frozen=True)
class Images:
    """A sequence of images, each of which is decoded when it is asked for."""

    read: Callable[[int], Image.Image]
    """Gives the image at a place or raises Unreadable. It may be called from several threads."""
    count: int

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, place: int) -> Image.Image:
        return self.read(place)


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


class Batch(NamedTuple):
    values: Any
    """An array, or whatever else a network takes. None if no image was readable."""
    skipped: Mapping[int, str] = {}


def image_batches(
    images: Images,
    size: int,
    threads: int,
    pixels: Callable[[Image.Image], np.ndarray],
    finish: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> Iterator[Batch]:
    """`finish` of the stacked `pixels` of each run of `size` images, in order."""

    def prepare(start: int) -> Batch:
        rows, skipped = [], {}
        for place in range(start, min(start + size, len(images))):
            try:
                rows.append(pixels(images[place]))
            except Unreadable as cause:
                skipped[place] = str(cause)
        return Batch(finish(np.stack(rows)) if rows else None, skipped)

    return map_ahead(prepare, range(0, len(images), size), threads, _use_one_core)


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

        return Images(kept_or_read, len(images))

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
