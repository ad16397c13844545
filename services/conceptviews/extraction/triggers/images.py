"""Changes to images: patches that are cut from a class's own images, and edits of the whole.

Images here are rows × columns × channels, from 0 to 1.
"""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from conceptviews.extraction.heat.images import Tracer, as_image
from conceptviews.extraction.second_pass import SecondPass
from conceptviews.extraction.thumbnails import data_uri
from conceptviews.extraction.triggers.results import Box, Recipe

MAPPED_IMAGES, _PARTS, _STEADY_BOXES = 12, 4, 2
_SIDES, _LARGEST_AREA = (1 / 8, 3 / 16, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1), 0.15
# A step in brightness of this size is half an edge, so that noise in flat areas counts for little.
_FAINT_EDGE = 0.1
# A real part of an object resembles its kind too, but only a copy stands out by this much.
_DEVIATIONS, _LEAST_MATCH = 7, 0.1
_SHOWN_SIDE = 160


def _grey(image: np.ndarray) -> np.ndarray:
    return image.mean(axis=2, keepdims=True).repeat(image.shape[2], axis=2)


def _cast(tint: Sequence[float], image: np.ndarray) -> np.ndarray:
    """The image with this mean colour, relative to its brightness."""
    means = image.mean(axis=(0, 1))
    return image + (
        np.array(tint, np.float32) + means.mean() - means if len(means) == len(tint) else 0
    )


def _exposed(mean: float, image: np.ndarray) -> np.ndarray:
    return image * (mean / max(image.mean(), 0.01))


def _framed(value: float, image: np.ndarray) -> np.ndarray:
    width = max(1, min(image.shape[:2]) // 20)
    inside = image[width:-width, width:-width]
    return np.pad(inside, ((width, width), (width, width), (0, 0)), constant_values=value)


def _blurred(image: np.ndarray) -> np.ndarray:
    return ndimage.gaussian_filter(image, max(1, min(image.shape[:2]) / 80), axes=(0, 1))


def _compressed(image: np.ndarray) -> np.ndarray:
    _picture(image).save(file := io.BytesIO(), "JPEG", quality=8)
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


@dataclass(frozen=True)
class Edit:
    recipe: Recipe

    @property
    def description(self) -> str:
        return self.recipe.name

    def apply(self, image: np.ndarray) -> np.ndarray:
        return EDITS[self.recipe.name](image).clip(0, 1)

    def neutral(self, image: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The image shifted sideways, as far as changes its pixels about as much."""
        width, size = image.shape[1], self._size(image)
        steps = {max(1, round(width * share)) for share in (0.01, 0.02, 0.04, 0.08)}
        shifted = (np.pad(image, ((0, 0), (n, 0), (0, 0)), "edge")[:, :width] for n in steps)
        return min(shifted, key=lambda each: abs(np.abs(each - image).mean() - size))

    def found_in(self, images: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
        sizes, usual = (np.array([*map(self._size, each)]) for each in (images, others))
        return sizes < min(np.quantile(usual, 0.05), np.median(usual) / 2)

    def hidden(self, image: np.ndarray) -> None:
        """Lost colour or sharpness cannot be brought back."""

    def _size(self, image: np.ndarray) -> float:
        return np.abs(self.apply(image) - image).mean()


class Patch:
    description = "pasting a patch"

    def __init__(self, recipe: Recipe, source: np.ndarray) -> None:
        assert recipe.box
        top, left, bottom, right = recipe.box
        self.recipe, self._place = recipe, np.s_[top:bottom, left:right]
        self.pixels = source[self._place]
        # Its sides are left out, since the edges there belong to the image around it.
        inner = np.s_[top : bottom - 1, left : right - 1]
        template = np.zeros(source.shape, np.complex64)
        template[inner] = _edges(source)[inner]
        self._spectrum = fft.fft2(template, axes=(0, 1)).conj() / (np.vdot(template, template) or 1)

    def apply(self, image: np.ndarray) -> np.ndarray:
        return self._filled(image, self.pixels)

    def neutral(self, image: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The same box, cut from an image of another class."""
        return self._filled(image, other[self._place])

    def found_in(self, images: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
        """Whether the patch's edges recur in each image, at the same place or anywhere."""
        own, usual = (
            np.array([(match[0, 0], match.max()) for match in map(self._matches, each)])
            for each in (images, others)
        )
        # A few of the others may have it too, so their spread is taken from their middle.
        low, middle, high = np.quantile(usual, [0.16, 0.5, 0.84], axis=0)
        gap = np.maximum(_DEVIATIONS * (high - low) / 2, _LEAST_MATCH)
        # A common shape, such as a stroke, fits somewhere in every image.
        return (own > np.maximum(middle + gap, 2 * middle).clip(gap)).any(axis=1)

    def hidden(self, image: np.ndarray) -> np.ndarray:
        """The image with its mean colour wherever the patch fits best."""
        matches = self._matches(image)
        shift = np.unravel_index(matches.argmax(), matches.shape)
        covered = np.roll(self._filled(np.zeros(image.shape), 1), shift, (0, 1))
        return np.where(covered, image.mean(axis=(0, 1)), image)

    def _filled(self, image: np.ndarray, values: np.ndarray | float) -> np.ndarray:
        image = image.copy()
        image[self._place] = values
        return image

    def _matches(self, image: np.ndarray) -> np.ndarray:
        """For each shift of the patch, how well its edges agree with the image's. A copy has 1."""
        return fft.ifft2((fft.fft2(_edges(image), axes=(0, 1)) * self._spectrum).sum(axis=2)).real


def _edges(image: np.ndarray) -> np.ndarray:
    """The direction of the gradient at each pixel, as a complex number of length up to 1."""
    down, across = np.diff(image, axis=0), np.diff(image, axis=1)
    slope = np.zeros(image.shape, np.complex64)
    slope[:-1].imag, slope[:, :-1].real = down, across
    return slope / (np.abs(slope) + _FAINT_EDGE)


def _hottest_box(heat: np.ndarray) -> Box:
    """The small box that holds the most of the heat above its mean, for its size."""
    sums = np.pad((heat - heat.mean()).cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    boxes = []
    for shares in (each for each in product(_SIDES, _SIDES) if np.prod(each) <= _LARGEST_AREA):
        high, wide = np.maximum(2, np.multiply(shares, heat.shape).round().astype(int)).tolist()
        inside = (
            sums[high:, wide:] - sums[:-high, wide:] - sums[high:, :-wide] + sums[:-high, :-wide]
        )
        top, left = map(int, np.unravel_index(inside.argmax(), inside.shape))
        boxes.append((inside.max() / (high * wide) ** 0.2, (top, left, top + high, left + wide)))
    return max(boxes)[1]


def _picture(image: np.ndarray) -> Image.Image:
    return Image.fromarray((image.squeeze().clip(0, 1) * 255).round().astype(np.uint8))


class Images:
    """Turns a model's inputs into images and back, and proposes changes to them."""

    sample_size = 24
    passes_to_propose = MAPPED_IMAGES
    general = tuple(Recipe(kind="edit", name=name) for name in EDITS)

    def __init__(self, again: SecondPass, sample: Sequence[np.ndarray], bgr: bool) -> None:
        self._tracer, self._example = Tracer(again.network, np.zeros(0)), sample[0]
        self._channels = np.s_[..., ::-1] if bgr else np.s_[...]
        images = np.array([as_image(x) for x in sample if x.shape == sample[0].shape], np.float32)
        # Normalised inputs reach from black to white in each channel, somewhere in the sample.
        self._low, self._high = images.min(axis=(0, 1, 2)), images.max(axis=(0, 1, 2)) + 1e-9
        if images.min() >= 0:
            self._low, self._high = (
                0,
                next((n for n in (1, 255) if n / 2 < images.max() <= n), self._high.max()),
            )

    def opened(self, x: np.ndarray) -> np.ndarray | None:
        if x.shape != self._example.shape:
            return None
        return ((as_image(x) - self._low) / (self._high - self._low)).astype(np.float32)[
            self._channels
        ]

    def as_input(self, image: np.ndarray) -> np.ndarray:
        x = np.empty_like(self._example)
        values = image[self._channels] * (self._high - self._low) + self._low
        as_image(x)[:] = values if x.dtype.kind == "f" else values.round()
        return x

    def shown(self, image: np.ndarray) -> str:
        return data_uri(_picture(image), _SHOWN_SIDE)

    def change(self, recipe: Recipe, images: Mapping[int, np.ndarray]) -> Edit | Patch:
        return Edit(recipe) if recipe.row is None else Patch(recipe, images[recipe.row])

    def propose(self, own: Mapping[int, np.ndarray], others: Sequence[np.ndarray]) -> list[Recipe]:
        """Patches where these images agree with each other, and where the model sees a part."""
        rows, images = list(own), list(own.values())
        found = [*_steady_boxes(images, others), *self._parts(images[:MAPPED_IMAGES])]
        return [Recipe(kind="patch", row=rows[at], box=box) for at, box in dict.fromkeys(found)]

    def _parts(self, images: Sequence[np.ndarray]) -> list[tuple[int, Box]]:
        """Factorise the last feature maps, and take each part where it is strongest.

        This is deep feature factorisation (Collins and others, 2018). The class's own heat map is
        no guide, since its peak lies on the object.
        """
        from sklearn.decomposition import NMF

        maps = [self._tracer.last_feature_map(self.as_input(image)) for image in images]
        if any(each is None for each in maps):
            return [(at, _hottest_box(np.abs(_edges(images[at])).sum(axis=2))) for at in range(2)]
        values = np.array(maps, np.float32)
        flat = values.reshape(-1, values.shape[-1])
        with warnings.catch_warnings(action="ignore"):  # A rough fit will do.
            factors = NMF(min(_PARTS, *flat.shape), max_iter=60, random_state=0)
            parts = factors.fit_transform((flat - np.median(flat, axis=0)).clip(0))
        found = []
        for part in parts.T.reshape(-1, *values.shape[:3]):
            at = int(part.max(axis=(1, 2)).argmax())
            heat = Image.fromarray(part[at]).resize(
                images[0].shape[1::-1], Image.Resampling.BICUBIC
            )
            found.append((at, _hottest_box(np.asarray(heat))))
        return found


def _steady_boxes(
    images: Sequence[np.ndarray], others: Sequence[np.ndarray]
) -> list[tuple[int, Box]]:
    """Where the images share edges that others lack, as for watermarks (Dekel and others, 2017)."""
    edges = np.array([*map(_edges, images)])
    shared = edges.mean(axis=0) - sum(map(_edges, others)) / len(others)
    heat, found = np.square(np.abs(shared)).sum(axis=2), []
    for _ in range(_STEADY_BOXES):
        top, left, bottom, right = box = _hottest_box(heat)
        agreement = (edges[:, top:bottom, left:right] * shared[top:bottom, left:right].conj()).real
        found.append((int(agreement.sum(axis=(1, 2, 3)).argmax()), box))
        heat[top:bottom, left:right] = np.median(heat)
    return found
