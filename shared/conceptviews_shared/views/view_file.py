"""View files as we write them. `reading.py` takes the looser ones that users bring."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from conceptviews_shared.files.npz import MAX_HEADER_BYTES
from conceptviews_shared.views.npz import map_array, write_npz
from conceptviews_shared.views.view import View, given_features

FORMAT = 1


def write_view(view: View, path: Path) -> None:
    columns: dict[str, Any] = dict(view.columns or {})
    table = np.empty(len(view), [(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        table[name] = column
    arrays: dict[str, ArrayLike | None] = {
        "format": FORMAT,
        **{key: getattr(view, key) for key in ("name", "activations", "weights", "bias")},
        **{key: getattr(view, key) for key in ("classes", "labels", "objects")},
        "logits": view.stored_logits,
        "features": given_features(view),
        "metadata": table if columns else None,
    }
    write_npz(path, {name: array for name, array in arrays.items() if array is not None})


def open_view(path: Path) -> View:
    """Open a file from `write_view`. Its activations cost nothing until they are used."""
    with np.load(path, max_header_size=MAX_HEADER_BYTES) as file:
        table = file.get("metadata")
        return View.unchecked(
            map_array(path, "activations"),
            name=str(file["name"]),
            stored_logits=map_array(path, "logits") if "logits" in file else None,
            columns=None if table is None else {name: table[name] for name in table.dtype.names},
            **{key: file[key] for key in ("weights", "bias", "labels") if key in file},
            **{k: tuple(file[k].tolist()) for k in ("classes", "objects", "features") if k in file},
        )
