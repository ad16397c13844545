"""The heat maps of a report, from a second pass over only the objects that it shows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice
from typing import Any

import numpy as np
from PIL import Image

from conceptviews.extraction.forward import checked_activations, tapped_values
from conceptviews.extraction.heat.images import FINEST_GRID, OCCLUSION_PASSES, Traced, Tracer
from conceptviews.extraction.heat.occlusion import hide_words, words_of, words_to_run
from conceptviews.extraction.models.graph import FeatureMap
from conceptviews.extraction.models.network import Network, blamed_on
from conceptviews.extraction.thumbnails import as_picture
from conceptviews_shared.errors import BadInput
from conceptviews_shared.heat import HeatMap, HeatMaps, Method, ShownFeature
from conceptviews_shared.views.view import View

# Occlusion runs the model many times for an object. This much input counts as one object.
_VALUES_AN_OBJECT, _WORDS_AN_OBJECT = 3 * 224 * 224, 80
_SHOWN_WORDS = 60
# Of the activations' length. Another batch rounds otherwise, most of all in a quantised model.
_SAME_OBJECT, _SAME_VALUES = 0.05, 0.01

Inputs = Callable[[list[int]], Iterable[tuple[int, Any]]]
"""Gives rows of a view in any order, each with its text or its array as the model takes it."""
_Way = Callable[[Any, np.ndarray], Traced | None]


@dataclass(frozen=True)
class SecondPass:
    network: Network
    view: View
    inputs: Inputs

    def maps(
        self,
        features: Sequence[ShownFeature],
        objects: int,
        progress: Callable[[float, float], None] = lambda done, total: None,
    ) -> HeatMaps:
        """For as many of the features' rows as cost no more than `objects` plain passes.

        An object that does not give its row of the view again, as under random augmentation, gets
        no map, since that would not be of the picture that the report shows.
        """
        wanted = dict(islice(_by_row(features).items(), objects))
        if not (wanted and (chosen := self._choose(wanted, objects))):
            return HeatMaps()
        method, way, rows = chosen
        found = {}
        for done, (row, x) in enumerate(self.inputs(rows)):
            progress(done, len(rows))
            traced = self._attempt(way, x, wanted[row])
            if traced and _close(traced.activations, self.view.activations[row], _SAME_OBJECT):
                draw = partial(_marked, words_of(x)) if isinstance(x, str) else _grid
                found[row] = list(map(draw, traced.maps))
        maps: dict[str, dict[int, HeatMap]] = defaultdict(dict)
        for row in filter(found.__contains__, rows):
            for feature, drawn in zip(wanted[row], found[row], strict=True):
                maps[feature.name][row] = drawn
        return HeatMaps(method=method if maps else None, maps=maps)

    def _choose(
        self, wanted: Mapping[int, list[ShownFeature]], objects: int
    ) -> tuple[Method, _Way, list[int]] | None:
        """The best way that works for this model, and the rows for which there is time."""
        rows = list(wanted)
        if self.network.reads_texts:
            texts = dict(self.inputs(rows))
            spent = accumulate(words_to_run(texts.get(row, "")) for row in rows)
            count = sum(each <= objects * _WORDS_AN_OBJECT for each in spent)
            return "occlusion", self._by_hiding_words, rows[: max(1, count)]
        row, x = next(iter(self.inputs(rows[:1])), (0, None))
        if x is None or as_picture(x) is None:
            return None
        tracer = Tracer(self.network, _usual(self.view))
        *cheap, (last_method, last_way) = tracer.ways()
        own = checked_activations(self.network, x[None]).activations[0]
        for method, way in cheap:
            traced = self._attempt(way, x, wanted[row])
            if traced and _close(traced.activations, own, _SAME_VALUES):
                return method, way, rows
        count = objects * _VALUES_AN_OBJECT // (OCCLUSION_PASSES * x.size)
        return last_method, last_way, rows[: max(1, count)]

    def _attempt(self, way: _Way, x: Any, features: Sequence[ShownFeature]) -> Traced | None:
        """A model may well have no gradients, or refuse to be cut in two. That is no fault."""
        directions = np.zeros((len(features), self.view.neurons), np.float32)
        for direction, feature in zip(directions, features, strict=True):
            if isinstance(feature.direction, int):
                direction[feature.direction] = 1
            else:
                direction[:] = feature.direction
        with suppress(BadInput), blamed_on(self.network.name, "it gives no heat map"):
            return way(x, directions)
        return None

    def _by_hiding_words(self, text: str, directions: np.ndarray) -> Traced | None:
        def activations(texts: list[str]) -> np.ndarray:
            return checked_activations(self.network, texts).activations

        if not (words := words_of(text)):
            return None
        maps = hide_words(words, lambda texts: activations(texts) @ directions.T)
        return Traced(activations([text])[0], maps)


def as_one(networks: Sequence[Network]) -> Network:
    """A model alone, or a backbone with the head that `train` put on its view."""
    below, top = networks[0], networks[-1]
    if below is top:
        return below

    def on_top(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pooled = values.reshape(len(values), -1, values.shape[-1]).mean(axis=1, dtype=np.float32)
        return tapped_values(top, pooled)

    def feature_map(batch: np.ndarray) -> FeatureMap | None:
        if not (found := below.feature_map(batch)):
            return None
        finish = found.finish or np.asarray
        return FeatureMap(found.values, lambda maps: on_top(finish(maps))[0])

    return replace(
        below,
        tap=top.tap,
        forward=lambda batch: on_top(below.forward(batch)[0]),
        feature_map=feature_map,
        gradients=lambda batch, directions: None,
    )


def _by_row(features: Sequence[ShownFeature]) -> dict[int, list[ShownFeature]]:
    wanted: dict[int, list[ShownFeature]] = defaultdict(list)
    for feature in features:
        for row in dict.fromkeys(feature.rows):
            wanted[row].append(feature)
    return wanted


def _usual(view: View) -> np.ndarray:
    return view.activations[:: 1 + len(view) // 4096].mean(axis=0)


def _close(values: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    return values.shape == expected.shape and bool(
        np.linalg.norm(values - expected) <= tolerance * np.linalg.norm(expected)
    )


def _levels(heat: np.ndarray) -> list[list[float]]:
    raised = np.nan_to_num(heat.astype(np.float64), posinf=0).clip(min=0)
    return (raised / (raised.max() or 1)).round(5).tolist()


def _grid(heat: np.ndarray) -> HeatMap:
    size = min(heat.shape[1], FINEST_GRID), min(heat.shape[0], FINEST_GRID)
    coarse = Image.fromarray(heat.astype(np.float32)).resize(size, Image.Resampling.BOX)
    return HeatMap(values=_levels(np.asarray(coarse)))


def _marked(words: list[str], heat: np.ndarray) -> HeatMap:
    start = max(0, min(int(heat.argmax()) - _SHOWN_WORDS // 2, len(words) - _SHOWN_WORDS))
    pieces, values = words[start:][:_SHOWN_WORDS], _levels(heat[None])[0][start:][:_SHOWN_WORDS]
    before, after = ["… "] * (start > 0), ["…"] * (start + _SHOWN_WORDS < len(words))
    return HeatMap(
        values=[[0] * len(before) + values + [0] * len(after)], pieces=before + pieces + after
    )
