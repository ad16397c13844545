"""A space's distances at low rank, which makes a Gromov-Wasserstein gradient cheap."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from conceptviews.comparison.distances import Space

RANK = 32
_SPARE_AXES = 16
_PASSES = 3
_libraries = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS rounds differently on more threads, and the last bit can lead to another optimum."""
    return _libraries().limit(limits=1, user_api="blas")


@dataclass(frozen=True, eq=False)
class Sketch:
    """distance[i, j] ≈ remoteness[i] + remoteness[j] - axes[i]·axes[j] + a constant, for i ≠ j."""

    axes: NDArray[np.float64]
    """Points × rank, the widest axis first."""
    remoteness: NDArray[np.float64]
    """Each point's mean distance, less the mean of all."""

    def __len__(self) -> int:
        return len(self.axes)

    def of(self, points: NDArray[np.int64]) -> "Sketch":
        return Sketch(self.axes[points], self.remoteness[points])


def sketch_of(space: Space) -> Sketch:
    axes = _axes(space) if space.axes is None else space.axes
    return Sketch(axes, space.row_means - space.row_means.mean())


def _axes(space: Space) -> NDArray[np.float64]:
    """Subspace iteration on -J·D·J, with J the centring matrix, for three or more points.

    For Euclidean distances D that matrix has no negative eigenvalue (Schoenberg). The mean of the
    eigenvalues left out is taken from those kept. That removes a multiple of the identity, which
    is the same under every permutation, but in a gradient ties each point to its present partner.
    """

    def times(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
        product = space.distances @ (vectors - vectors.mean(axis=0)).astype(np.float32)
        return product.mean(axis=0, dtype=np.float64) - product

    n = len(space)
    rank = min(RANK, n - 2)
    basis = np.random.default_rng(0).standard_normal((n, min(rank + _SPARE_AXES, n - 1)))
    for _ in range(_PASSES):
        basis = np.linalg.qr(times(basis)).Q
    values, vectors = np.linalg.eigh(basis.T @ times(basis))
    values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
    rest = (space.row_means.sum() - values.sum()) / (n - 1 - rank)
    return basis @ vectors * np.sqrt(np.maximum(values - rest, 0))
