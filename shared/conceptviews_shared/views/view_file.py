"""View files as we write them. `reading.py` takes the looser ones that users bring."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conceptviews_shared.files.npz import MAX_HEADER_BYTES
from conceptviews_shared.views.npz import map_array, write_npz
from conceptviews_shared.views.view import View, given_features

FORMAT = 2
"""A file that uses nothing of format 2 says 1, so that older releases read it too."""
# Text is padded to the longest cell. A column that would be larger is stored as numbers.
_MOST_PADDED_CHARACTERS = 2**22


def write_view(view: View, path: Path) -> None:
    table, texts = _packed(view.columns or {}, len(view))
    arrays: dict[str, ArrayLike | None] = {
        **{key: getattr(view, key) for key in ("name", "weights", "bias")},
        **{key: getattr(view, key) for key in ("classes", "labels", "objects")},
        "activations": view.activations if view.neurons else None,
        "logits": view.stored_logits,
        "features": given_features(view),
        "metadata": table if view.columns else None,
    }
    newer: dict[str, ArrayLike | None] = {
        "predictions": view.stored_predictions,
        "threshold": view.threshold,
        "raw_scores": view.raw_scores or None,
        "groups": view.groups,
        "group_name": None if view.groups is None else view.group_name,
        "metadata_texts": np.frombuffer(json.dumps(texts).encode(), np.uint8) if texts else None,
    }
    is_plain = view.neurons and all(array is None for array in newer.values())
    arrays = {"format": 1 if is_plain else FORMAT, **arrays, **newer}
    write_npz(path, {name: array for name, array in arrays.items() if array is not None})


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


def unpacked(table: np.ndarray, texts: np.ndarray | None) -> dict[str, np.ndarray]:
    """The columns of the arrays `metadata` and `metadata_texts`."""
    columns = {name: table[name] for name in table.dtype.names or ()}
    for name, values in json.loads(b"{}" if texts is None else texts.tobytes()).items():
        columns[name] = np.array(values, object)[columns[name]]
    return {k: c.astype(object) if c.dtype.kind == "U" else c.copy() for k, c in columns.items()}


def open_view(path: Path) -> View:
    """Open a file from `write_view`. Its activations cost nothing until they are used."""
    with np.load(path, max_header_size=MAX_HEADER_BYTES) as file:
        mapped = {key: map_array(path, key) for key in ("activations", "logits") if key in file}
        answers, table = file.get("predictions"), file.get("metadata")
        rows = len(mapped.get("activations", mapped.get("logits", answers)))
        single = ("name", "threshold", "raw_scores", "group_name")
        return View.unchecked(
            mapped.get("activations", np.empty((rows, 0), np.float32)),
            stored_logits=mapped.get("logits"),
            stored_predictions=answers,
            columns=None if table is None else unpacked(table, file.get("metadata_texts")),
            **{key: file[key].item() for key in single if key in file},
            **{key: file[key] for key in ("weights", "bias", "labels", "groups") if key in file},
            **{k: tuple(file[k].tolist()) for k in ("classes", "objects", "features") if k in file},
        )
