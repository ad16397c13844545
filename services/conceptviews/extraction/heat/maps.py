"""The heat maps of a report, from a second pass over only the objects that it shows."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np
from PIL import Image

from conceptviews.extraction.heat.images import FINEST_GRID, OCCLUSION_PASSES, Traced, Tracer
from conceptviews.extraction.models.network import blamed_on
from conceptviews.extraction.second_pass import WORD, SecondPass
from conceptviews.extraction.thumbnails import as_picture
from conceptviews_shared.errors import BadInput
from conceptviews_shared.heat import HeatMap, HeatMaps, Method, ShownFeature
from conceptviews_shared.preprocessing import PAIR_SEPARATOR
from conceptviews_shared.views.view import View

# Occlusion runs the model many times for an object. This much input counts as one object.
_VALUES_AN_OBJECT, _WORDS_AN_OBJECT = 3 * 224 * 224, 80
_SHOWN_WORDS, _MOST_SPANS = 60, 40
# Few models read further.
_MOST_WORDS = 400
# Of the activations' length. Another batch rounds otherwise, most of all in a quantised model.
_SAME_OBJECT, _SAME_VALUES = 0.05, 0.01

_Way = Callable[[Any, np.ndarray], Traced | None]


def heat_maps(
    again: SecondPass,
    features: Sequence[ShownFeature],
    objects: int,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> HeatMaps:
    """Draw maps for as many of the features' rows as cost no more than `objects` plain passes.

    An object that does not give its row of the view again, as under random augmentation, gets
    no map, since that would not be of the picture that the report shows.
    """
    wanted = dict(islice(_by_row(features).items(), objects))
    if not (wanted and (chosen := _choose(again, wanted, objects))):
        return HeatMaps()
    method, way, rows = chosen
    found = {}
    for done, (row, x) in enumerate(again.inputs(rows)):
        progress(done, len(rows))
        traced = _attempt(again, way, x, wanted[row])
        if traced and _close(traced.activations, again.view.activations[row], _SAME_OBJECT):
            draw = partial(_marked, _words_of(x)) if isinstance(x, str) else _grid
            found[row] = list(map(draw, traced.maps))
    maps: dict[str, dict[int, HeatMap]] = defaultdict(dict)
    for row in filter(found.__contains__, rows):
        for feature, drawn in zip(wanted[row], found[row], strict=True):
            maps[feature.name][row] = drawn
    return HeatMaps(method=method if maps else None, maps=maps)


def _choose(
    again: SecondPass, wanted: Mapping[int, list[ShownFeature]], objects: int
) -> tuple[Method, _Way, list[int]] | None:
    """The best way that works for this model, and the rows for which there is time."""
    rows = list(wanted)
    if again.network.reads_texts:
        texts = dict(again.inputs(rows))
        spent = accumulate(_words_to_run(texts.get(row, "")) for row in rows)
        count = sum(each <= objects * _WORDS_AN_OBJECT for each in spent)
        return "occlusion", partial(_by_hiding_words, again), rows[: max(1, count)]
    row, x = next(iter(again.inputs(rows[:1])), (0, None))
    if x is None or as_picture(x) is None:
        return None
    tracer = Tracer(again.network, _usual(again.view))
    *cheap, (last_method, last_way) = tracer.ways()
    own = again.activations([x])[0]
    for method, way in cheap:
        traced = _attempt(again, way, x, wanted[row])
        if traced and _close(traced.activations, own, _SAME_VALUES):
            return method, way, rows
    count = objects * _VALUES_AN_OBJECT // (OCCLUSION_PASSES * x.size)
    return last_method, last_way, rows[: max(1, count)]


def _attempt(
    again: SecondPass, way: _Way, x: Any, features: Sequence[ShownFeature]
) -> Traced | None:
    """A model may well have no gradients, or refuse to be cut in two. That is no fault."""
    directions = np.zeros((len(features), again.view.neurons), np.float32)
    for direction, feature in zip(directions, features, strict=True):
        if isinstance(feature.direction, int):
            direction[feature.direction] = 1
        else:
            direction[:] = feature.direction
    with suppress(BadInput), blamed_on(again.network.name, "it gives no heat map"):
        return way(x, directions)
    return None


def _by_hiding_words(again: SecondPass, text: str, directions: np.ndarray) -> Traced | None:
    """What each feature loses without each word. A long text loses a run of words at a time."""
    if not (words := _words_of(text)):
        return None
    read = min(len(words), _MOST_WORDS)
    spans = list(pairwise(np.linspace(0, read, min(read, _MOST_SPANS) + 1).round().astype(int)))

    def without(start: int, end: int) -> str:
        separator = PAIR_SEPARATOR if PAIR_SEPARATOR in words[start:end] else ""
        return "".join([*words[:start], separator, *words[end:]])

    texts = [without(0, 0), *(without(*span) for span in spans)]
    whole, *others = again.activations(texts) @ directions.T
    losses = np.zeros((len(whole), len(words)))
    for (start, end), left in zip(spans, others, strict=True):
        losses[:, start:end] = (whole - left)[:, None]
    return Traced(again.activations([text])[0], losses)


def _words_of(text: str) -> list[str]:
    """Each word with the space after it. The separator of a pair of sentences is one too."""
    word = re.compile(f"(?:{WORD.pattern}) ?")
    halves = (word.findall(" ".join(half.split())) for half in text.split(PAIR_SEPARATOR))
    return [each for words in halves for each in (PAIR_SEPARATOR, *words)][1:]


def _words_to_run(text: str) -> int:
    """How many words the model reads to draw one text's map."""
    words = min(len(_words_of(text)), _MOST_WORDS)
    return words * min(words, _MOST_SPANS)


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
