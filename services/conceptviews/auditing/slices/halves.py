"""Two halves of the objects: one finds a slice, and the other confirms it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from conceptviews.auditing.slices.outcomes import Flags, Floats, Indices, members_of

# Near-duplicates lie within this share of the usual distance. With few axes, strangers do too.
_NEAR = 0.2
_FEWEST_AXES = 16
_RUN = 2048


@dataclass(frozen=True, eq=False)
class TwoHalves:
    """One object stands for its near-duplicates, which would otherwise confirm each other."""

    first: Indices
    second: Indices

    @property
    def both(self) -> Indices:
        return np.sort(np.concatenate([self.first, self.second]))


def split(points: Floats, own: Indices, hit: Flags, random: np.random.Generator) -> TwoHalves:
    """Each half gets half of each class's hits, and half of its other objects."""
    shuffled = random.permutation(len(own))
    _, firsts = np.unique(near_duplicates(points, own)[shuffled], return_index=True)
    kept = shuffled[np.sort(firsts)]
    dealt = kept[np.lexsort([own[kept], hit[kept]])]
    return TwoHalves(np.sort(dealt[::2]), np.sort(dealt[1::2]))


def near_duplicates(points: Floats, own: Indices) -> Indices:
    """A number for each object, shared by those of one class that are nearly the same."""
    count, axes = points.shape
    nearest = np.arange(count)
    for members in members_of(own) if axes >= _FEWEST_AXES else ():
        # In this order near-duplicates are neighbours, so a large class is compared in runs.
        members = members[np.argsort(points[members, 0])]
        for run in np.array_split(members, len(members) // _RUN + 1):
            squares = np.vecdot(points[run], points[run])
            apart = (-2 * points[run]) @ points[run].T + squares + squares[:, None]
            near = apart <= _NEAR**2 * 2 * np.median(squares)
            np.fill_diagonal(near, True)
            nearest[run] = run[near.argmax(axis=1)]
    links = sparse.coo_array((np.ones(count), (np.arange(count), nearest)), (count, count))
    return connected_components(links, directed=False)[1]
