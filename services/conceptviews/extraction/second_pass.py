"""Running a model again after extraction, on rows of its view or on changed inputs."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conceptviews.extraction.forward import (
    CheckedBatch,
    batch_size,
    checked_activations,
    tapped_values,
)
from conceptviews.extraction.models.graph import FeatureMap
from conceptviews.extraction.models.network import Network
from conceptviews.extraction.passes import TEXTS_A_BATCH
from conceptviews_shared.views.view import View

# Chinese and Japanese have no spaces, so there a word is a character.
UNSPACED = "\u3001-\u9fff"
WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]{{1,40}}")
"""The smallest part of a text that is hidden or added. It keeps its punctuation."""


@dataclass(frozen=True)
class SecondPass:
    """A model, the view that it gave, and the data behind that view.

    An input is a text, or one array as the model takes it, after any preprocessing.
    """

    network: Network
    view: View
    inputs: Callable[[list[int]], Iterable[tuple[int, Any]]]
    """Gives each of some rows with its input, in any order. It omits those that cannot be read."""
    is_bgr: bool = False
    """Whether an image's channels are blue, green and red."""

    def activations(self, inputs: Sequence[Any]) -> np.ndarray:
        """The rows that the view would have for these inputs."""
        return np.concatenate([batch.activations for batch in self._run(inputs)])

    def logits(self, inputs: Sequence[Any]) -> np.ndarray:
        """Inputs × classes, in the order of the view's classes."""
        if self.view.weights is None:
            return np.concatenate([np.asarray(batch.logits) for batch in self._run(inputs)])
        return self.view.head.logits(self.activations(inputs))

    def predict(self, inputs: Sequence[Any]) -> np.ndarray:
        """The class of each input, at the view's threshold."""
        return self.view.decide(self.logits(inputs))

    def _run(self, inputs: Sequence[Any]) -> Iterable[CheckedBatch]:
        texts = isinstance(inputs[0], str)
        size = TEXTS_A_BATCH if texts else batch_size(inputs[0].shape)
        for start in range(0, len(inputs), size):
            batch = inputs[start : start + size]
            yield checked_activations(self.network, list(batch) if texts else np.asarray(batch))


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
