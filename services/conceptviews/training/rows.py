"""The arrays that a network is fed. They stay on disk, and a batch at a time is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from conceptviews.training.splitting import Selection
from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.mapped import map_array, write_npz

# The first dense layer has up to 4096 weights for each, and the optimizer twice as many means.
MAX_FEATURES = 2**16


@dataclass(frozen=True)
class LabelledRows:
    """`rows[indices]` and their labels."""

    rows: np.ndarray
    indices: NDArray[np.int64]
    labels: NDArray[np.int64]
    objects: tuple[str, ...] | None = None


def selected_rows(file: Path, selection: Selection) -> LabelledRows:
    """Images are found by their paths, since an unreadable one has no row."""
    with np.load(file) as arrays:
        rows = map_array(file, "x" if "x" in arrays else "activations")
        labels = np.array(selection.labels, dtype=np.int64)
        if selection.objects is None or "objects" not in arrays:
            names = tuple(selection.objects) if selection.objects else None
            return LabelledRows(rows, np.array(selection.places), labels, names)
        row_of = {name: row for row, name in enumerate(arrays["objects"].tolist())}
    readable = np.array([name in row_of for name in selection.objects])
    objects = tuple(name for name in selection.objects if name in row_of)
    indices = np.array([row_of[name] for name in objects], dtype=np.int64)
    return LabelledRows(rows, indices, labels[readable], objects)


def join_arrays(shards: Sequence[Path], name: str, target: Path) -> None:
    """Write the rows of `.npy` files as `x`. `target` lies in a scratch folder."""
    parts = [np.load(shard, mmap_mode="r") for shard in shards]
    if (features := parts[0][0].size) > MAX_FEATURES:
        raise BadInput(
            f"{name}: each example has {features:,} values, and a dense network takes "
            f"{MAX_FEATURES:,} at most; give a --backbone, or a folder of images"
        )
    shape = (sum(map(len, parts)), *parts[0].shape[1:])
    joined = np.memmap(target.with_suffix(".rows"), np.float32, "w+", shape=shape)
    np.concatenate(parts, out=joined, casting="unsafe")
    write_npz(target, {"x": joined})
