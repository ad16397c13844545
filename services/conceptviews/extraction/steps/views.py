"""From a model and its data, a view file or a table of predictions, to a stored view."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from conceptviews.extraction.appearance import appearance_of
from conceptviews.extraction.assembly import assemble, completed, places_in_data, view_with_tables
from conceptviews.extraction.class_names import read_class_names
from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.pixel_ranges import with_advice
from conceptviews.extraction.results import ExtractionSummary
from conceptviews.extraction.steps.datasets import (
    NO_TABLES,
    DataOfView,
    Listable,
    join_tables,
    listed_data,
    read_array,
    read_inventory,
    read_tables,
    stored_dataset,
)
from conceptviews.extraction.steps.names import name_models
from conceptviews.extraction.steps.networks import (
    ExtractedShard,
    extract_batches,
    extract_shard,
    networks_of,
    running,
    skipped_in,
)
from conceptviews.extraction.thumbnails import as_picture
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.sources import Batches, OpenedData, Upload, staged, uploaded
from conceptviews_shared.messages.views import (
    CallersView,
    Dataset,
    Extracted,
    ForErrors,
    ModelInput,
    NetworkInput,
    Predictions,
    Shard,
    Tables,
    ViewSource,
)
from conceptviews_shared.records import Notice, Record
from conceptviews_shared.runtime.analyses import ONE_LABEL, Case, analysis
from conceptviews_shared.runtime.artifacts import Stored, load
from conceptviews_shared.runtime.plan import about, each, read, together
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.views.labels import OutputNames
from conceptviews_shared.views.mapped import map_rows
from conceptviews_shared.views.soundness import COLLAPSED, collapse_notices
from conceptviews_shared.views.view import View, read_predictions, read_view
from conceptviews_shared.views.view_file import stored_name


@analysis("the view", ExtractionSummary, page=":present", multilabel=True)
async def view(case: Case) -> Part:
    return Part(summary=case.extracted.summary, files={"view.npz": case.view})


async def named_inputs(
    inputs: Sequence[ViewSource], files_if_equal: bool = False
) -> dict[str, ViewSource]:
    """Models, view files and tables of predictions, by the name that each goes by.

    With `files_if_equal`, inputs that all have one name go by their files' names.
    """

    async def given(one: ViewSource) -> str | None:
        if isinstance(one, Upload):
            return await about(one.filename, read_view_name(one))
        return None if isinstance(one, Predictions) else one.name

    names = await each(map(given, inputs))
    if files_if_equal and len(set(names)) == 1:
        names = [None] * len(inputs)
    return dict(zip(name_models(inputs, names), inputs, strict=True))


async def view_of(
    source: ViewSource,
    name: str,
    data: Record | None,
    tables: Tables = NO_TABLES,
    data_is_for_models: bool = False,
) -> Extracted:
    """`tables` may be a job that extends `Tables`."""
    if isinstance(source, ModelInput):
        return await extract_view(source, name, data, tables)
    if isinstance(source, CallersView):
        adopted = await adopt_view(source.view, name, source.summary, source.dataset)
        return adopted.with_model(triggers=source.triggers) if source.triggers else adopted
    if data is None or isinstance(data, Batches):
        return await import_view(source, name, tables.tables())
    dataset, data_name = await listed_data(_listable(data), tables), _listable(data).name
    return await import_view(source, name, tables.tables(), dataset, data_name, data_is_for_models)


async def extract_view(
    model: ModelInput, name: str, data: Record | None, tables: Tables = NO_TABLES
) -> Extracted:
    """Take one step a shard. A shard's key knows nothing of the job's other models, or of names."""
    tables, models = tables.tables(), getattr(tables, "models", ())
    data_name = "the data" if isinstance(data, Batches) else _listable(data).name

    async def class_names() -> Artifact | None:
        return await read_classes.stored(uploaded(model.classes)) if model.classes else None

    async def joined(dataset: Artifact | None = None) -> Artifact:
        dataset = dataset or await listed_data(_listable(data), tables)
        has_tables = tables.labels or tables.metadata
        return await join_tables.stored(dataset, tables, data_name) if has_tables else dataset

    if batches := data if isinstance(data, Batches) else None:
        networks, classes = await together(networks_of(model), class_names())
        first, listed = await extract_batches(networks, batches, classes, tables)
        dataset, firsts = await joined(listed), [first]
    else:
        networks, classes, dataset = await together(networks_of(model), class_names(), joined())
        shared = dataset.digest if len(models) > 1 else ""
        firsts = await each(
            extract_shard.stored(networks[0], shard, data_name, shared)
            for shard in read(dataset, Dataset).shards
        )
    lasts = await each(_on_top(networks[1:], first, data_name) for first in firsts)
    classes_name = uploaded(model.classes).name if model.classes else name
    extracted = await assemble_view(
        name, dataset, firsts, lasts, classes, tables, data_name, classes_name
    )
    extracted = extracted.with_model(networks=networks, batches=batches)
    if extracted.collapsed and not (batches or extracted.texts or model.transform):
        return extracted.model_copy(update={"summary": await suggest_pixel_range.stored(extracted)})
    return extracted


def _listable(data: Record | None) -> Listable:
    return data if isinstance(data, OpenedData) else staged(data)


async def _on_top(heads: list[NetworkInput], below: Artifact, data_name: str) -> Artifact:
    for head in heads:
        below = await extract_shard.stored(head, read(below, ExtractedShard).activations, data_name)
    return below


@step("reading class names")
def read_classes(file: Upload, context: StepContext) -> OutputNames:
    return read_class_names(context.store.path(file.artifact), file.name)


@step("assembling the view")
def assemble_view(
    name: str,
    dataset: Stored[Dataset],
    firsts: list[Stored[ExtractedShard]],
    lasts: list[Stored[ExtractedShard]],
    classes: Stored[OutputNames] | None,
    tables: Tables,
    data_name: ForErrors,
    classes_name: ForErrors,
    context: StepContext,
) -> Extracted:
    """`firsts` are the shards of the backbone, if there is one, and `lasts` those of the model."""
    with np.load(context.store.path(lasts[0].head)) as file:
        head = {key: file[key] for key in ("weights", "bias") if key in file}
        own = {key: file[key].tolist() for key in ("names", "ids") if key in file}
    logits = None if head else concatenated([s.logits for s in lasts if s.logits], context)
    count = len(head["bias"]) if logits is None else logits.shape[1]
    known = classes or (OutputNames(**own) if own else None)
    if known and count and len(known.names) != count:
        raise BadInput(
            f"{classes_name}: it names {len(known.names):,} classes, but {name} has {count:,}"
        )
    known = known and OutputNames(names=known.names, ids=known.ids or own.get("ids"))
    names = tuple(known.names if known else map(str, range(count)))
    activations = concatenated([shard.activations for shard in lasts], context)
    view = View.unchecked(activations, name=name, classes=names, stored_logits=logits, **head)

    worst = max((shard.described for shard in lasts), key=lambda each: each.self_check_error or 0)
    fed = {key: getattr(firsts[0].described, key) for key in ("preprocessing", "framing", "model")}
    data, skipped = read_inventory(dataset, data_name, context.store), skipped_in(firsts)
    view, summary = assemble(view, worst.model_copy(update=fed), skipped, data, known)
    if classes:  # The user's own names stay, even where the data goes by ids.
        view = view.replace(classes=names)
    if looks := [read_array(each.appearance, context) for each in firsts if each.appearance]:
        view = view.replace(appearance=np.delete(np.concatenate(looks), list(skipped)))
    view = _with_options(_with_groups(view, tables, context, data, list(skipped)), tables)
    return _store_view(view, summary, dataset if dataset.shards else None, context)


def concatenated(shards: list[Shard], context: StepContext) -> np.ndarray:
    """Map the rows from a file, since ImageNet's training set makes 10 GB of activations."""
    if not (filled := [shard for shard in shards if shard.count]):
        return np.empty((0, 0), np.float32)
    first = read_array(filled[0], context)
    if not filled[1:]:
        return first

    def blocks() -> Iterator[np.ndarray]:
        for done, shard in enumerate(filled):
            context.progress(done, len(filled))
            yield read_array(shard, context)

    return map_rows(blocks(), (sum(s.count for s in filled), first.shape[1]), context.scratch)


@step("trying other pixel ranges", framework=True)
def suggest_pixel_range(extracted: Extracted, context: StepContext) -> ExtractionSummary:
    """The summary of a collapsed view, with the pixel range that works if there is one."""
    view, summary, data = opened(extracted, context)
    assert data
    with running(extracted.networks, data.shards[0], context) as networks:
        asked = extracted.networks[0].preprocessing
        return with_advice(summary, view, networks, asked, data.read)


def opened(
    extracted: Extracted, context: StepContext
) -> tuple[View, ExtractionSummary, DataOfView | None]:
    """A stored view, its summary, and the data behind its rows if that is at hand."""
    store, data = context.store, None
    view = load(extracted.view, View, store)
    if extracted.dataset:
        data = DataOfView(view, store.get_message(extracted.dataset, Dataset), context)
    return view, store.get_message(extracted.summary, ExtractionSummary), data


@step("reading its name")
def read_view_name(file: Upload, context: StepContext) -> str | None:
    path = context.store.path(file.artifact)
    return stored_name(path, file.name, context.settings, context.scratch)


@step("reading the view")
def import_view(
    source: Upload | Predictions,
    name: str,
    tables: Tables,
    context: StepContext,
    dataset: Stored[Dataset] | None = None,
    data_name: ForErrors = "",
    data_is_for_models: bool = False,
) -> Extracted:
    """With `data_is_for_models`, it is no fault if the view is of other objects than the data."""
    if isinstance(source, Predictions):
        path, asked = context.store.path(source.table.artifact), tables.of_predictions(source)
        view, notices = read_predictions(path, source.table.name, asked, name)
    else:
        view, notices = _read_view(source, name, context)
    if dataset:
        try:
            view, dataset, of_data = _with_data(view, dataset, data_name, context)
            notices += of_data
        except BadInput:
            if not data_is_for_models:
                raise
            dataset = None
    view, data = view_with_tables(view, *read_tables(tables, context.store))
    summary = ExtractionSummary(notices=[*notices, *data.notices], unmatched_rows=data.unmatched)
    view = _with_groups(view, tables, context, data, [])
    if not isinstance(source, Predictions):  # Reading a table has applied them already.
        view = _with_options(view, tables)
    return _store_view(view, summary, dataset, context)


@step("reading the view")
def adopt_view(
    file: Upload, name: str, summary: Artifact, dataset: Artifact | None, context: StepContext
) -> Extracted:
    """Check on a server what the caller extracted with its own model, like any other upload."""
    try:
        described = context.store.get_message(summary, ExtractionSummary)
        data = context.store.get_message(dataset, Dataset) if dataset else None
    except ValidationError as error:
        raise BadInput(f"{name}: run the same release of conceptviews as the server") from error
    if data and any(shard.kind == "bucket" for shard in data.shards):
        raise BadInput(f"{name}: the data of a view that the caller extracted must be uploaded")
    return _store_view(_read_view(file, name, context)[0], described, data, context)


def _read_view(file: Upload, name: str, context: StepContext) -> tuple[View, list[Notice]]:
    path = context.store.path(file.artifact)
    return read_view(path, file.name, name, context.settings, context.scratch)


def _with_data(
    view: View, dataset: Dataset, data_name: str, context: StepContext
) -> tuple[View, Dataset, list[Notice]]:
    """The view with what the data says, and the data with its objects named as in the view."""
    data = read_inventory(dataset, data_name, context.store)
    places, notices = places_in_data(view, data)
    view, of_labels = completed(view, data, places)
    named = dict(zip(places.tolist(), view.objects or (), strict=False))
    # Names that repeat can only have been matched by order.
    by_order = places.tolist() == list(range(len(data)))
    objects = None if by_order else [named.get(place, "") for place in range(len(data))]
    renamed = stored_dataset(dataset.shards, replace(data, objects=objects), context.store)
    return view, renamed, notices + of_labels


def _with_groups(
    view: View, tables: Tables, context: StepContext, data: Inventory, skipped: list[int]
) -> View:
    """Apply the job's column of groups, or its value for each object of the data."""
    if not tables.groups:
        is_applied = view.groups is not None and tables.columns.group == view.group_name
        return view if is_applied else view.with_groups(tables.columns.group)
    data.require_order("groups")
    groups = load(uploaded(tables.groups).artifact, list[Any], context.store)
    return view.with_groups(np.delete(groups, skipped) if len(groups) == len(data) else groups)


def _with_options(view: View, tables: Tables) -> View:
    """Apply the job's threshold and ignored columns."""
    columns = tables.columns
    if tables.positive not in (None, view.classes[-1]):
        raise BadInput(
            f"{view.name}: the positive class of a model or a view is its last output, "
            f"{view.classes[-1]!r}; only a table of predictions can name another"
        )
    if unknown := [title for title in columns.ignore if title not in (view.columns or {})]:
        raise BadInput(f"{view.name}: no metadata column is named {unknown[0]!r}")
    if columns.ignore:
        kept = {k: v for k, v in (view.columns or {}).items() if k not in columns.ignore}
        view = view.replace(columns=kept or None)
    return view.with_threshold(tables.threshold)


def _store_view(
    view: View, summary: ExtractionSummary, dataset: Dataset | None, context: StepContext
) -> Extracted:
    collapsed = collapse_notices(view)
    if not any(notice.code == COLLAPSED for notice in summary.notices):
        summary = summary.model_copy(update={"notices": collapsed + summary.notices})
    kind = dataset and dataset.shards[0].kind
    texts = None if view.texts is None else list(view.texts)
    if dataset and kind == "texts":
        texts = DataOfView(view, dataset, context).texts()
    has_pictures = kind in ("images", "bucket")
    if dataset and kind == "array":
        has_pictures = as_picture(read_array(dataset.shards[0], context)[0]) is not None
    if dataset and has_pictures and view.appearance is None:
        pictures = DataOfView(view, dataset, context).read(range(len(view)))
        view = view.replace(appearance=appearance_of(pictures, len(view)))
    traits = {
        "a head": view.weights is not None,
        "activations": view.neurons > 0,
        "scores": view.has_scores,
        ONE_LABEL: not view.multilabel,
        "labels": view.accuracy is not None,
        "texts": texts is not None,
        "pictures": has_pictures,
    }
    return Extracted(
        view=context.keep(view),
        summary=context.keep(summary),
        traits=[trait for trait, has in traits.items() if has],
        collapsed=any(notice.code == COLLAPSED for notice in collapsed),
        dataset=dataset and context.keep(dataset),
        texts=None if texts is None else context.keep(texts),
    )
