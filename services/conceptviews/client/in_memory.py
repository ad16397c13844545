"""Models, arrays and tables in memory become the files and resources that a job reads."""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import count
from numbers import Number
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from conceptviews.extraction.data.listing import open_objects
from conceptviews.extraction.models.network import is_torch
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.cells import plain_column
from conceptviews_shared.files.columns import Columns
from conceptviews_shared.messages.sources import Batches, OpenedData, Resource, lend
from conceptviews_shared.published import Published, names_a_function
from conceptviews_shared.records import warned
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.building import as_answers, as_array
from conceptviews_shared.views.frames import paired_rows
from conceptviews_shared.views.labels import as_labels, label_sets
from conceptviews_shared.views.mapped import write_npz
from conceptviews_shared.views.view import View

_ENDLESS = -1  # tf.data.INFINITE_CARDINALITY


@dataclass(frozen=True)
class TemporaryFiles:
    """Each method returns a path as it is. Anything else is written into `folder`, or else lent."""

    folder: Path
    loans: ExitStack = field(default_factory=ExitStack)
    _numbers: Iterator[int] = field(default_factory=lambda: count(1))

    def lend(self, value: object) -> Resource:
        """Steps that use it run in this process, which should not keep their models afterwards."""
        from conceptviews.extraction.steps.networks import release_models

        self.loans.callback(release_models)
        return self.loans.enter_context(lend(value))

    def new_folder(self) -> Path:
        (folder := self.folder / str(next(self._numbers))).mkdir()
        return folder

    def _file(self, name: str) -> Path:
        # A folder each keeps the file's name, which names the model and is part of a step's key.
        return self.new_folder() / name

    def model_input(self, source: Any = None, **options: Any) -> dict[str, Any]:
        """The fields of a `ModelInput`."""
        if is_keras(source):
            options["name"] = options.get("name") or source.name
        placed = is_torch(source) and options.get("device")
        if placed or (options.get("weights") and not is_path(source)):
            raise BadInput("a model in memory runs with its own weights, on its own device")
        return options | {
            "source": self.model(source),
            "classes": self.names(options.get("classes")),
            "preprocessing": options.get("preprocessing") or {},
            "transform": self.lend(t) if (t := options.get("transform")) is not None else None,
        }

    def model(self, model: Any) -> Any:
        if isinstance(model, str) and names_a_function(model):  # Only this process may import it.
            return self.lend(Published(model=model))
        if _runs_on_tensorflow(model) if is_keras(model) else is_torch(model):
            return self.lend(model)
        if is_path(model):
            return model
        if not is_keras(model):
            raise BadInput(
                f"{type(model).__name__}: this is not a Keras model, a torch.nn.Module or a "
                "scikit-learn estimator; if it wraps one, as a pipeline does, pass that. "
                "For other frameworks, pass its predictions or its activations as a view"
            )
        if not model.built:
            raise BadInput(f"{model.name}: the model has no weights yet; train or load it first")
        if _has_own_code(model):  # Which a step's process could not import.
            model.export(str(path := self._file("model")), verbose=False)
        else:
            model.save(path := self._file("model.keras"))
        return path

    def data(self, data: Any, *, is_shown: bool = True) -> Any:
        """`is_shown` says whether a report will show the images or texts."""
        if data is None or is_path(data):
            return data
        if is_batches(data):
            from conceptviews.extraction.loaders.running import UserBatches

            return Batches(batches=self.lend(UserBatches(data, is_shown)))
        if is_samples(data):
            return self._samples("data.jsonl", data)
        if is_keras_batches(data):
            data = arrays_of(data)
        elif not isinstance(data, Mapping):
            data = dict(zip("xy", data, strict=False)) if isinstance(data, tuple) else {"x": data}
        if isinstance(x := data.get("x"), list) and x and isinstance(x[0], Image.Image):
            return self._images(x, data.get("y"))
        if isinstance(x, list) and len({each.shape for each in x if hasattr(each, "shape")}) > 1:
            raise BadInput("x: its arrays differ in shape, and data can feed only one input")
        return self._arrays("data.npz", data)

    def opened(self, data: Any, columns: Columns) -> Batches | OpenedData:
        """Data for steps in this process alone, which then need no copy of it."""
        if isinstance(source := self.data(data, is_shown=False), Batches):
            return source
        path = existing(source)
        opening = open_objects(path, columns, Settings(), self.new_folder(), not is_path(data))
        return OpenedData(name=str(path), opened=self.lend(self.loans.enter_context(opening)))

    def _images(self, images: list[Image.Image], labels: Any) -> Path:
        """As files, so that they are prepared for the model as any others are."""
        folder, rows = self.new_folder(), range(len(images))
        # TIFF holds every mode, but takes Pillow longer than a small image's pixels do.
        kinds = ("ppm" if image.mode in ("RGB", "L") else "tif" for image in images)
        paths = [f"{folder}/{at}.{kind}" for at, kind in enumerate(kinds)]
        for image, path in zip(images, paths, strict=True):
            image.save(path, compression="raw")
        table: dict[str, Any] = {"object": rows, "path": paths}
        if labels is not None:
            table["label"] = _label_cells(labels, len(images))
        return self._samples("data.jsonl", table)

    def tables(
        self, labels: Any, metadata: Any, columns: Any, groups: Any = None
    ) -> dict[str, Any]:
        """Those fields of `Tables`. `groups` is a column's name, or a value for each row."""
        columns = dict(columns or {})
        if isinstance(groups, str):
            columns["group"], groups = groups, None
        given = {"label": labels, "metadata": metadata}
        labels, metadata = (
            table
            if table is None or is_path(table)
            else self._samples(f"{name}.jsonl", table, name)
            for name, table in given.items()
        )
        groups = None if groups is None else self._values("groups.json", groups)
        return {"labels": labels, "metadata": metadata, "columns": columns, "groups": groups}

    def _values(self, name: str, values: Any) -> Path:
        import pandas as pd

        column = pd.Series(np.asarray(values.cpu() if hasattr(values, "cpu") else values).ravel())
        column.to_json(path := self._file(name), orient="values", default_handler=str)
        return path

    def predictions(self, table: Any) -> Any:
        return table if is_path(table) else self._samples("predictions.jsonl", table)

    def _samples(self, name: str, samples: Any, lone_column: str = "text") -> Path:
        """From a DataFrame, a dict of columns, one column, or texts and their labels."""
        import pandas as pd

        if isinstance(samples, tuple) and lone_column == "text":
            texts, *labels = samples
            titles = ["text", "text_pair"] if _is_pair(next(iter(texts))) else ["text"]
            samples = pd.DataFrame(list(texts), columns=titles)
            if labels:
                samples["label"] = _label_cells(labels[0], len(texts))
        elif not isinstance(samples, Mapping | pd.DataFrame):
            samples = {
                lone_column: samples
                if isinstance(samples, pd.Series | list)
                else as_array(lone_column, samples)
            }
        try:
            table = pd.DataFrame(samples)
        except ValueError as error:
            raise BadInput(f"{Path(name).stem}: this is not a table ({error})") from error
        if table.index.nlevels > 1:
            table = table.reset_index([n for n in table.index.names if n and n not in table])
            table = table.reset_index(drop=True)
        # By way of text, float32's 0.7 stays 0.7, and does not fall below a threshold of 0.7.
        narrow = list(table.select_dtypes("float32"))
        table = table.astype(dict.fromkeys(narrow, str)).astype(dict.fromkeys(narrow, float))
        for coded in table.select_dtypes("category"):
            table[coded] = plain_column(table[coded])
        title = table.index.name if table.index.dtype.kind in "iu" else "object"
        if title and title not in table:
            table = table.rename_axis(title).reset_index()
        elif lone_column != "text" and not table.index.equals(pd.RangeIndex(len(table))):
            table = table.assign(**{"": table.index})  # It names the rows only if it fits them all.
        # JSON, unlike CSV, leaves its reader nothing to guess.
        options = {"orient": "records", "lines": True, "date_format": "iso", "double_precision": 15}
        table.to_json(path := self._file(name), default_handler=str, **options)
        return path

    def view(self, view: Any) -> Any:
        if is_path(view):
            return view
        if isinstance(view, View):
            view.save(path := self._file("view.npz"))
            return path
        if not isinstance(view, Mapping):
            raise BadInput("a view is a View, a path, or a dict with `activations` and `weights`")
        return self._arrays("view.npz", view)

    def table(self, table: Any) -> Any:
        if is_path(table):
            return table
        if not hasattr(table, "to_csv"):
            raise BadInput("knowledge is a path, or a pandas DataFrame indexed by class")
        table.to_csv(path := self._file("knowledge.csv"), index=not _names_in_first_column(table))
        return path

    def lines(self, lines: Any) -> Any:
        if lines is None or is_path(lines):
            return lines
        text = "\n".join(" ".join(str(line).split()) for line in lines)
        (path := self._file("vocabulary.txt")).write_text(text, "utf-8")
        return path

    def names(self, names: Sequence[object] | Any) -> Any:
        if names is None or is_path(names):
            return names
        if isinstance(names, Mapping):  # From outputs to names, or back.
            entries: object = {str(key): np.asarray(value).tolist() for key, value in names.items()}
        else:
            entries = list(map(str, names))
        (path := self._file("classes.json")).write_text(json.dumps(entries))
        return path

    def _arrays(self, name: str, arrays: Mapping[str, Any]) -> Path:
        plain = {
            str(key).lower(): (as_answers if key in ("y", "labels") else as_array)(key, value)
            for key, value in arrays.items()
            if value is not None
        }
        write_npz(path := self._file(name), plain)
        return path


@contextmanager
def temporary_files() -> Iterator[TemporaryFiles]:
    """An error names such a file without its folder, which is gone by the time that it is read."""
    with TemporaryDirectory(prefix="conceptviews-") as folder, ExitStack() as loans:
        try:
            yield TemporaryFiles(Path(folder), loans)
        except BadInput as error:
            error.args = (re.sub(rf"{re.escape(folder)}\W\d+\W", "", str(error)),)
            raise


def _label_cells(labels: Any, rows: int) -> np.ndarray:
    """One cell for each row. A DataFrame of 0 and 1 gives the names of its columns."""
    cells = as_labels(given := as_answers("y", labels), rows, "y")
    titles = np.array(getattr(labels, "columns", ()), object)
    if len(titles) < 2 or not isinstance(titles[0], str):
        return cells
    return (
        titles[cells] if cells.dtype.kind == "i" else label_sets(titles[row == 1] for row in given)
    )


def paired_with(data: Any, labels: Any, metadata: Any, groups: Any) -> tuple[Any, Any, Any, Any]:
    """Put what comes from pandas in the order of the data's index, if the data has one."""
    inputs, *answers = data if isinstance(data, tuple) and len(data) == 2 else (data,)
    if not hasattr(inputs, "iloc"):
        return data, labels, metadata, groups
    given = {
        "y": next(iter(answers), None),
        "labels": labels,
        "metadata": metadata,
        "groups": groups,
    }
    # A table of samples has names, by which another table is joined whatever its index.
    is_named = not answers and is_samples(data) and inputs.ndim == 2
    unnamed = {
        key: value
        for key, value in given.items()
        if not (is_named and hasattr(value, "columns") and {*value.index} != {*inputs.index})
    }
    given |= warned(*paired_rows({"the data": inputs} | unnamed, None, "the data"))
    data = (inputs, given["y"]) if answers else data
    return data, given["labels"], given["metadata"], given["groups"]


def is_path(value: Any) -> bool:
    return isinstance(value, str | PathLike)


def existing(path: Any) -> Path:
    if not (found := Path(path).expanduser()).exists():
        raise BadInput(f"{path}: there is no such file or folder")
    return found


def is_samples(data: Any) -> bool:
    """Whether this is a table of texts or paths, or texts with or without their labels."""
    if hasattr(data, "select_dtypes"):
        return not data.select_dtypes(exclude=["number", "bool"]).columns.empty
    texts = data[0] if isinstance(data, tuple) and data else data
    listed = isinstance(texts, list) or getattr(texts, "ndim", 0) == 1
    first = next(iter(texts), None) if listed else None
    # Alone, a list of pairs is a data set of texts with their labels.
    return is_path(first) or (isinstance(data, tuple) and _is_pair(first))


def _is_pair(sample: Any) -> bool:
    return isinstance(sample, list | tuple) and [isinstance(s, str) for s in sample] == [True] * 2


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


def _runs_on_tensorflow(model: Any) -> bool:
    """A Keras model on another backend goes through a file, to reach TensorFlow."""
    is_keras_3 = hasattr(model, "stateless_call")
    return model.built and (
        not is_keras_3 or sys.modules["keras"].backend.backend() == "tensorflow"
    )


def is_keras(model: Any) -> bool:
    return hasattr(model, "layers") and hasattr(model, "export")


def _names_in_first_column(table: Any) -> bool:
    """The index then only numbers the rows, as they were before any sorting or filtering."""
    numbers_rows = table.index.name is None and table.index.dtype.kind in "iu"
    return numbers_rows and table.ndim == 2 and not table.empty and isinstance(table.iat[0, 0], str)


def _has_own_code(layer: Any) -> bool:
    kind = type(layer)
    functions = [getattr(layer, "activation", None) or kind, kind]
    return (
        kind.__name__ == "Lambda"
        or any(not _is_stock(function) for function in functions)
        or any(map(_has_own_code, getattr(layer, "layers", ())))
    )


def _is_stock(function: Any) -> bool:
    return isinstance(function, str) or getattr(function, "__module__", "").startswith("keras.")


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def is_keras_batches(data: Any) -> bool:
    """Whether this is a `tf.data.Dataset`, or a `PyDataset` or `Sequence` of Keras."""
    return hasattr(data, "as_numpy_iterator") or hasattr(data, "on_epoch_end")


def arrays_of(data: Any) -> dict[str, Any]:
    """`x`, `y` and `classes`, from a single pass, since the next may come in another order."""
    if not hasattr(data, "as_numpy_iterator"):
        batches = (data[at] for at in range(len(data)))
    elif data.cardinality() == _ENDLESS:
        raise BadInput("the data repeats without end; leave out its `repeat()`")
    else:
        batches = data.as_numpy_iterator()
    columns = zip(*(each if isinstance(each, tuple) else (each,) for each in batches), strict=True)
    arrays: dict[str, Any] = {}
    for key, column in zip("xy", columns, strict=False):
        parts = [as_array(f"the data's {key}", each) for each in column]
        if len({each.shape[1:] for each in parts}) > 1 or not parts[0].ndim:
            raise BadInput("the data must come in batches of one shape, as from `batch(32)`")
        arrays[key] = np.concatenate(parts)
    if not arrays:
        raise BadInput("the data is empty")
    if "y" in arrays:
        arrays["y"] = as_labels(arrays["y"], len(arrays["x"]), "the data's y")
        arrays["classes"] = getattr(data, "class_names", None)
    return arrays
