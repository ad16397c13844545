"""The formal context that a reader explores: rows × classes, metadata, features and conditions."""

from collections.abc import Collection, Mapping

import numpy as np

from conceptviews.auditing.results import ObjectContext
from conceptviews.auditing.slices.readable.conditions import metadata_groups
from conceptviews_shared.stats.arrays import Flags
from conceptviews_shared.views.view import UNLABELLED, View

MOST_ROWS = 20_000


def object_context(
    view: View,
    features: View | None,
    conditions: Mapping[str, Flags],
    left_out: Collection[str],
    seed: int,
) -> ObjectContext:
    """`conditions` are those of the slices, each with its rows, and `left_out` are columns."""
    assert view.labels is not None
    labelled = np.flatnonzero(view.labels != UNLABELLED)
    rows = np.sort(np.random.default_rng(seed).permutation(labelled)[:MOST_ROWS])
    labels = view.labels[rows]
    columns = {name: c[rows] for name, c in (view.columns or {}).items() if name not in left_out}
    kinds = {
        "Classes": {f"class is {view.classes[at]}": labels == at for at in np.unique(labels)},
        "Metadata": {f"{name} is {value}": has for name, value, has in metadata_groups(columns)},
    }
    if features:
        active = zip(features.features, features.take(rows).activations.T > 0, strict=True)
        kinds["Features"] = {f"{name} is active": has for name, has in active if has.any()}
    known = {name for kind in kinds.values() for name in kind}
    kinds["Conditions of groups"] = {n: c[rows] for n, c in conditions.items() if n not in known}
    table = np.column_stack([column for kind in kinds.values() for column in kind.values()])
    return ObjectContext(
        attributes={heading: list(kind) for heading, kind in kinds.items() if kind},
        rows=rows.tolist(),
        intents=[np.flatnonzero(row).tolist() for row in table],
        labelled=len(labelled),
    )
