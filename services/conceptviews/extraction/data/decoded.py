"""Decoded images, kept on disk for the next model that is run on the same data."""

import threading
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from PIL import Image

from conceptviews.extraction.data.batches import ImageReader


class DecodedImages:
    """Whole RGB images, so that models of any size and preprocessing share them.

    The file has no name, and so goes with the process however that ends. Once it is full, what is
    in it stays: models read the data in the same order, so the oldest image is needed first.
    """

    def __init__(self, folder: Path, room: int) -> None:
        self._file = TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._room, self._lock = room, threading.Lock()
        self._places: dict[Hashable, tuple[int, tuple[int, int]]] = {}

    def through(self, read: ImageReader, shard: Hashable) -> ImageReader:
        """A reader that calls `read` only for images that it has not kept."""

        def kept_or_read(place: int) -> Image.Image:
            if kept := self._places.get((shard, place)):
                return self._load(*kept)
            self._keep((shard, place), image := read(place))
            return image

        return kept_or_read

    def close(self) -> None:
        self._file.close()

    def _load(self, start: int, size: tuple[int, int]) -> Image.Image:
        with self._lock:
            self._file.seek(start)
            pixels = self._file.read(3 * size[0] * size[1])
        return Image.frombytes("RGB", size, pixels)

    def _keep(self, key: Hashable, image: Image.Image) -> None:
        if 3 * image.width * image.height > self._room:
            return
        pixels = image.tobytes()
        with self._lock, suppress(OSError):  # A full disk only means decoding again.
            start = self._file.seek(0, 2)
            self._room -= len(pixels)
            if self._file.write(pixels) == len(pixels):
                self._places[key] = start, image.size
