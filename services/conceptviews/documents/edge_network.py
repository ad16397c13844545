"""A trained edge network in plain NumPy, so that classifying needs no TensorFlow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


@dataclass(frozen=True)
class Layer:
    kernel: NDArray[np.float32]
    """Inputs x outputs."""
    bias: NDArray[np.float32]


@dataclass(frozen=True)
class EdgeNetwork:
    """Dense layers with a ReLU between them. Batch normalisation is folded into the next layer."""

    layers: Sequence[Layer]

    def logits(self, pairs: NDArray) -> NDArray[np.float32]:
        """For rows of two intents side by side, the more general first. Above 0 means an edge."""
        return self._after_first(pairs @ self.layers[0].kernel + self.layers[0].bias)

    def edges(self, intents: csr_array, documents: csr_array) -> NDArray[np.bool_]:
        """Whether each intent covers each document: documents x intents.

        The first layer is a sum of one part for each side, so each is computed only once.
        """
        upper, lower = np.split(self.layers[0].kernel, 2)
        above = intents.astype(np.float32) @ upper + self.layers[0].bias
        below = documents.astype(np.float32) @ lower
        return np.array([self._after_first(above + document) > 0 for document in below])

    def _after_first(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        for layer in self.layers[1:]:
            values = np.maximum(values, 0, out=values) @ layer.kernel
            values += layer.bias
        return values[:, 0]
