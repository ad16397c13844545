"""A view that was made elsewhere, given the data and the tables that belong to it."""

from dataclasses import replace

import numpy as np

from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.joining import NOWHERE, places_among, with_tables
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.samples import SampleTable
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.labels import LabelledObjects, with_labels
from conceptviews_shared.views.view import UNLABELLED, View


def places_in_data(view: View, data: Inventory) -> tuple[np.ndarray, list[Notice]]:
    """Where each row's object is in the data, or NOWHERE: by name, or else by order."""
    if view.objects and data.objects:
        places = np.array(places_among(view.objects, data.objects))
        if (places != NOWHERE).any():
            absent = (view.objects[row] for row in np.flatnonzero(places == NOWHERE))
            return places, notice_of("unmatched_objects", "Objects that the data lacks", absent)
    if len(view) != len(data):
        cause = f"it has {len(data):,} objects for {len(view):,} rows"
    elif not _labels_agree(view.labels, data.labelled.labels):
        cause = "their labels show that the two are in different orders"
    else:
        message = "No name links the view's rows to the data, so they are taken to be in its order."
        return np.arange(len(view)), [Notice(code="matched_by_order", message=message)]
    raise BadInput(
        f"{data.name}: no name links it to the view {view.name!r}, and {cause}. Name the view's "
        f"'objects' as the data does ({some_of(data.objects or ['none'], 3)})"
    )


def described(view: View, data: Inventory, places: np.ndarray) -> tuple[View, list[Notice]]:
    """The view, with those of the data's names, labels and metadata that it lacks."""
    view = view.replace(columns={**data.columns(places), **(view.columns or {})} or None)
    if view.objects is None and data.objects:
        view = view.replace(objects=tuple(data.objects))
    has_labels = view.labels is not None and (view.labels != UNLABELLED).any()
    if has_labels or not data.labelled.classes:
        return view, []
    labels = np.append(data.labelled.labels, UNLABELLED)[places]
    return with_labels(view, LabelledObjects(data.labelled.classes, labels, data.labelled.numbered))


def view_with_tables(
    view: View, labels: SampleTable | None, metadata: SampleTable | None
) -> tuple[View, Inventory]:
    """`with_tables`, for a view. What did not match is in the inventory."""
    bare = Inventory(view.name, view.objects, LabelledObjects([], np.full(len(view), UNLABELLED)))
    data = with_tables(bare, labels, metadata)
    own = {title: c for title, c in (view.columns or {}).items() if title not in data.metadata}
    view = view.replace(columns=own, labels=None if labels else view.labels)
    view, notices = described(view, data, np.arange(len(view)))
    return view, replace(data, notices=[*data.notices, *notices])


def _labels_agree(own: np.ndarray | None, others: np.ndarray) -> bool:
    """Whether most of each class of the data falls in one class of the view, beyond chance."""
    if (
        own is None
        or own.ndim > 1
        or not (both := (own != UNLABELLED) & (others != UNLABELLED)).any()
    ):
        return True
    pairs, counts = np.unique(np.stack([others[both], own[both]]), axis=1, return_counts=True)
    np.maximum.at(largest := np.zeros(others.max() + 1), pairs[0], counts)
    return largest.sum() >= (both.sum() + np.bincount(own[both]).max()) / 2
