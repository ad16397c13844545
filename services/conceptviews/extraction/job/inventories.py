"""A data set's inventory in the store, and the tables that add to it."""

import numpy as np

from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.data.joining import with_tables
from conceptviews.extraction.job.messages import JoinTables
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.files.samples import SampleTable, read_samples
from conceptviews_shared.messages.sources import uploaded
from conceptviews_shared.messages.views import DataIndex, Dataset, Shard, Tables
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.steps import StepContext
from conceptviews_shared.storage.store import Store
from conceptviews_shared.views.labels import LabelledObjects


def stored_dataset(shards: list[Shard], data: Inventory, store: Store) -> Dataset:
    classes, labels = list(data.labelled.classes), data.labelled.labels
    index = DataIndex(
        objects=data.objects,
        labels=labels.tolist(),
        metadata=data.metadata,
        unmatched=data.unmatched,
    )
    unused = np.setdiff1d(np.arange(len(classes)), labels)
    in_folders = any(notice.code == "empty_classes" for notice in data.notices)
    return Dataset(
        shards=shards,
        index=store.put_message(index),
        classes=classes,
        numbered=data.labelled.numbered,
        empty_classes=[classes[at] for at in unused] if in_folders else [],
        notices=data.notices,
    )


def read_inventory(dataset: Dataset, name: str, store: Store) -> Inventory:
    index = store.get_message(dataset.index, DataIndex)
    labelled = LabelledObjects(dataset.classes, np.array(index.labels, np.int64), dataset.numbered)
    return Inventory(
        name, index.objects, labelled, dataset.notices, index.metadata, index.unmatched
    )


def join_tables(step: JoinTables, context: StepContext) -> Dataset:
    dataset = context.store.get_message(step.dataset, Dataset)
    data = read_inventory(dataset, step.data_name, context.store)
    joined = with_tables(data, *read_tables(step.tables, context.store))
    return stored_dataset(dataset.shards, joined, context.store)


def read_tables(tables: Tables, store: Store) -> tuple[SampleTable | None, SampleTable | None]:
    """Those of labels and of metadata."""

    def read(file: Record | None, columns: Columns) -> SampleTable | None:
        if file is None:
            return None
        if (upload := uploaded(file)).folder:
            raise BadInput(f"{upload.name}: this is a folder, not a table")
        return read_samples(store.path(upload.artifact), upload.name, columns)

    columns = tables.columns
    return read(tables.labels, columns.of_labels()), read(tables.metadata, columns.of_metadata())
