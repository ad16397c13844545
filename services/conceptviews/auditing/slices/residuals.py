"""How each object differs from its class, in coordinates of equal spread."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from conceptviews.auditing.slices.outcomes import Floats, Indices, Outcomes

MAX_AXES = 128
_OBJECTS_AN_AXIS = 15
_FITTED_OBJECTS = 8000


def class_means(rows: Floats, own: Indices, classes: int) -> Floats:
    shares = 1 / np.bincount(own)[own].astype(np.float32)
    return sparse.csr_array((shares, (own, np.arange(len(own)))), (classes, len(own))) @ rows


@dataclass(frozen=True, eq=False)
class Residuals:
    """points = activations @ axes - centres[class], over the leading principal axes."""

    points: Floats
    axes: Floats
    """Features × axes."""
    centres: Floats

    @classmethod
    def of(cls, outcomes: Outcomes, random: np.random.Generator) -> Self:
        own, classes = outcomes.own, len(outcomes.classes)
        some = np.sort(random.permutation(len(own))[:_FITTED_OBJECTS])
        rows = outcomes.view.activations[some]
        rounding = 1e-5 * np.abs(rows).max(axis=0)
        rows -= class_means(rows, own[some], classes)[own[some]]
        # The columns of a table come in any units.
        spreads = rows.std(axis=0, dtype=np.float64).astype(np.float32)
        spreads[spreads <= rounding] = np.inf
        rows /= spreads
        count = int(np.clip(len(rows) // _OBJECTS_AN_AXIS, 1, min(MAX_AXES, rows.shape[1])))
        _, sizes, turns = randomized_svd(rows, count, n_iter=2, random_state=0)
        real = sizes > 1e-3 * sizes[0]
        axes = (turns[real] / spreads).T * (len(rows) ** 0.5 / sizes[real])
        points = outcomes.view.times(axes)
        centres = class_means(points, own, classes)
        return cls(points - centres[own], axes, centres)


def unit_rows(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.finfo(np.float32).tiny)
