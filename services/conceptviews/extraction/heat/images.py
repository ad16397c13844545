"""Ways to find where in an image its features come from, the most trustworthy first.

If the view is the mean of a feature map A over its positions p, then a feature d · a is the mean of
d · A[p], and that is its map (Zhou and others, 2016). The other ways estimate it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from conceptviews.extraction.forward import as_input, batch_size, checked_activations, tapped_values
from conceptviews.extraction.models.graph import FeatureMap
from conceptviews.extraction.models.network import Network
from conceptviews_shared.heat import Method

FINEST_GRID = 16
_OCCLUDED_GRID, _OCCLUDED_WINDOW = 8, 2
OCCLUSION_PASSES = 2 * ((_OCCLUDED_GRID - _OCCLUDED_WINDOW + 1) ** 2 + 1)
# A transformer's class token and registers come before its patches.
_MOST_EXTRA_TOKENS = 8


class Traced(NamedTuple):
    activations: np.ndarray
    """What the image's row of the view must be, if the maps are right."""
    maps: np.ndarray
    """Features × rows × columns. A value above 0 raises the feature."""


@dataclass(frozen=True)
class Tracer:
    """Each way takes one object of the input and features × neurons. It may give None."""

    network: Network
    usual: np.ndarray
    """The view's mean."""

    def ways(self) -> list[tuple[Method, Callable[[np.ndarray, np.ndarray], Traced | None]]]:
        return [
            ("exact", self.at_the_tap),
            ("exact", self.before_pooling),
            ("gradient", self.by_gradients),
            ("occlusion", self.by_hiding_features),
            ("occlusion", self.by_hiding_pixels),
        ]

    def at_the_tap(self, x: np.ndarray, directions: np.ndarray) -> Traced | None:
        values = tapped_values(self.network, as_input(self.network, x[None]))[0][0]
        return self._projected(values, x, directions)

    def before_pooling(self, x: np.ndarray, directions: np.ndarray) -> Traced | None:
        found = self._feature_map(x)
        return self._projected(found.values, x, directions) if found else None

    def by_gradients(self, x: np.ndarray, directions: np.ndarray) -> Traced | None:
        """Gradient times value at each position, as HiResCAM (Draelos and Carin, 2020)."""
        if not (found := self.network.gradients(self._batch(x), directions)):
            return None
        activations, values, slopes = found
        if (places := _places(values, x)) is None:
            return None
        values, slopes = _flat(values)[places], slopes.reshape(len(slopes), -1, values.shape[-1])
        above_median = values - np.median(values, axis=(0, 1))
        return Traced(activations, np.vecdot(slopes[:, places], above_median))

    def by_hiding_features(self, x: np.ndarray, directions: np.ndarray) -> Traced | None:
        """Only the layers after the last feature map run again."""
        found = self._feature_map(x)
        if not found or not found.finish or (places := _places(found.values, x)) is None:
            return None
        finish, shape = found.finish, found.values.shape

        def activations(batch: np.ndarray) -> np.ndarray:
            return finish(batch.reshape(-1, *shape)).reshape(len(batch), -1)

        values = _flat(found.values)
        maps = hide_cells(values, places, lambda b: activations(b) @ directions.T, FINEST_GRID, 1)
        # Nothing but a class token may count by then.
        hidden = values.copy()
        hidden[places] = 0
        whole, without = activations(np.stack([values, hidden]))
        return None if np.allclose(whole, without) else Traced(whole, maps)

    def by_hiding_pixels(self, x: np.ndarray, directions: np.ndarray) -> Traced:
        """As Zeiler and Fergus, 2014."""
        numbers = as_image(np.arange(x.size).reshape(x.shape))
        back = np.argsort(numbers, axis=None)

        def activations(batch: np.ndarray) -> np.ndarray:
            inputs = batch.reshape(len(batch), -1)[:, back].reshape(-1, *x.shape)
            return checked_activations(self.network, inputs).activations

        values = _flat(as_input(self.network, x).ravel()[numbers])
        places = np.arange(len(values)).reshape(numbers.shape[:2])
        maps = hide_cells(
            values,
            places,
            lambda b: activations(b) @ directions.T,
            _OCCLUDED_GRID,
            _OCCLUDED_WINDOW,
        )
        return Traced(activations(values[None])[0], maps)

    def last_feature_map(self, x: np.ndarray) -> np.ndarray | None:
        """Rows × columns × channels, as they lie over the image."""
        if not (found := self._feature_map(x)) or (places := _places(found.values, x)) is None:
            return None
        return _flat(found.values)[places]

    def _projected(
        self, values: np.ndarray, x: np.ndarray, directions: np.ndarray
    ) -> Traced | None:
        if values.shape[-1] != len(self.usual) or (places := _places(values, x)) is None:
            return None
        values = _flat(values).astype(np.float32)
        maps = np.einsum("yxn,fn->fyx", values[places] - self.usual, directions)
        return Traced(values.mean(axis=0), maps)

    def _feature_map(self, x: np.ndarray) -> FeatureMap | None:
        return self.network.feature_map(self._batch(x))

    def _batch(self, x: np.ndarray) -> np.ndarray:
        return as_input(self.network, np.repeat(x[None], self.network.batch_size or 1, axis=0))


def hide_cells(
    values: np.ndarray,
    places: np.ndarray,
    features: Callable[[np.ndarray], np.ndarray],
    cells: int,
    window: int,
) -> np.ndarray:
    """Features × rows × columns, on a grid of at most `cells` a side.

    `values` are positions × channels, and `places` lays positions out in rows and columns. A window
    of cells at a time takes each channel's median, and a cell gets the mean loss of its windows.
    A saturated feature loses nothing when only a part of its cause is hidden, so that loss is
    averaged with what the window gains when all else is hidden.
    """
    ys, xs = (np.linspace(0, n, min(n, cells) + 1).round().astype(int) for n in places.shape)
    corners = list(product(range(len(ys) - window), range(len(xs) - window)))
    hidden = [places[ys[y] : ys[y + window], xs[x] : xs[x + window]].ravel() for y, x in corners]
    blank, size = np.median(values[places.ravel()], axis=0), batch_size(values.shape)
    parts, results = [hidden[0][:0], *hidden], []
    for start in range(0, len(parts), size):
        batch = np.repeat(values[None], len(run := parts[start : start + size]), axis=0)
        alone = np.full_like(batch, blank)
        for at, part in enumerate(run):
            batch[at, part], alone[at, part] = blank, values[part]
        results.append((features(batch) - features(alone)) / 2)
    whole, *without = np.concatenate(results)
    losses = np.zeros((len(whole), len(ys) - 1, len(xs) - 1))
    windows = np.zeros(losses.shape[1:])
    for (y, x), part, left in zip(corners, hidden, without, strict=True):
        losses[:, y : y + window, x : x + window] += (whole - left)[:, None, None] / len(part)
        windows[y : y + window, x : x + window] += 1
    return losses / windows


def as_image(x: np.ndarray) -> np.ndarray:
    """Rows × columns × channels, for an object that `as_picture` can draw."""
    x = x.squeeze()
    return np.moveaxis(x, 0, -1) if x.ndim == 3 and len(x) == 3 else np.atleast_3d(x)


def _flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, values.shape[-1])


def _places(values: np.ndarray, x: np.ndarray) -> np.ndarray | None:
    """The numbers of a map's positions, as they lie over the image."""
    numbers = np.arange(values[..., 0].size)
    if values.ndim == 3 and min(values.shape[:2]) > 1:
        return numbers.reshape(values.shape[:2])
    if values.ndim != 2 or x.ndim != 3:
        return None
    height, width = as_image(x).shape[:2]
    for patch in range(2, min(height, width) // 2 + 1):
        rows, columns = height // patch, width // patch
        extra = len(numbers) - rows * columns
        if not (height % patch or width % patch) and 0 <= extra <= _MOST_EXTRA_TOKENS:
            return numbers[extra:].reshape(rows, columns)
    return None
