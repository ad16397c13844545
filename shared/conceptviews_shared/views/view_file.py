"""View files: written in one form, and read in the looser forms that users bring."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter

from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import is_archive, open_archive
from conceptviews_shared.files.npz import MAX_HEADER_BYTES, Npz
from conceptviews_shared.records import Notice
from conceptviews_shared.settings import Settings
from conceptviews_shared.views.base import APPEARANCE, BaseView, given_features
from conceptviews_shared.views.building import build_view, matrix_shape, with_features, with_texts
from conceptviews_shared.views.class_names import nearest
from conceptviews_shared.views.frames import metadata_columns
from conceptviews_shared.views.mapped import map_array, map_rows, write_npz

FORMAT = 2
"""A file that uses nothing of format 2 says 1, so that older releases read it too."""
# Text is padded to the longest cell. A column that would be larger is stored as numbers.
_MOST_PADDED_CHARACTERS = 2**22
_LOADED_CELLS = 2**27
# Few enough to stay in the processor's cache while a zip file checks and copies them.
_READ_CELLS = 2**17
_PLAIN = (
    "format",
    "weights",
    "bias",
    "labels",
    "classes",
    "objects",
    "predictions",
    "threshold",
    "multilabel",
)
_KNOWN = (
    "name",
    "activations",
    "logits",
    "probabilities",
    "groups",
    "features",
    "metadata",
    *_PLAIN,
)
_OURS = ("texts", "raw_scores", "group_name", "metadata_texts", "appearance", "related_words")


def write_view(view: BaseView, path: Path) -> None:
    table, texts = _packed(view.columns or {}, len(view))
    arrays: dict[str, ArrayLike | None] = {
        "name": view.name,
        "activations": view.activations if view.neurons else None,
        **{key: getattr(view, key) for key in ("weights", "bias", "classes", "labels", "objects")},
        "logits": view.stored_logits,
        "features": given_features(view),
        "metadata": table if view.columns else None,
        "appearance": view.appearance,
    }
    newer: dict[str, ArrayLike | None] = {
        "predictions": view.stored_predictions,
        "threshold": view.threshold,
        "raw_scores": view.raw_scores or None,
        "groups": view.groups,
        "group_name": None if view.groups is None else view.group_name,
        "metadata_texts": _as_json(texts) if texts else None,
        "texts": None if view.texts is None else _as_json(view.texts.tolist()),
        "related_words": _as_json(view.related_words) if view.related_words else None,
        "multilabel": view.multilabel or None,
    }
    is_plain = view.neurons and all(array is None for array in newer.values())
    arrays = {"format": 1 if is_plain else FORMAT, **arrays, **newer}
    write_npz(path, {name: array for name, array in arrays.items() if array is not None})


def _as_json(value: object) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _texts(array: np.ndarray) -> np.ndarray:
    """From the JSON that we write, or from a user's array of texts."""
    return np.array(json.loads(array.tobytes()) if array.dtype == np.uint8 else array, object)


def _word_sets(array: np.ndarray) -> tuple[tuple[str, ...], ...]:
    return TypeAdapter(tuple[tuple[str, ...], ...]).validate_json(array.tobytes())


def _packed(columns: Mapping[str, np.ndarray], rows: int) -> tuple[np.ndarray, dict[str, Any]]:
    """The columns as a structured array, and the texts of those that hold only numbers."""
    plain, texts = dict(columns), {}
    for name, column in columns.items():
        if column.dtype == object:
            import pandas as pd

            codes, distinct = pd.factorize(column)
            if rows * max(map(len, distinct), default=0) > _MOST_PADDED_CHARACTERS:
                plain[name], texts[name] = codes.astype(np.int32), distinct.tolist()
            else:
                plain[name] = distinct.astype(str)[codes]
    table = np.empty(rows, [(name, column.dtype) for name, column in plain.items()])
    for name, column in plain.items():
        table[name] = column
    return table, texts


def _unpacked(table: np.ndarray, texts: np.ndarray | None) -> dict[str, np.ndarray]:
    """The columns of the arrays `metadata` and `metadata_texts`."""
    columns = {name: table[name] for name in table.dtype.names or ()}
    for name, values in json.loads(b"{}" if texts is None else texts.tobytes()).items():
        columns[name] = np.array(values, object)[columns[name]]
    return {k: c.astype(object) if c.dtype.kind == "U" else c.copy() for k, c in columns.items()}


def open_parts(path: Path) -> BaseView:
    """Open a file from `write_view`. Its activations cost nothing until they are used."""
    with np.load(path, max_header_size=MAX_HEADER_BYTES) as file:
        mapped = {key: map_array(path, key) for key in ("activations", "logits") if key in file}
        answers, table = file.get("predictions"), file.get("metadata")
        rows = len(mapped.get("activations", mapped.get("logits", answers)))
        single = ("name", "threshold", "raw_scores", "group_name", "multilabel")
        return BaseView.unchecked(
            mapped.get("activations", np.empty((rows, 0), np.float32)),
            stored_logits=mapped.get("logits"),
            stored_predictions=answers,
            texts=_texts(file["texts"]) if "texts" in file else None,
            appearance=file.get("appearance"),
            related_words=_word_sets(file["related_words"]) if "related_words" in file else None,
            columns=None if table is None else _unpacked(table, file.get("metadata_texts")),
            **{key: file[key].item() for key in single if key in file},
            **{key: file[key] for key in ("weights", "bias", "labels", "groups") if key in file},
            **{k: tuple(file[k].tolist()) for k in ("classes", "objects", "features") if k in file},
        )


@contextmanager
def _opened(path: Path, name: str, settings: Settings, scratch: Path | None) -> Iterator[Npz]:
    if not is_archive(path):
        raise BadInput(f"{name}: a view file is an .npz file, as np.savez writes it")
    with open_archive(path, name, settings, scratch) as archive:
        file = Npz(archive)
        if "format" in file and (version := file.texts("format")) not in [["1"], [str(FORMAT)]]:
            raise BadInput(
                f"{name}: it has format {' '.join(version)[:20]}, and this conceptviews reads "
                f"formats 1 to {FORMAT}: upgrade to read a newer one"
            )
        yield file


def stored_name(path: Path, source: str, settings: Settings, scratch: Path | None) -> str | None:
    """The name in the view file that the user knows as `source`, if it has one."""
    with _opened(path, source, settings, scratch) as file:
        return _name_in(file)


def _name_in(file: Npz) -> str | None:
    name = " ".join(file.texts("name")) if "name" in file else ""
    return name.strip()[:200] or None


def read_parts(
    path: Path, source: str, name: str | None, settings: Settings, scratch: Path | None
) -> tuple[BaseView, list[Notice]]:
    """Read a user's file. Its activations stay on disk if they are large, or `scratch` is given."""
    with _opened(path, source, settings, scratch) as file:
        return _read(file, name or _name_in(file) or path.stem, scratch)


def _activations(file: Npz, scratch: Path | None) -> np.ndarray:
    shape = matrix_shape(file.require("activations").shape, file.name)
    blocks = file.blocks("activations", rows := max(1, _READ_CELLS // shape[1]))
    if scratch or math.prod(shape) > _LOADED_CELLS:
        return map_rows(blocks, shape, scratch)  # A copy, since the file may be saved over.
    activations = np.empty(shape, np.float32)
    for index, block in enumerate(blocks):
        activations[index * rows : (index + 1) * rows] = block.reshape(-1, shape[1])
    return activations


def _read(file: Npz, name: str, scratch: Path | None) -> tuple[BaseView, list[Notice]]:
    wanted = _PLAIN if "weights" in file else (*_PLAIN, "logits", "probabilities")
    arrays = {key: file.read(key) for key in wanted if key in file}
    if "activations" in file or not {"logits", "probabilities", "predictions"} & {*arrays}:
        arrays["activations"] = _activations(file, scratch)
    raw = arrays.pop("threshold", None) if "raw_scores" in file else None
    view, notices = build_view(arrays, name, file.name)
    if "raw_scores" in file:
        view = view.replace(threshold=None if raw is None else float(raw), raw_scores=True)
    ignored = []
    for key in file:
        try:
            view = _with_array(view, file, key)
        except (BadInput, ValueError, IndexError) as error:
            # Older files may hold anything under these names.
            cause = str(error).removeprefix(f"{file.name}: ")
            ignored.append(f"An array is ignored: {cause}.")
        if key not in _KNOWN + _OURS:
            hint = f" Is it meant to be {near!r}?" if (near := nearest(key, _KNOWN)) else ""
            ignored.append(f"The array {key[:100]!r} is no part of a view, and is ignored.{hint}")
    if "groups" in file:
        groups = file.read("groups")
        view = view.with_groups(groups if groups.ndim else file.texts("groups")[0])
    if "group_name" in file:
        view = view.replace(group_name=" ".join(file.texts("group_name")))
    return view, notices + [Notice(code="ignored_array", message=text) for text in ignored[:20]]


def _with_array(view: BaseView, file: Npz, key: str) -> BaseView:
    """Add an array that the view can do without."""
    objects, classes = len(view), len(view.classes)
    if key == "features":
        return with_features(view, file.read(key), file.name)
    if key == "texts":
        return with_texts(view, _texts(file.read(key)), file.name)
    if key == "related_words":
        return view.replace(related_words=_word_sets(file.read(key)))
    if key == "metadata":
        table: Any = file.read(key)
        table = _unpacked(table, file.read("metadata_texts")) if "metadata_texts" in file else table
        return view.replace(columns=metadata_columns(table, objects, file.name))
    if key == "appearance":
        if ((looks := file.read(key)).dtype, looks.shape) != (APPEARANCE, (objects,)):
            raise BadInput("'appearance' is not as conceptviews writes it")
        return view.replace(appearance=looks)
    if key == "logits" and view.weights is not None:
        # Beside a head they are never read, but others than the head's point to a mix-up.
        lone = [(objects,), (objects, 1)] if classes == 2 else []
        if (shape := file.require(key).shape) not in [(objects, classes), *lone]:
            raise BadInput(f"'logits' has shape {shape}, not {objects} × {classes}")
    return view
