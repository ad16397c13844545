"""The measures between two models, as functions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conceptviews.comparison.distances import space_of
from conceptviews.comparison.pair import compare_samples, loss_between
from conceptviews.comparison.results import ComparisonOptions, Figures
from conceptviews.comparison.sample import keys_of, sample_of
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.npz import NUMERIC
from conceptviews_shared.records import Notice, Tabular, validated, warned
from conceptviews_shared.views.building import as_array
from conceptviews_shared.views.soundness import warn_about
from conceptviews_shared.views.view import View


class Likeness(Tabular, Figures):
    """What `compare` finds. A figure is None where it makes no sense for the two views."""

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.Series(dict(self), name="value", dtype=float).to_frame()


def compare(
    a: View, b: View, *, solver: str = "auto", sample: int = 10_000, seed: int = 0
) -> Likeness:
    """Measure how alike two models are. Objects and classes are matched by name.

    `agreement` is the share of equal predictions, and `cka` is |XᵀY|² / (|XᵀX| · |YᵀY|) for the
    centred activations X (n × d) and Y (n × e). `gw_objects` and `gw_classes` are
    `gromov_wasserstein` of the activations and of the weights.

    Args:
        a, b: The views. They may have different numbers of features.
        solver, sample, seed: As for `gromov_wasserstein`.

    >>> rows = [[2, 0], [0, 1], [1, 3], [3, 1]]
    >>> found = compare(View(rows, [[1, 0], [0, 1]]), View(rows, [[1, 0], [0, 4]]))
    >>> found.agreement, found.cka
    (0.75, 1.0)
    """
    for view in (a, b):
        view.require_one_label("compare")
        if not view.neurons:
            raise BadInput(f"{view.name}: compare needs activations; `diff` takes predictions")
    warn_about(a, b)
    options = validated(ComparisonOptions, solver=solver, sample=sample)
    pair = compare_samples(sample_of(a, sample, seed), sample_of(b, sample, seed), options.solver)
    return warned(Likeness(**dict(pair.figures)), pair.notices)


def gromov_wasserstein(
    x: ArrayLike, y: ArrayLike, *, solver: str = "auto", sample: int = 10_000, seed: int = 0
) -> float:
    """How much two clouds of points differ in shape, whichever point is which: 0 if not at all.

    With D and E the Euclidean distances within each, divided by their largest, this is the least
    Σ (D[i, j] - E[k, l])² · T[i, k] · T[j, l] found over couplings T with uniform weights.

    Args:
        x, y: Points as rows: n × d and m × e.
        solver: "auto" is ours, and "pot" is POT's, which can take minutes.
        sample: The most points of each to take.
        seed: Chooses those points.

    >>> gromov_wasserstein([[0, 0], [3, 0], [0, 4]], [[0, 8, 1], [6, 0, 1], [0, 0, 1]])
    0.0
    """
    options = validated(ComparisonOptions, solver=solver, sample=sample)
    spaces, notices = [], list[Notice]()
    for name, points in {"x": as_array("x", x), "y": as_array("y", y)}.items():
        if points.ndim != 2 or points.dtype.kind not in NUMERIC or not points.size:
            raise BadInput(f"{name}: give numbers as points × coordinates, not {points.shape}")
        if not np.isfinite(points).all():
            raise BadInput(f"{name}: it holds NaN or infinity")
        chosen = np.argsort(keys_of(map(str, range(len(points))), seed))[:sample]
        spaces.append(space_of(points[chosen]))
    loss = loss_between(spaces[0], spaces[1], "points", options.solver, notices)
    return warned(loss.max_scaled, notices)
