"""The arrays of an `.npz` file as data."""

import numpy as np

from conceptviews.extraction.data.inventory import Inventory
from conceptviews_shared.errors import BadInput
from conceptviews_shared.files.archives import Archive
from conceptviews_shared.files.npz import Npz
from conceptviews_shared.views.labels import LabelledObjects, as_labels
from conceptviews_shared.views.view import UNLABELLED


def holds_arrays(archive: Archive) -> bool:
    return bool(archive.files) and all(file.endswith(".npy") for file in archive.files)


def list_arrays(file: Npz) -> tuple[str, Inventory]:
    """The name of the array that holds the objects, and what is known of them."""
    # A view file is data too: for a head that was trained on one.
    x, y = ("activations", "labels") if "activations" in file and "x" not in file else ("x", "y")
    shape = file.require(x).shape
    if len(shape) < 2 or 0 in shape:
        raise BadInput(f"{file.name}: {x!r} needs a row for each object, not shape {shape}")
    labelled, objects = (
        _array_labels(file, y, shape[0]),
        file.texts("objects") if "objects" in file else [],
    )
    named = len(set(objects)) == len(objects) == shape[0]
    return x, Inventory(file.name, objects if named else None, labelled)


def _array_labels(file: Npz, key: str, count: int) -> LabelledObjects:
    if key not in file:
        return LabelledObjects([], np.full(count, UNLABELLED))
    labels = as_labels(file.read(key), count, f"{file.name}: {key!r}")
    if "classes" not in file or labels.dtype.kind != "i":
        return LabelledObjects.of(labels)
    names = file.texts("classes")
    if labels.min() < UNLABELLED or labels.max() >= len(names):
        raise BadInput(f"{file.name}: {key!r} must count the {len(names)} 'classes' from 0")
    return LabelledObjects(names, labels)
