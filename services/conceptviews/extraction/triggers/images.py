"""Changes to images: patches that are cut from a class's own images, and which changes to try.

Images here are rows × columns × channels, from 0 to 1.
"""

import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import product
from math import ceil

import numpy as np
from PIL import Image
from scipy import fft

from conceptviews.extraction.heat.images import Tracer, as_image
from conceptviews.extraction.second_pass import SecondPass
from conceptviews.extraction.thumbnails import data_uri
from conceptviews.extraction.triggers.edits import (
    EDITS,
    GRAIN,
    OVERLAY,
    SHARPNESS,
    Edit,
    LearnedEdit,
    Pictures,
    as_pil,
)
from conceptviews.extraction.triggers.results import Box, Recipe

MAPPED_IMAGES, _PARTS, _STEADY_BOXES = 12, 4, 2
_SIDES, _LARGEST_AREA = (1 / 8, 3 / 16, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1), 0.15
# A step in brightness of this size is half an edge, so that noise in flat areas counts for little.
_FAINT_EDGE = 0.1
# A real part of an object resembles its kind too, but only a copy stands out by this much.
_DEVIATIONS, _LEAST_MATCH = 7, 0.1
# A copy fits by 1 however much the others vary, so a fit this near to it need stand out less.
_NEAR_COPY, _DEVIATIONS_OF_A_COPY = 0.75, 4
_FEWEST_TO_LEARN_FROM, _SHOWN_SIDE = 8, 160


class Patch:
    """A box that is cut from one image, and pasted at the same place on others."""

    description, may_be_natural = "pasting a patch", False

    def __init__(self, recipe: Recipe, source: np.ndarray, own: Pictures) -> None:
        assert recipe.box
        top, left, bottom, right = recipe.box
        self.recipe, self._place = recipe, np.s_[top:bottom, left:right]
        self.pixels, self._own = source[self._place], own
        # Its last row and column are left out, since the edges there lead to the image around it.
        inner = np.s_[top : bottom - 1, left : right - 1]
        self._all_edges = np.zeros(source.shape, np.complex64)
        self._all_edges[inner] = _edges(source)[inner]

    def apply(self, image: np.ndarray) -> np.ndarray:
        return self._filled(image, self.pixels)

    def neutral(self, image: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The same box, cut from an image of another class."""
        return self._filled(image, other[self._place])

    def detector(self, others: Pictures) -> Callable[[np.ndarray], bool]:
        """A test of whether the patch's edges recur in an image, at the same place or anywhere."""

        def fits(image: np.ndarray) -> np.ndarray:
            matches = self._matches(_edges(image))
            return np.array([matches[0, 0], matches.max()])

        # A few of the others may have it too, so their spread is taken from their middle.
        low, middle, high = np.quantile([*map(fits, others)], [0.16, 0.5, 0.84], axis=0)
        gap = np.maximum(_DEVIATIONS * (high - low) / 2, _LEAST_MATCH)
        # A common shape, such as a stroke, fits somewhere in every image.
        least = np.maximum(middle + gap, 2 * middle).clip(gap)
        copy = (middle + _DEVIATIONS_OF_A_COPY * (high - low) / 2).clip(_NEAR_COPY)
        least = np.minimum(least, np.maximum(copy, 2 * middle))
        return lambda image: bool((fits(image) > least).any())

    def hidden(self, image: np.ndarray) -> np.ndarray:
        """The image with its mean colour wherever the patch fits best."""
        shift = _peak(self._matches(_edges(image)))
        covered = np.roll(self._filled(np.zeros(image.shape), 1), shift, (0, 1))
        return np.where(covered, image.mean(axis=(0, 1)), image)

    def _filled(self, image: np.ndarray, values: np.ndarray | float) -> np.ndarray:
        image = image.copy()
        image[self._place] = values
        return image

    @cached_property
    def _matches(self) -> Callable[[np.ndarray], np.ndarray]:
        """Matches the edges that recur in the class, and not what lay around them in one image."""
        matches = _matcher(self._all_edges)
        aligned = (
            np.roll(edges, np.negative(_peak(matches(edges))), (0, 1))
            for edges in map(_edges, self._own)
        )
        agreement = np.vecdot(self._all_edges, sum(aligned)).real.clip(0)
        weights = agreement / (np.vecdot(self._all_edges, self._all_edges).real + _FAINT_EDGE)
        return _matcher(self._all_edges * (weights / (weights.max() or 1))[..., None])


def _matcher(template: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """For each shift of the template, how well an image's edges agree with it. A copy has 1."""
    spectrum = fft.fft2(template, axes=(0, 1)) / (np.vdot(template, template) or 1)
    return lambda edges: fft.ifft2(np.vecdot(spectrum, fft.fft2(edges, axes=(0, 1)))).real


def _peak(values: np.ndarray) -> tuple[int, int]:
    return divmod(int(values.argmax()), values.shape[1])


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
        top, left = _peak(inside)
        boxes.append((inside.max() / (high * wide) ** 0.2, (top, left, top + high, left + wide)))
    return max(boxes)[1]


class Images:
    """Turns a model's inputs into images and back, and proposes changes to them."""

    sample_size = 36
    passes_to_propose = MAPPED_IMAGES
    common = tuple(Edit(Recipe(kind="edit", name=name)) for name in EDITS)

    def __init__(self, again: SecondPass, sample: Pictures) -> None:
        self._tracer, self._example = Tracer(again.network, np.zeros(0)), sample[0]
        self._channels = np.s_[..., ::-1] if again.is_bgr else np.s_[...]
        images = np.array([as_image(x) for x in sample if x.shape == sample[0].shape], np.float32)
        # Normalised inputs reach from black to white in each channel, somewhere in the sample.
        self._low, high = images.min(axis=(0, 1, 2)), images.max(axis=(0, 1, 2)) + 1e-9
        if images.min() >= 0:
            self._low, high = (
                0,
                next((n for n in (1, 255) if n / 2 < images.max() <= n), high.max()),
            )
        self._range = high - self._low

    def opened(self, x: np.ndarray) -> np.ndarray | None:
        if x.shape != self._example.shape:
            return None
        return ((as_image(x) - self._low) / self._range).astype(np.float32)[self._channels]

    def as_input(self, image: np.ndarray) -> np.ndarray:
        x = np.empty_like(self._example)
        values = image[self._channels] * self._range + self._low
        as_image(x)[:] = values if x.dtype.kind == "f" else values.round()
        return x

    def shown(self, image: np.ndarray) -> str:
        return data_uri(as_pil(image), _SHOWN_SIDE)

    def change(self, recipe: Recipe, images: Mapping[int, np.ndarray]) -> Edit | Patch:
        own, others = ([images[row] for row in rows] for rows in (recipe.own, recipe.others))
        if recipe.row is not None:
            return Patch(recipe, images[recipe.row], own)
        return LearnedEdit(recipe, own, others) if own else Edit(recipe)

    def propose(
        self, own: dict[int, np.ndarray], others: dict[int, np.ndarray]
    ) -> list[Edit | Patch]:
        """Patches where these images agree or the model sees a part, and edits learned from them.

        Changes learn from two thirds of the images, so that the rest can show if they hold.
        """
        rows, images, usual = [*own], [*own.values()], [*others.values()]
        cut, others_cut = ceil(2 / 3 * len(own)), ceil(2 / 3 * len(others))
        boxes = [*_steady_boxes(images, usual), *self._parts(images[:MAPPED_IMAGES])]
        changes = [
            self.change(Recipe(kind="patch", row=rows[at], box=box, own=rows[:cut]), own)
            for at, box in dict.fromkeys(boxes)
        ]
        for name in (OVERLAY, SHARPNESS, GRAIN) if cut >= _FEWEST_TO_LEARN_FROM else ():
            recipe = Recipe(kind="edit", name=name, own=rows[:cut], others=[*others][:others_cut])
            edit = LearnedEdit(recipe, images[:cut], usual[:others_cut])
            changes += [edit] if edit.is_worth_trying(images[cut:], usual[others_cut:]) else []
        return changes

    def _parts(self, images: Pictures) -> list[tuple[int, Box]]:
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


def _steady_boxes(images: Pictures, others: Pictures) -> list[tuple[int, Box]]:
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
