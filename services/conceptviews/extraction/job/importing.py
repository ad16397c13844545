"""A user's view file, checked and stored, with the data and the tables that were given for it."""

from contextlib import AbstractContextManager
from dataclasses import replace

from pydantic import ValidationError

from conceptviews.extraction.data.attaching import described, places_in_data, view_with_tables
from conceptviews.extraction.job.assembly import store_view
from conceptviews.extraction.job.inventories import read_inventory, read_tables, stored_dataset
from conceptviews.extraction.job.messages import ImportView, ReadViewName, ViewName
from conceptviews.extraction.results import SUMMARY_MEMBER, ExtractionSummary
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.npz import Npz
from conceptviews_shared.messages.sources import Upload
from conceptviews_shared.messages.views import Dataset, Extracted
from conceptviews_shared.records import Notice
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.views.soundness import check_values
from conceptviews_shared.views.view import View, read_view
from conceptviews_shared.views.view_file import open_view_file, stored_name

_MAX_SUMMARY_BYTES = 2**28


def read_view_name(step: ReadViewName, context: StepContext) -> ViewName:
    with _open(step.file, context) as file:
        return ViewName(name=stored_name(file))


def import_view(step: ImportView, context: StepContext) -> Extracted:
    with _open(step.file, context) as file:
        view, notices = read_view(file, step.name, context.scratch)
        carried = _carried_summary(file)
    notices += check_values(view, step.file.name)
    view, dataset, of_data = _with_data(view, step, context)
    view, joined = view_with_tables(view, *read_tables(step.tables, context.store))
    summary = carried or ExtractionSummary(
        notices=[*notices, *of_data, *joined.notices], unmatched_rows=joined.unmatched
    )
    stored = store_view(view, summary, context, dataset)
    return stored.model_copy(update={"by_the_client": carried is not None})


def _carried_summary(file: Npz) -> ExtractionSummary | None:
    """Of a view that was extracted from this job's data and tables, in the caller's process."""
    if not 0 < file.archive.files.get(SUMMARY_MEMBER, 0) <= _MAX_SUMMARY_BYTES:
        return None
    try:
        return ExtractionSummary.model_validate_json(file.archive.read(SUMMARY_MEMBER))
    except ValidationError as error:
        raise BadInput(f"{file.name}: its {SUMMARY_MEMBER} is not of this release") from error


def _open(file: Upload, context: StepContext) -> AbstractContextManager[Npz]:
    path = context.store.path(file.artifact)
    return open_view_file(path, file.name, context.settings, context.scratch)


def _with_data(
    view: View, step: ImportView, context: StepContext
) -> tuple[View, Dataset | None, list[Notice]]:
    """The view, and the data set with its objects named as the view names them."""
    if step.dataset is None:
        return view, None, []
    dataset = context.store.get_message(step.dataset, Dataset)
    data = read_inventory(dataset, step.data_name, context.store)
    try:
        places, notices = places_in_data(view, data)
    except BadInput:
        if step.data_is_for_models:
            return view, None, []
        raise
    view, of_labels = described(view, data, places)
    named = dict(zip(places.tolist(), view.objects or (), strict=False))
    # Names that repeat can only have been matched by order.
    by_order = places.tolist() == list(range(len(data)))
    objects = None if by_order else [named.get(place, "") for place in range(len(data))]
    renamed = stored_dataset(dataset.shards, replace(data, objects=objects), context.store)
    return view, renamed, notices + of_labels
