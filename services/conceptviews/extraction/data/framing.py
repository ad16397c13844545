"""Which part of an image a transform of the caller's own keeps, found by looking at its results."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from conceptviews_shared.preprocessing import Preprocessing

_CROPS = (None, *(eightieths / 80 for eightieths in range(80, 39, -1)))
_SIDE = 24
_LEAST_CORRELATION = 0.9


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
