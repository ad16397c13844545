"""View files as we write them. Extraction reads the looser ones that users bring."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from conceptviews_shared.views.npz import map_array, write_npz
from conceptviews_shared.views.view import View

FORMAT = 1


def write_view(view: View, path: Path) -> None:
    arrays: dict[str, ArrayLike | None] = {
        "format": FORMAT,
        "name": view.name,
        "activations": view.activations,
        "weights": view.weights,
        "bias": view.bias,
        "classes": view.classes,
        "labels": view.labels,
        "objects": view.objects,
    }
    write_npz(path, {name: array for name, array in arrays.items() if array is not None})


def open_view(path: Path) -> View:
    """Open a file from `write_view`. Its activations cost nothing until they are used."""
    with np.load(path) as file:
        return View(
            name=str(file["name"]),
            activations=map_array(path, "activations"),
            weights=file["weights"],
            bias=file["bias"],
            classes=tuple(file["classes"].tolist()),
            labels=file.get("labels"),
            objects=tuple(file["objects"].tolist()) if "objects" in file else None,
        )
