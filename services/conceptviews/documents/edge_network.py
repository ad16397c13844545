"""The edge network: the pairs that it learns from, and its trained form in plain NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from conceptviews_shared.stats.arrays import Flags


class Layer(NamedTuple):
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


@dataclass(frozen=True)
class PairSampler:
    """The paper leaves the negative pairs open. docs/methods/document-scores.md explains these."""

    intents: csr_array
    documents: csr_array
    covers: NDArray[np.intp]
    rng: np.random.Generator

    def sample(self, count: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Pairs side by side, the more general first, and 1 for each that is an edge.

        About half are. In each of the others the first has a keyword that the second lacks, so it
        is an edge in no class's lattice.
        """
        each = count // 8
        sides = [
            (self._rows(self.intents, each), self._rows(self.intents, each)),
            (
                self._rows(self.intents, each),
                self._rows(self.documents, each),
            ),  # As in classifying.
            self._one_lost(each),
            self._one_gained(each),
        ]
        others = np.vstack([np.hstack([up, low])[(up & ~low).any(axis=1)] for up, low in sides])
        pairs = np.vstack([others, np.hstack(self._edges(count - len(others)))])
        order = self.rng.permutation(count)
        return pairs[order].view(np.uint8), (order >= len(others)).view(np.uint8)

    def _edges(self, count: int) -> tuple[Flags, Flags]:
        upper, lower = self.rng.choice(self.covers, count).T
        return _dense(self.intents[upper]), _dense(self.intents[lower])

    def _one_lost(self, count: int) -> tuple[Flags, Flags]:
        """A near miss: an edge whose lower end has lost a keyword of the upper one."""
        upper, lower = self._edges(count)
        lower[np.arange(count), self._one_of(upper)] = False
        return upper, lower

    def _one_gained(self, count: int) -> tuple[Flags, Flags]:
        """A near miss: an edge whose upper end has gained a keyword that the lower one lacks."""
        upper, lower = self._edges(count)
        upper[np.arange(count), self._one_of(~lower)] = True
        return upper, lower

    def _rows(self, matrix: csr_array, count: int) -> Flags:
        return _dense(matrix[self.rng.integers(matrix.shape[0], size=count)])

    def _one_of(self, sets: Flags) -> NDArray[np.intp]:
        return (self.rng.random(sets.shape, np.float32) * sets).argmax(axis=1)


def _dense(rows: csr_array) -> Flags:
    return rows.astype(bool).toarray()
