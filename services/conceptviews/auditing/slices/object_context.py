"""The formal context that a reader explores: objects × classes, conditions, metadata, features."""

from collections.abc import Mapping

import numpy as np

from conceptviews.auditing.results import ObjectContext
from conceptviews.auditing.slices.conditions import metadata_groups
from conceptviews.auditing.slices.outcomes import Flags
from conceptviews_shared.views.view import UNLABELLED, View

MOST_OBJECTS = 10_000


def object_context(
    view: View, features: View, conditions: Mapping[str, Flags], seed: int
) -> ObjectContext:
    """`conditions` are those of the slices, each with the objects that meet it."""
    assert view.labels is not None
    labelled = np.flatnonzero(view.labels != UNLABELLED)
    rows = np.sort(np.random.default_rng(seed).permutation(labelled)[:MOST_OBJECTS])
    labels, active = view.labels[rows], features.take(rows).activations > 0
    kinds = {
        "Classes": {f"class is {view.classes[at]}": labels == at for at in np.unique(labels)},
        "Metadata": {
            f"{column} is {value}": members[rows]
            for column, value, members in metadata_groups(view.columns or {})
        },
        "Features": {
            f"{name} is active": column
            for name, column in zip(features.features, active.T, strict=True)
            if column.any()
        },
    }
    known = {name for kind in kinds.values() for name in kind}
    kinds["Conditions of groups"] = {n: c[rows] for n, c in conditions.items() if n not in known}
    table = np.column_stack([column for kind in kinds.values() for column in kind.values()])
    return ObjectContext(
        attributes={heading: list(kind) for heading, kind in kinds.items() if kind},
        rows=rows.tolist(),
        intents=[np.flatnonzero(row).tolist() for row in table],
        wrong=(view.predictions[rows] != labels).astype(int).tolist(),
        labelled=len(labelled),
    )
