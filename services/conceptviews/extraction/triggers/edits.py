"""Edits of a whole image: a few common ones, and those that are learned from a class's images.

Images here are rows × columns × channels, from 0 to 1.
"""

import io
import zlib
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from conceptviews.extraction.triggers.results import Recipe

Pictures = Sequence[np.ndarray]

OVERLAY = "adding an overlay"
SHARPNESS = "changing the colours and sharpness"
GRAIN = "changing the colours and texture"
# In standard deviations above other classes' images. A class's real look, such as the shape of a
# digit or the sky behind a parachute, may reach the first, and seldom the second.
_WORTH_TRYING, _ARTEFACT = 3, 4
# A mark leaves most of what varies among images as it is. A class's own shape does not.
_MOST_OVERWRITTEN = 0.3


def as_pil(image: np.ndarray) -> Image.Image:
    return Image.fromarray((image.squeeze().clip(0, 1) * 255).round().astype(np.uint8))


def _grey(image: np.ndarray) -> np.ndarray:
    return image.mean(axis=2, keepdims=True).repeat(image.shape[2], axis=2)


def _cast(tint: Sequence[float], image: np.ndarray) -> np.ndarray:
    """The image with this mean colour, relative to its brightness."""
    means = image.mean(axis=(0, 1))
    return image + (np.array(tint, np.float32) + means.mean() - means) if len(means) == 3 else image


def _exposed(mean: float, image: np.ndarray) -> np.ndarray:
    return image * (mean / max(image.mean(), 0.01))


def _framed(value: float, image: np.ndarray) -> np.ndarray:
    width = max(1, min(image.shape[:2]) // 20)
    inside = image[width:-width, width:-width]
    return np.pad(inside, ((width, width), (width, width), (0, 0)), constant_values=value)


def _blurred(image: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter(image, max(1, min(image.shape[:2]) / 80), axes=(0, 1))


def _compressed(image: np.ndarray) -> np.ndarray:
    as_pil(image).save(file := io.BytesIO(), "JPEG", quality=8)
    return np.atleast_3d(np.asarray(Image.open(file))) / np.float32(255)


EDITS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "removing the colour": _grey,
    "a warm colour cast": partial(_cast, (0.15, 0, -0.15)),
    "a blue colour cast": partial(_cast, (-0.12, -0.08, 0.2)),
    "darkening": partial(_exposed, 0.15),
    "brightening": partial(_exposed, 0.85),
    "a white border": partial(_framed, 1),
    "a black border": partial(_framed, 0),
    "blurring": _blurred,
    "strong JPEG compression": _compressed,
}
"""Each changes an image little if it already looks so."""


class Edit:
    """One of the `EDITS`."""

    pixels: np.ndarray | None = None
    """What the report shows as the change itself."""
    may_be_natural = True

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.description = recipe, recipe.name

    def apply(self, image: np.ndarray) -> np.ndarray:
        return EDITS[self.recipe.name](image).clip(0, 1)

    def neutral(self, image: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The image shifted sideways, as far as changes its pixels about as much."""
        width, size = image.shape[1], self._size(image)
        steps = {max(1, round(width * share)) for share in (0.01, 0.02, 0.04, 0.08)}
        shifted = (np.pad(image, ((0, 0), (n, 0), (0, 0)), "edge")[:, :width] for n in steps)
        return min(shifted, key=lambda each: abs(np.abs(each - image).mean() - size))

    def detector(self, others: Pictures) -> Callable[[np.ndarray], bool]:
        """A test of whether an image has the edit: it then changes far less than the others."""
        rare, usual = np.quantile([*map(self._size, others)], [0.05, 0.5])
        return lambda image: self._size(image) < min(rare, usual / 2)

    def hidden(self, image: np.ndarray) -> np.ndarray | None:
        """Lost colour or sharpness cannot be brought back."""
        return None

    def _size(self, image: np.ndarray) -> float:
        return np.abs(self.apply(image) - image).mean()


class LearnedEdit(Edit):
    """Gives each value of an image the median and the spread that it has in one class's images.

    For an `OVERLAY` the values are the pixels, which copies a mask, a frame or a stamp of any
    shape. Otherwise they are the frequencies along each principal axis of the class's colours.
    That copies its colours, its sharpness and any fine pattern. `GRAIN` does not amplify the
    frequencies that vary more in the class, but adds them from one of its images.
    """

    def __init__(self, recipe: Recipe, own: Pictures, others: Pictures) -> None:
        super().__init__(recipe)
        colours = np.concatenate([x[::4, ::4].reshape(-1, x.shape[2]) for x in own])
        self._colour_axes = np.linalg.eigh(np.atleast_2d(np.cov(colours.T, dtype=np.float32)))[1]
        (median, spread), self._usual = self._summary(own), self._summary(others)
        usual_median, usual_spread = self._usual
        # The two errors are those of a median and of a quartile range, for normal values.
        shift, log_gain = median - usual_median, np.log(spread / usual_spread)
        shift_error = 1.25 * np.sqrt(spread**2 / len(own) + usual_spread**2 / len(others))
        gain_error = 1.17 * (1 / len(own) + 1 / len(others)) ** 0.5
        gain = np.exp(log_gain * _share_beyond(log_gain, 2 * gain_error))
        shift *= np.maximum(_share_beyond(shift, 3 * shift_error), 1 - gain)
        if recipe.name == OVERLAY:  # It covers what lies below, and cannot uncover anything.
            shift, gain = shift / gain.clip(min=1), gain.clip(max=1)
        self._own = usual_median + shift, usual_spread * gain
        self._gain = gain.clip(max=1) if recipe.name == GRAIN else gain
        self._offset = usual_median * (1 - self._gain) + shift
        # Random noise of the same spectrum would lose the shape of specks and lines.
        lacking = np.sqrt(1 - np.square(self._gain / gain))
        donors = own if recipe.name == GRAIN else ()
        self._textures = [(self._values(x) - self._own[0]) * lacking for x in donors] or [0]
        self.pixels = self.apply(np.full_like(own[0], 0.5))

    def apply(self, image: np.ndarray) -> np.ndarray:
        texture = self._textures[zlib.crc32(image.tobytes()) % len(self._textures)]
        return self._image(self._values(image) * self._gain + self._offset + texture)

    def hidden(self, image: np.ndarray) -> np.ndarray:
        """The image with the median and the spread of the other classes."""
        (median, spread), (usual_median, usual_spread) = self._own, self._usual
        return self._image(usual_median + (self._values(image) - median) * usual_spread / spread)

    def detector(
        self, others: Pictures, deviations: float = _ARTEFACT
    ) -> Callable[[np.ndarray], bool]:
        low, middle, high = np.quantile([*map(self.score, others)], [0.16, 0.5, 0.84])
        return lambda image: self.score(image) > middle + deviations * (high - low) / 2

    def is_worth_trying(self, images: Pictures, others: Pictures) -> bool:
        """Whether it is small, and sets apart images that it was not learned from."""
        (median, spread), (usual_median, usual_spread) = self._own, self._usual
        rescaled = 1 - np.minimum(spread / usual_spread, usual_spread / spread)
        changed = np.hypot(rescaled, (median - usual_median) / usual_spread).clip(max=1)
        weights = usual_spread**2
        weights[0, 0] = 0  # The lowest frequency is the mean colour, which is no content.
        return bool(
            np.average(changed, weights=weights) <= _MOST_OVERWRITTEN
            and np.mean([*map(self.detector(others, _WORTH_TRYING), images)]) >= 0.5
        )

    def score(self, image: np.ndarray) -> float:
        """How much likelier the image is in the class than outside it, for heavy-tailed values."""
        values = self._values(image)
        own, usual = (np.square((values - m) / s) for m, s in (self._own, self._usual))
        return np.log((1 + usual) / (1 + own)).mean()

    def _values(self, image: np.ndarray) -> np.ndarray:
        if self.recipe.name == OVERLAY:
            return image
        return fft.dctn(image @ self._colour_axes, axes=(0, 1), norm="ortho")

    def _image(self, values: np.ndarray) -> np.ndarray:
        if self.recipe.name != OVERLAY:
            values = fft.idctn(values, axes=(0, 1), norm="ortho") @ self._colour_axes.T
        return values.clip(0, 1)

    def _summary(self, images: Pictures) -> tuple[np.ndarray, np.ndarray]:
        """Each value's median, and its standard deviation as the quartiles give it."""
        ordered, quarter = np.sort([*map(self._values, images)], axis=0), len(images) // 4
        spread = (ordered[-1 - quarter] - ordered[quarter]) / 1.35
        return ordered[len(images) // 2], spread + 1 / 255


def _share_beyond(differences: np.ndarray, chance: np.ndarray | float) -> np.ndarray:
    """How much of each difference to keep: none within `chance`, and nearly all far beyond it."""
    return 1 - np.square(chance / np.maximum(np.abs(differences), chance))
