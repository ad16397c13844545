"""An image file as a viewer shows it."""

import io
from contextlib import suppress

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

# Content picks among these. Pillow's other readers include one that runs Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF", "JPEG2000")
# HEIC is here to be listed as skipped, not passed over.
SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in "jpg jpeg jpe jfif png webp bmp gif tif tiff ppm pgm pbm avif jp2 heic".split()  # noqa: SIM905
)
# The uncompressed size of a pixel of four 16-bit channels.
MAX_BYTES_A_PIXEL = 8

Image.MAX_IMAGE_PIXELS = None  # The limit is ours, from the settings.


class Unreadable(Exception):
    """Its message says why, and is the same on every run."""


def is_image_name(path: str) -> bool:
    return f".{path.rpartition('.')[2].lower()}" in SUFFIXES and "." in path


def check_file_size(size: int, max_pixels: int) -> None:
    if size > max_pixels * MAX_BYTES_A_PIXEL:
        raise Unreadable("its file is too large (CONCEPTVIEWS_MAX_PIXELS)")


def decode(content: bytes, max_pixels: int) -> Image.Image:
    """Upright, in 8-bit RGB, with white behind what is transparent."""
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if image.width * image.height > max_pixels:
            raise Unreadable(f"it has over {max_pixels:,} pixels (CONCEPTVIEWS_MAX_PIXELS)")
        image.load()
        # A viewer shows the pixels whatever is wrong with the EXIF block.
        with suppress(Exception):
            ImageOps.exif_transpose(image, in_place=True)
        return _rgb(image)
    except Unreadable:
        raise
    except UnidentifiedImageError as error:
        raise Unreadable("it is not an image in a known format") from error
    except Exception as error:  # Each of Pillow's readers fails in its own way.
        raise Unreadable("it is truncated or damaged") from error


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255.
        values = np.nan_to_num(np.asarray(image, np.float32))
        white = 65535 if image.mode != "F" else 1 if values.max() <= 1 else 255
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
