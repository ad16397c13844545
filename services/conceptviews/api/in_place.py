"""Running a model in the caller's process, for `extract` and for `analyze`."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np

from conceptviews.client.in_memory import (
    TemporaryFiles,
    is_keras,
    is_keras_batches,
    is_path,
    is_samples,
)
from conceptviews.client.progress import counting
from conceptviews.extraction.class_names import read_class_names
from conceptviews.extraction.data.joining import with_tables
from conceptviews.extraction.extracting import Extraction
from conceptviews.extraction.heat.in_place import second_pass
from conceptviews.extraction.heat.maps import heat_maps
from conceptviews.extraction.models.network import LoadOptions, is_torch
from conceptviews.extraction.models.onnx_file import packed_with_weights
from conceptviews.extraction.results import ExtractionSummary
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.files.samples import SampleTable, read_samples
from conceptviews_shared.heat import HeatMaps, ShownFeature
from conceptviews_shared.messages.sources import LocalPath
from conceptviews_shared.messages.views import ModelInput, Tables
from conceptviews_shared.published import Published, names_a_function
from conceptviews_shared.records import validated
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.view import View


@dataclass(frozen=True)
class InPlace:
    """One data set, on which models are run here."""

    data: Any
    """A path, or what `is_batches`."""
    tables: Tables
    temporary: TemporaryFiles
    progress: bool
    extracted: list[tuple[Mapping[str, Any], View, ExtractionSummary]] = field(default_factory=list)
    """What `with_data` has done, for `heat_maps`."""
    _extractions: list[Extraction] = field(default_factory=list)

    @cached_property
    def _batches(self) -> Any:
        from conceptviews.extraction.live_data import UserBatches

        return UserBatches(self.data, self.tables.columns_of_data())

    def extract(
        self, fields: Mapping[str, Any], exhibits: Any = None
    ) -> tuple[View, ExtractionSummary]:
        """`fields` are a `ModelInput`'s, whose `source` may be a model, and a `transform`."""
        if self.data is None:
            raise BadInput("a model needs data to run on")
        try:
            self._extractions.append(extraction := self._extraction(**fields))
            with counting(f"{extraction.name}: extracting", self.progress) as progress:
                if is_path(self.data):
                    data = Path(self.data).expanduser()
                    return extraction.on_files(data, self.tables.columns_of_data(), progress)
                joins = bool(self.tables.labels or self.tables.metadata)
                return extraction.on_batches(self._batches, exhibits, progress, joins=joins)
        except FileNotFoundError as error:
            raise BadInput(f"{error.filename}: {error.strerror}") from error

    def _extraction(
        self, source: Any, transform: Any = None, classes: Any = None, **fields: Any
    ) -> Extraction:
        live = runs_in_place(source) and not is_path(source)
        name = source.name if is_keras(source) else type(source).__name__
        given = validated(
            ModelInput, source="in memory" if live else self.temporary.model(source), **fields
        )
        weights, scratch = (
            _path(given.weights) if given.weights else None,
            self.temporary.new_folder(),
        )
        if isinstance(given.source, Published):
            source, shown = given.source, given.source.model
            name = weights.stem if weights else shown.partition(":")[2].rpartition("/")[2]
        elif live:
            if weights or (given.device and is_torch(source)):
                raise BadInput(
                    f"{name}: a model in memory runs with its own weights, on its own device"
                )
            shown = name
        else:
            shown = name if is_keras(source) else os.fspath(source)
            name, source = Path(shown).stem, packed_with_weights(_path(given.source), scratch)
        options = given.model_dump(include={"layer", "trust", "at", "device", "precision"})
        request = LoadOptions(
            shown, scratch, Settings(), weights=weights, size=given.preprocessing.size, **options
        )
        names = (
            None
            if classes is None
            else read_class_names(Path(self.temporary.names(classes)), "classes")
        )
        labels = _table(self.tables.labels, self.tables.columns.of_labels())
        metadata = _table(self.tables.metadata, self.tables.columns.of_metadata())
        joined = partial(with_tables, labels=labels, metadata=metadata)
        return Extraction(
            source, given.name or name, request, given.preprocessing, names, transform, joined
        )

    def with_data(self, models: Sequence[Mapping[str, Any]]) -> tuple[list[Path], Any]:
        """A view file for each model, and data from which a report can show their objects."""
        exhibits = None
        if self.data is not None and not is_path(self.data):
            from conceptviews.extraction.live_data import ReportSamples

            exhibits = ReportSamples()
        first = self.extract(models[0], exhibits)
        extracted = [first, *map(self.extract, models[1:])]
        self.extracted.extend((each, *done) for each, done in zip(models, extracted, strict=True))
        files = [
            self.temporary.extracted(view, summary.model_dump_json()) for view, summary in extracted
        ]
        return files, self._shown(exhibits, first[0]) if exhibits else self.data

    def heat_maps(self, model: int, features: Sequence[ShownFeature], objects: int) -> HeatMaps:
        fields, view, summary = self.extracted[model]
        data = Path(self.data).expanduser() if is_path(self.data) else self._batches
        of = self._extraction(**fields) if is_path(self.data) else self._extractions[model]
        columns = self.tables.columns_of_data()
        with (
            counting(f"{of.name}: drawing heat maps", self.progress) as progress,
            second_pass(of, data, columns, view, summary) as again,
        ):
            return heat_maps(again, features, objects, progress) if again else HeatMaps()

    def _shown(self, exhibits: Any, view: View) -> Any:
        import pandas as pd

        objects = [view.object_name(row) for row in range(len(view))]
        if exhibits.files:
            paths = list(map(os.path.abspath, exhibits.files))
            return self.temporary.data(pd.DataFrame({"path": paths}))
        if exhibits.texts:  # A table passes over a row without a text.
            texts = [text if text.strip() else "∅" for text in exhibits.texts]
            return self.temporary.data(pd.DataFrame({"object": objects, "text": texts}))
        if exhibits.pictures and len({each.shape[1:] for each in exhibits.pictures}) == 1:
            return self.temporary.data(
                {"x": np.concatenate(exhibits.pictures), "objects": view.objects}
            )
        return None


def runs_in_place(source: Any) -> bool:
    """Whether this is a model that no other process should be asked to build."""
    if is_keras(source):  # On another backend it goes through a file, to reach TensorFlow.
        return source.built and (
            not hasattr(source, "stateless_call")
            or sys.modules["keras"].backend.backend() == "tensorflow"
        )
    return is_torch(source) or (isinstance(source, str) and names_a_function(source))


def is_batches(data: Any) -> bool:
    """Whether PyTorch is to read this, as opposed to paths, tables, texts and plain arrays."""
    if isinstance(data, Mapping):
        return "torch" in sys.modules and "x" not in data and "activations" not in data
    if data is None or is_path(data) or is_samples(data) or is_keras_batches(data):
        return False
    if isinstance(data, tuple):  # A tokenizer's output or several inputs, and then the labels.
        several = len(data) > 2 and hasattr(data[1], "detach") and data[1].ndim > 1
        return "torch" in sys.modules and (several or isinstance(next(iter(data), 0), Mapping))
    if isinstance(data, list):  # Of samples, each with a tensor or an image, or of an array's rows.
        first = data[0] if data and isinstance(data[0], tuple | Mapping) else [0]
        return "torch" in sys.modules and not all(isinstance(each, Number) for each in first)
    return "torch" in sys.modules and not hasattr(data, "__array__")


def _table(source: Any, columns: Columns) -> SampleTable | None:
    return read_samples(_path(source), source.path, columns) if source else None


def _path(source: Any) -> Path:
    if not isinstance(source, LocalPath):
        raise BadInput("give the path of a file; an upload is for a server")
    return Path(source.path).expanduser()
