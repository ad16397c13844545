"""Which objects to look at. An image-text model is slow, so each image serves many names."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from conceptviews.auditing.features.results import FeatureSummary
from conceptviews.auditing.naming.results import Contrast, Shortlist
from conceptviews.auditing.slices.whitening import class_means, near_duplicates
from conceptviews_shared.stats.arrays import Indices, members_of
from conceptviews_shared.views.view import View

# Shares of the objects that are looked at.
_A_SLICE, _ALL_SLICES, _BY_CLASS, _A_FEATURE = 0.04, 0.5, 0.2, 0.016
_FEWEST_MEMBERS, _CONTROLS_A_MEMBER = 20, 2
_CANDIDATES = 20_000


def shortlist(
    view: View,
    features: View,
    summary: FeatureSummary,
    slices: Mapping[str, Sequence[int]],
    most: int,
    seed: int,
) -> Shortlist:
    """The slices' members and controls, some of each class, and some in which each feature is on.

    Nothing but the view decides, and all draws follow one random order, so that they overlap.
    """
    labels, order = view.known_classes, np.random.default_rng(seed).permutation(len(view))
    size = max(_FEWEST_MEMBERS, round(_A_SLICE * most))
    members = [order[np.isin(order, rows)][: 4 * size] for rows in slices.values()]
    order = _distinct(order[np.isin(order, np.concatenate([order[:_CANDIDATES], *members]))], view)
    rows: dict[int, None] = {}

    def add(more: Iterable[int], limit: float) -> None:
        new = [row for row in more if row not in rows]
        rows.update(dict.fromkeys(new[: max(0, int(limit) - len(rows))]))

    contrasts = {}
    for id, inside in slices.items():
        if len(rows) < _ALL_SLICES * most:
            contrasts[id] = contrast = contrast_of(np.isin(order, inside), order, labels, size)
            add([*contrast.members, *contrast.controls], most)
    order = order[np.argsort(_places_in_class(labels[order]), kind="stable")]
    add(order[: round(_BY_CLASS * most)].tolist(), most)
    active = features.take(order).activations > 0
    wanted = max(_FEWEST_MEMBERS // 2, round(_A_FEATURE * most))
    leading = [features.features.index(name) for each in summary.leading for name in each.features]
    for feature in dict.fromkeys([*leading, *range(features.neurons)]):
        having = order[active[:, feature]].tolist()
        add(having, min(most, len(rows) + wanted - len(rows.keys() & having)))
    add(order.tolist(), most)
    return Shortlist(rows=sorted(rows), slices=contrasts)


def _distinct(order: Indices, view: View) -> Indices:
    """One row of each group and set of near-duplicates, or they would confirm each other."""
    if view.groups is not None:
        order = order[np.sort(np.unique(view.groups[order], return_index=True)[1])]
    labels, points = view.known_classes[order], view.take(order).activations
    residuals = points - class_means(points, labels, len(view.classes))[labels]
    return order[np.sort(np.unique(near_duplicates(residuals, labels), return_index=True)[1])]


def contrast_of(inside: np.ndarray, order: Indices, labels: Indices, size: int) -> Contrast:
    """A member whose whole class is in the group has nothing to be compared with."""
    others = order[~inside]
    members = order[inside & np.isin(labels[order], labels[others])][:size]
    wanted = _CONTROLS_A_MEMBER * np.bincount(labels[members], minlength=labels.max() + 1)
    controls = others[_places_in_class(labels[others]) < wanted[labels[others]]]
    return Contrast(members=members.tolist(), controls=controls.tolist())


def _places_in_class(labels: Indices) -> Indices:
    places = np.zeros(len(labels), np.int64)
    for members in members_of(labels):
        places[members] = np.arange(len(members))
    return places
