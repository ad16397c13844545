"""Models, arrays and tables in memory become the files that a job reads."""

import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.npz import write_npz


@dataclass(frozen=True)
class Spill:
    """Each method returns a path as it is, and writes anything else into `folder`."""

    folder: Path
    _numbers: Iterator[int] = field(default_factory=lambda: count(1))

    def _file(self, name: str) -> Path:
        # A folder each keeps the file's name, which names the model and is part of a step's key.
        folder = self.folder / str(next(self._numbers))
        folder.mkdir()
        return folder / name

    def model(self, model: Any) -> Any:
        if _is_path(model):
            return model
        if not is_keras(model):
            raise BadInput(
                f"{type(model).__name__}: this is not a Keras model; for other frameworks, "
                "pass its activations and weights as a view"
            )
        if not model.built:
            raise BadInput(f"{model.name}: the model has no weights yet; train or load it first")
        if _has_own_code(model):  # Which a step's process could not import.
            model.export(str(path := self._file("model")), verbose=False)
        else:
            model.save(path := self._file("model.keras"))
            _forget_the_time(path)
        return path

    def data(self, data: Any) -> Any:
        if data is None or _is_path(data):
            return data
        if not isinstance(data, Mapping):
            data = dict(zip("xy", data, strict=False)) if isinstance(data, tuple) else {"x": data}
        return self._arrays("data.npz", data)

    def view(self, view: Any) -> Any:
        if _is_path(view):
            return view
        if not isinstance(view, Mapping):
            raise BadInput("a view is a path, or a dict with `activations` and `weights`")
        return self._arrays("view.npz", view)

    def table(self, table: Any) -> Any:
        if _is_path(table):
            return table
        if not hasattr(table, "to_csv"):
            raise BadInput("knowledge is a path, or a pandas DataFrame indexed by class")
        table.to_csv(path := self._file("knowledge.csv"), index=not _names_in_first_column(table))
        return path

    def names(self, names: Sequence[object] | Any) -> Any:
        if names is None or _is_path(names):
            return names
        if isinstance(names, Mapping):  # From outputs to names, or back.
            entries: object = {str(key): np.asarray(value).tolist() for key, value in names.items()}
        else:
            entries = list(map(str, names))
        (path := self._file("classes.json")).write_text(json.dumps(entries))
        return path

    def _arrays(self, name: str, arrays: Mapping[str, Any]) -> Path:
        plain = {key: _array(key, value) for key, value in arrays.items() if value is not None}
        write_npz(path := self._file(name), plain)
        return path


def _is_path(value: Any) -> bool:
    return isinstance(value, str | PathLike)


def is_keras(model: Any) -> bool:
    return hasattr(model, "layers") and hasattr(model, "export")


def _names_in_first_column(table: Any) -> bool:
    """The index then only numbers the rows, as they were before any sorting or filtering."""
    numbers_rows = table.index.name is None and table.index.dtype.kind in "iu"
    return numbers_rows and table.ndim == 2 and not table.empty and isinstance(table.iat[0, 0], str)


def _array(name: str, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value)
        # pandas hands out text as Python objects, which a file could hold only as a pickle.
        array = np.asarray(array.tolist()) if array.dtype == object else array
    except (ValueError, TypeError, RuntimeError) as error:
        raise BadInput(f"{name}: this is not an array ({error})") from error
    if array.dtype == object:
        raise BadInput(f"{name}: this is not an array of numbers or of text")
    return array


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


def _forget_the_time(path: Path) -> None:
    """Keras notes when it saved, which would make the same model a new one to the cache."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    metadata = json.loads(members["metadata.json"])
    members["metadata.json"] = json.dumps(metadata | {"date_saved": ""}).encode()
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
