"""From a decoded image, or an array, to what a model takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from conceptviews.extraction.models.network import Network
from conceptviews_shared.errors import BadInput
from conceptviews_shared.preprocessing import Preprocessing

# What Keras's `image_dataset_from_directory` gives a model in training.
DEFAULTS = Preprocessing(interpolation="bilinear", channels="rgb", pixel_range=(0, 255))
_MAX_ASPECT = 16
_CROPS = (None, *(eightieths / 80 for eightieths in range(80, 39, -1)))
_SIDE = 24
_LEAST_CORRELATION = 0.9


def resized(image: Image.Image, how: Preprocessing) -> Image.Image:
    """Stretched, or to the pixel as torchvision's Resize and CenterCrop."""
    assert how.size and how.interpolation  # noqa: PT018
    (height, width), resample = how.size, Image.Resampling[how.interpolation.upper()]
    if not how.crop:
        return image.resize((width, height), resample)
    if max(image.size) > _MAX_ASPECT * min(image.size):  # A thin strip would grow to gigabytes.
        image = _centre(image, *(min(side, _MAX_ASPECT * min(image.size)) for side in image.size))
    scale = max(int(width / how.crop) / image.width, int(height / how.crop) / image.height)
    whole = int(image.width * scale + 1e-6), int(image.height * scale + 1e-6)
    return _centre(image.resize(whole, resample), width, height)


def _centre(image: Image.Image, width: int, height: int) -> Image.Image:
    left, top = round((image.width - width) / 2), round((image.height - height) / 2)
    return image.crop((left, top, left + width, top + height))


def rescaled(pixels: np.ndarray, how: Preprocessing) -> np.ndarray:
    """(black + pixels · (white - black) / 255 - mean) / std, along the last axis."""
    black, white = how.pixel_range or (0, 255)
    std = np.array(how.std or 1)
    scale, shift = (white - black) / 255 / std, (black - np.array(how.mean or 0)) / std
    values = pixels[..., ::-1] if how.channels == "bgr" else pixels
    # NumPy is slow along an axis of three, so work on whole rows of pixels.
    rows = values.reshape(-1, np.prod(values.shape[-2:])) if values.ndim > 2 else values
    scale, shift = (np.tile(v, rows.shape[-1] // v.size).astype(np.float32) for v in (scale, shift))
    rows = np.multiply(rows, scale, dtype=np.float32)
    rows += shift
    return rows.reshape(values.shape)


def _check_channels(how: Preprocessing, channels: int, name: str) -> None:
    for option, values in {"--mean": how.mean, "--std": how.std}.items():
        if values and len(values) not in (1, channels):
            raise BadInput(f"{name}: {option} has {len(values)} values for {channels} channel(s)")


def _shown(shape: tuple[int | None, ...]) -> str:
    return " × ".join("any" if size is None else str(size) for size in shape) or "single values"


@dataclass(frozen=True)
class ImageFeed:
    """How images become one network's input."""

    how: Preprocessing
    channels: int
    channel_axis: int | None
    """In one object of the input. None if it has no such axis."""

    @classmethod
    def of(cls, network: Network, asked: Preprocessing, data_name: str) -> Self:
        shape = network.input_shape
        if len(shape) == 2:
            axis, channels, sides = None, 1, shape
        elif len(shape) == 3 and shape[2] in (1, 3):
            axis, channels, sides = 2, shape[2], shape[:2]
        elif len(shape) == 3 and shape[0] in (1, 3):
            axis, channels, sides = 0, shape[0], shape[1:]
        else:
            raise BadInput(
                f"{network.name}: it takes arrays of {_shown(shape)}, which are no grey or colour "
                f"images as in {data_name}. Give its input as 'x' in an .npz file"
            )
        how = asked.over(network.preprocessing).over(DEFAULTS)
        if how.size is None and None in sides:
            raise BadInput(f"{network.name}: it takes images of any size; give --image-size")
        how = how.over(Preprocessing(size=how.size or sides))
        if not _fits(how.size or (), sides):
            raise BadInput(f"{network.name}: it takes {_shown(sides)} pixels, not --image-size")
        _check_channels(how, channels or 1, network.name)
        return cls(how, channels or 1, axis)

    def pixels(self, image: Image.Image) -> np.ndarray:
        """Height × width × channels, uint8."""
        image = image.convert("L") if self.channels == 1 else image
        return np.atleast_3d(np.asarray(resized(image, self.how)))

    def batch(self, pixels: np.ndarray) -> np.ndarray:
        values = rescaled(pixels, self.how)
        if self.channel_axis is None:
            return values[..., 0]
        return np.moveaxis(values, -1, self.channel_axis + 1)


def _fits(shape: tuple[int, ...], wanted: tuple[int | None, ...]) -> bool:
    return len(shape) == len(wanted) and all(
        size in (None, given) for given, size in zip(shape, wanted, strict=True)
    )


def array_batch(x: np.ndarray, network: Network, asked: Preprocessing, name: str) -> np.ndarray:
    """Arrays go in as they are, but for the options on values that the user gave."""
    if asked.size or asked.crop or asked.interpolation:
        raise BadInput(f"{name}: arrays are never resized; leave out the options for size and crop")
    shape = x.shape[1:]
    shapes = (shape, (*shape, 1), (1, *shape), tuple(size for size in shape if size != 1))
    if (fitting := next((s for s in shapes if _fits(s, network.input_shape)), None)) is None:
        raise BadInput(
            f"{name}: its objects are {_shown(shape)}, "
            f"but {network.name} takes {_shown(network.input_shape)}"
        )
    x = x.reshape(len(x), *fitting)
    if asked == Preprocessing():
        return x
    axis = 1 if len(fitting) == 3 and fitting[0] in (1, 3) and fitting[2] not in (1, 3) else -1
    _check_channels(asked, x.shape[axis] if len(fitting) == 3 else 1, name)
    if len(fitting) != 3:
        return rescaled(x[..., None], asked)[..., 0]
    return np.moveaxis(rescaled(np.moveaxis(x, axis, -1), asked), -1, axis)


def framing_of(pairs: Sequence[tuple[Image.Image, np.ndarray]]) -> Preprocessing | None:
    """The stretch or centre crop that turns each image into its array, channels × height × width.

    None for any other geometry, such as padding or random crops.
    """
    if not pairs or any(x.ndim != 3 or len(x) not in (1, 3) for _, x in pairs):
        return None
    fits = np.ones((len(pairs), len(_CROPS)))
    for fit, (image, x) in zip(fits, pairs, strict=True):
        (small := image.copy()).thumbnail((8 * _SIDE, 8 * _SIDE))
        grey = _grey(np.asarray(small.convert("L") if len(x) == 1 else small))
        made = _coarse(_grey(np.moveaxis(x, 0, -1)), None)
        if np.ptp(made) > 1e-4 * np.abs(made).max():  # An image of one colour fits any crop.
            parts = [_coarse(grey, _box(grey.size, x.shape[1:], crop)) for crop in _CROPS]
            with np.errstate(invalid="ignore", divide="ignore"):
                fit[:] = np.nan_to_num(np.corrcoef(made, parts)[0, 1:])
    best = int(fits.mean(axis=0).argmax())
    if fits[:, best].min() < _LEAST_CORRELATION:
        return None
    return Preprocessing(size=pairs[0][1].shape[1:], crop=_CROPS[best], interpolation="bilinear")


def _grey(values: np.ndarray) -> Image.Image:
    return Image.fromarray(np.atleast_3d(values).mean(axis=2, dtype=np.float32))


def _box(
    size: tuple[int, int], shape: Sequence[int], crop: float | None
) -> tuple[float, float, float, float] | None:
    if crop is None:
        return None
    scale = crop * min(size[0] / shape[1], size[1] / shape[0])
    left, top = max(0, size[0] - scale * shape[1]) / 2, max(0, size[1] - scale * shape[0]) / 2
    return left, top, size[0] - left, size[1] - top


def _coarse(grey: Image.Image, box: tuple[float, float, float, float] | None) -> np.ndarray:
    return np.asarray(grey.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, box)).ravel()
