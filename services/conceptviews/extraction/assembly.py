"""Giving a view the names, labels and metadata of its data."""

from dataclasses import replace

import numpy as np

from conceptviews.extraction.data.inventory import NOWHERE, Inventory
from conceptviews.extraction.data.joining import places_among, with_tables
from conceptviews.extraction.results import ExtractionSummary, LabelMatching, Skipped
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.samples import SampleTable
from conceptviews_shared.records import Notice, notice_of, some_of
from conceptviews_shared.views.empty_labels import EmptyLabels, read_empty_labels
from conceptviews_shared.views.labels import LabelledObjects, OutputNames, match_labels, with_labels
from conceptviews_shared.views.soundness import check_values
from conceptviews_shared.views.view import UNLABELLED, View


def assemble(
    view: View,
    summary: ExtractionSummary,
    causes: dict[int, str],
    data: Inventory,
    known: OutputNames | None,
) -> tuple[View, ExtractionSummary]:
    """Complete the view that a model gave for the data. `causes` says why some have no row."""
    names = data.objects or []
    skipped = [Skipped(object=names[at], cause=cause) for at, cause in causes.items()]
    if not len(kept := np.delete(np.arange(len(data)), list(causes))):
        raise BadInput(
            f"{data.name}: no image can be read; {skipped[0].object}: {skipped[0].cause}"
        )
    view = view.replace(
        objects=tuple(names[place] for place in kept.tolist()) if names else None,
        columns=data.columns(kept) or None,
    )
    of_values = check_values(view, f"{view.name} on {data.name}")
    labelled = replace(data.labelled, labels=data.labelled.labels[kept])
    has_none, of_empty = _read_empty_sets(view, summary, labelled)
    is_shown = _leaves_it_open(summary) and (has_none or labelled.has_several)
    view = view.replace(multilabel=bool(summary.multilabel) or is_shown)
    matched = match_labels(labelled, known, view)
    unreadable = notice_of("skipped", "Skipped as unreadable", (each.object for each in skipped))
    of_labels = [*matched.notices, *of_empty]
    notices = [*summary.notices, *of_labels, *unreadable, *data.notices, *of_values]
    how = LabelMatching(method=matched.method, explanation=matched.explanation)
    found = {"labels": how, "skipped": skipped, "unmatched_rows": data.unmatched}
    view = view.replace(
        labels=matched.labels, classes=matched.classes, predictions=view.predictions
    )
    return view, summary.model_copy(update=found | {"notices": notices})


def _leaves_it_open(summary: ExtractionSummary) -> bool:
    """Whether the labels decide if the model is multi-label: it neither says nor has a softmax."""
    chooses_one = summary.last_map and "softmax" in summary.last_map.output
    return summary.multilabel is None and not chooses_one


def _read_empty_sets(view: View, summary: ExtractionSummary, data: LabelledObjects) -> EmptyLabels:
    is_open = _leaves_it_open(summary) and not data.has_several
    if not (is_open and (empty := data.has_empty_set).any()):
        return EmptyLabels()
    logits = (view.logits_of(block) for block in view.blocks())
    highest, sums = np.hstack([(each.max(axis=1), each.sum(axis=1)) for each in logits])
    if not sums.any():  # A single sigmoid has become two classes, whose logits cancel.
        return EmptyLabels()
    sigmoids = summary.last_map is not None and summary.last_map.output == "sigmoid"
    others = highest[~empty & (data.labels != UNLABELLED)]
    return read_empty_labels(highest[empty], others, are_zeros=True, sigmoids=sigmoids)


def places_in_data(view: View, data: Inventory) -> tuple[np.ndarray, list[Notice]]:
    """Where each row's object is in the data, or NOWHERE: by name, or else by order."""
    if view.objects and data.objects:
        places = np.array(places_among(view.objects, data.objects))
        if (places != NOWHERE).any():
            absent = (view.objects[row] for row in np.flatnonzero(places == NOWHERE))
            return places, notice_of("unmatched_objects", "Objects that the data lacks", absent)
    if len(view) != len(data):
        cause = f"it has {len(data):,} objects for {len(view):,} rows"
    elif view.labels is not None and not _labels_agree(view.labels, data.labelled.labels):
        cause = "their labels show that the two are in different orders"
    else:
        message = "No name links the view's rows to the data, so they are taken to be in its order."
        return np.arange(len(view)), [Notice(code="matched_by_order", message=message)]
    raise BadInput(
        f"{data.name}: no name links it to the view {view.name!r}, and {cause}. Name the view's "
        f"'objects' as the data does ({some_of(data.objects or ['none'], 3)})"
    )


def _labels_agree(own: np.ndarray, others: np.ndarray) -> bool:
    """Whether most of each class of the data falls in one class of the view, beyond chance."""
    if own.ndim > 1 or not (both := (own != UNLABELLED) & (others != UNLABELLED)).any():
        return True
    pairs, counts = np.unique(np.stack([others[both], own[both]]), axis=1, return_counts=True)
    np.maximum.at(largest := np.zeros(others.max() + 1), pairs[0], counts)
    return largest.sum() >= (both.sum() + np.bincount(own[both]).max()) / 2


def completed(view: View, data: Inventory, places: np.ndarray) -> tuple[View, list[Notice]]:
    """The view, with those of the data's names, labels and metadata that it lacks."""
    view = view.replace(columns={**data.columns(places), **(view.columns or {})} or None)
    if view.objects is None and data.objects:
        view = view.replace(objects=tuple(data.objects))
    has_labels = view.labels is not None and (view.labels != UNLABELLED).any()
    if has_labels or not data.labelled.classes:
        return view, []
    labels = np.append(data.labelled.labels, UNLABELLED)[places]
    return with_labels(view, replace(data.labelled, labels=labels))


def view_with_tables(
    view: View, labels: SampleTable | None, metadata: SampleTable | None
) -> tuple[View, Inventory]:
    """`with_tables`, for a view. What did not match is in the inventory."""
    objects = list(view.objects) if view.objects else None
    bare = Inventory(view.name, objects, LabelledObjects.unlabelled(len(view)))
    data = with_tables(bare, labels, metadata)
    own = {title: c for title, c in (view.columns or {}).items() if title not in data.metadata}
    view = view.replace(columns=own, labels=None if labels else view.labels)
    view, notices = completed(view, data, np.arange(len(view)))
    return view, data.with_notices(notices)
