"""The many-valued conceptual view (Definition 1 of Hirth and Hanika)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

UNLABELLED = -1
BLOCK_CELLS = 2**22


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    """Cut `rows` into runs of a few million cells, so that temporaries stay small."""
    step = max(1, BLOCK_CELLS // max(1, width))
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def neuron_name(neuron: int) -> str:
    return f"n{neuron}"


@dataclass(frozen=True, eq=False)
class View:
    """What enters a model's last linear map, and that map.

    The model predicts argmax(activations @ weights.T + bias).
    """

    name: str
    activations: NDArray[np.float32]
    """The object view: objects × neurons."""
    weights: NDArray[np.float32]
    """The class view: classes × neurons."""
    bias: NDArray[np.float32]
    classes: tuple[str, ...]
    """Two classes may have one name."""
    labels: NDArray[np.int64] | None = None
    """Each object's true class, or UNLABELLED."""
    objects: tuple[str, ...] | None = None

    @property
    def neurons(self) -> int:
        return self.weights.shape[1]

    def logits(self, objects: slice | NDArray[np.integer]) -> NDArray[np.float32]:
        return self.activations[objects] @ self.weights.T + self.bias

    @cached_property
    def predictions(self) -> NDArray[np.int64]:
        blocks = row_blocks(len(self.activations), max(self.weights.shape))
        return np.concatenate([self.logits(block).argmax(axis=1) for block in blocks])

    def accuracy_of(self, predictions: NDArray[np.integer]) -> float | None:
        """The share of labelled objects that `predictions` gets right, if any has a label."""
        if self.labels is None or not (labelled := self.labels != UNLABELLED).any():
            return None
        return float(np.mean(predictions[labelled] == self.labels[labelled]))
