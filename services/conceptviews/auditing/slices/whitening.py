"""Activations in coordinates of equal spread, and the rows that are nearly the same in them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from conceptviews_shared.stats.arrays import Floats, Indices, members_of
from conceptviews_shared.views.mapped import take_rows
from conceptviews_shared.views.view import View, row_blocks

MAX_AXES = 128
# Up to this width, an exact decomposition takes less time than importing scikit-learn.
_EXACT_FEATURES = 768
_ROWS_PER_AXIS = 15
_FITTED_ROWS = 8000
# Near-duplicates lie within this share of the usual distance. With few axes, strangers do too.
_NEAR, _FEWEST_AXES = 0.2, 16
_COMPARED_ROWS = 2048


def class_means(values: Floats, labels: Indices, classes: int) -> Floats:
    """The mean of each class's rows, which is 0 for a class with none."""
    shares = 1 / np.bincount(labels)[labels].astype(np.float32)
    places = labels, np.arange(len(labels))
    return sparse.csr_array((shares, places), (classes, len(labels))) @ values


def unit_rows(values: Floats) -> Floats:
    """Each row divided by its length."""
    return values / (np.linalg.norm(values, axis=1, keepdims=True) + np.finfo(np.float32).tiny)


def leading_axes(values: Floats, count: int) -> tuple[Floats, Floats]:
    """The largest singular values of a table, and their right singular vectors as rows."""
    if values.shape[1] > _EXACT_FEATURES:
        from sklearn.utils.extmath import randomized_svd

        return randomized_svd(values, count, n_iter=2, random_state=0)[1:]
    squares, vectors = np.linalg.eigh((wide := values.astype(np.float64)).T @ wide)
    sizes, vectors = np.sqrt(squares[::-1][:count].clip(0)), vectors.T[::-1][:count]
    return sizes.astype(values.dtype), vectors.astype(values.dtype)


@dataclass(frozen=True, eq=False)
class WhitenedActivations:
    """Some rows on the leading principal axes of the variation within classes."""

    residuals: Floats
    """activations @ axes - centres[label], with a variance of 1 on each axis."""
    axes: Floats
    """Features × axes."""
    centres: Floats
    """Classes × axes."""

    @classmethod
    def of(cls, view: View, rows: Indices, labels: Indices) -> Self:
        """Whiten those rows of the view. There is a label for each of them."""
        classes = len(view.classes)
        some = np.sort(np.random.default_rng(0).permutation(len(rows))[:_FITTED_ROWS])
        values = take_rows(view.activations, rows[some])
        rounding = 1e-5 * np.abs(values).max(axis=0)
        values = values - class_means(values, labels[some], classes)[labels[some]]
        # The columns of a table come in any units.
        spreads = values.std(axis=0, dtype=np.float64).astype(np.float32)
        spreads[spreads <= rounding] = np.inf
        values /= spreads
        count = int(np.clip(len(values) // _ROWS_PER_AXIS, 1, min(MAX_AXES, view.neurons)))
        sizes, turns = leading_axes(values, count)
        real = sizes > 1e-3 * sizes[0]
        axes = (turns[real] / spreads).T * (len(values) ** 0.5 / sizes[real])
        blocks = row_blocks(len(rows), view.neurons)
        points = np.concatenate([take_rows(view.activations, rows[at]) @ axes for at in blocks])
        centres = class_means(points, labels, classes)
        return cls(points - centres[labels], axes, centres)


def near_duplicates(residuals: Floats, labels: Indices) -> Indices:
    """A number for each row, shared by the rows of one class that are nearly the same."""
    count, axes = residuals.shape
    nearest = np.arange(count)
    for members in members_of(labels) if axes >= _FEWEST_AXES else ():
        # In this order near-duplicates are neighbours, so a large class is compared in runs.
        members = members[np.argsort(residuals[members, 0])]
        for run in np.array_split(members, len(members) // _COMPARED_ROWS + 1):
            points = residuals[run]
            squares = np.vecdot(points, points)
            # This is |a - b|² ≤ limit, in the form that passes over the pairs least often.
            closeness = points @ np.ascontiguousarray(points.T)
            closeness -= squares / 2
            near = closeness >= squares[:, None] / 2 - _NEAR**2 * np.median(squares)
            np.fill_diagonal(near, True)
            nearest[run] = run[near.argmax(axis=1)]
    links = sparse.coo_array((np.ones(count), (np.arange(count), nearest)), (count, count))
    return connected_components(links, directed=False)[1]
