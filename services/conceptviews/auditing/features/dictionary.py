"""A dictionary in which each object is the mean plus a few atoms.

An atom is either used or not, so that "the feature is active" loses little. The first atoms are
the centres of clusters of objects, and the rest those of clusters of what the first leave. Being
means of real objects, they hardly depend on the seed, which a freely trained dictionary does.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from conceptviews.auditing.slices.whitening import class_means, unit_rows
from conceptviews_shared.fca.kernels.words import kernel
from conceptviews_shared.stats.arrays import Flags, Floats, Indices
from conceptviews_shared.stats.minimizing import solve_positive
from conceptviews_shared.views.view import View

MOST_ACTIVE = 16
_FEWEST_KINDS, _MOST_KINDS = 128, 1024
_OBJECTS_A_KIND = 10
# Clustering takes quadratic time, and only gives a start to the rounds, which see all objects.
_CLUSTERED_OBJECTS = 3000
_ROUNDS = 3
# In each round an atom stays where it was as if this many objects held it there.
_INERTIA = 3


def dictionary_sizes(view: View) -> tuple[int, int]:
    """How many atoms stand for kinds of object, and how many for variations on them."""
    wanted = np.clip(2 * len(view.classes), _FEWEST_KINDS, _MOST_KINDS)
    kinds = int(max(1, min(wanted, len(view) // _OBJECTS_A_KIND)))
    return kinds, kinds // 4


@dataclass(frozen=True, eq=False)
class Dictionary:
    mean: Floats
    atoms: Floats
    """Features × neurons, the most used first."""

    @classmethod
    def fit(cls, activations: Floats, kinds: int, variations: int) -> Self:
        """`activations` are in a random order."""
        rows = activations - (mean := activations.mean(axis=0))
        some = rows[: max(_CLUSTERED_OBJECTS, 4 * kinds)]
        atoms, clusters = _cluster_means(some, kinds)
        if variations:
            left = (some - atoms[clusters])[: max(_CLUSTERED_OBJECTS // 2, 4 * variations)]
            atoms = np.vstack([atoms, _cluster_means(left, variations)[0]])
        for _ in range(_ROUNDS):
            used = csr_array(_choose(rows, atoms)[0]).astype(np.float32)
            together = (used.T @ used).toarray() + _INERTIA * np.eye(len(atoms), dtype=np.float32)
            atoms = solve_positive(together, used.T @ rows + _INERTIA * atoms)
        return cls(mean, atoms[np.argsort(-used.sum(axis=0), kind="stable")])

    def encode(self, activations: Floats) -> Floats:
        """Objects × features: 0, or about 1 for an atom that is used."""
        used, lacking = _choose(activations - self.mean, self.atoms)
        lengths = np.vecdot(self.atoms, self.atoms) + np.finfo(np.float32).tiny
        with np.errstate(over="ignore"):
            return np.where(used, (1 + lacking / (2 * lengths)).clip(0.1, 10), 0)

    def decode(self, codes: Floats) -> Floats:
        return codes @ self.atoms + self.mean


def _choose(rows: Floats, atoms: Floats) -> tuple[Flags, Floats]:
    """Add the atom that helps most, while any does. Also gives each atom times what is left."""
    products, lacking = atoms @ atoms.T, rows @ atoms.T
    used = np.zeros(lacking.shape, bool)
    _add_atoms(used, lacking, products, products.diagonal() / 2)
    return used, lacking


@kernel
def _add_atoms(used: Flags, lacking: Floats, products: Floats, costs: Floats) -> None:
    for row in range(len(used)):
        taken, left = used[row], lacking[row]
        for _ in range(MOST_ACTIVE):
            best, most = -1, 0.0
            for atom in range(len(left)):
                if left[atom] - costs[atom] > most and not taken[atom]:
                    best, most = atom, left[atom] - costs[atom]
            if best < 0:
                break
            taken[best] = True
            for atom in range(len(left)):
                left[atom] -= products[best, atom]


def _cluster_means(rows: Floats, count: int) -> tuple[Floats, Indices]:
    """By Ward's method on the rows' directions, which needs no random start."""
    clusters = np.zeros(len(rows), np.int64)
    if count > 1:
        # One product of matrices is far quicker than the distances that SciPy would compute.
        cosines = squareform((units := unit_rows(rows)) @ units.T, checks=False)
        tree = linkage(np.sqrt(2 - 2 * cosines.clip(max=1)), "ward")
        clusters = fcluster(tree, count, "maxclust") - 1
    return class_means(rows, clusters, count), clusters
