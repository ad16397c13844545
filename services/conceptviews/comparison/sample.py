"""What comparing needs of one model: its predictions, and a sample of each view."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.distances import Space, space_of
from conceptviews.comparison.frank_wolfe import one_blas_thread, sketch_of
from conceptviews.comparison.margins import nearest_classes
from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.mapped import map_array, take_rows, write_npz
from conceptviews_shared.views.view import UNLABELLED, View

FORMAT = 2
# Distances are kept up to this many times the activations' size. A narrow view's are cheap anyway.
_KEPT_DISTANCES = 10


@dataclass(frozen=True, eq=False)
class Sample:
    named: bool
    """Whether the view names its objects."""
    object_names: NDArray[np.str_]
    """Of all objects, as are the next three. Row numbers where the view has no names."""
    object_keys: NDArray[np.uint64]
    predictions: NDArray[np.int64]
    labels: NDArray[np.int64]
    sampled: NDArray[np.int64]
    """The objects that `activations` holds."""
    activations: NDArray[np.float32]

    class_names: NDArray[np.str_]
    """Of all classes, as are the next two."""
    class_keys: NDArray[np.uint64]
    nearest_classes: NDArray[np.int64]
    weights: NDArray[np.float32]
    """A sample of the class view. Without a head it is empty, as are the nearest classes."""

    distances: NDArray[np.float32] | None = None
    """Between the sampled objects. With `axes`, they spare each pair of a sweep the same work."""
    axes: NDArray[np.float64] | None = None

    def space(self) -> Space:
        known = self.distances
        return Space(space_of(self.activations).distances if known is None else known, self.axes)


def sample_of(view: View, size: int, seed: int) -> Sample:
    """Takes the rows whose names have the lowest seeded hashes, in that order.

    So every model draws the same objects, whatever their order and whichever of them it lacks.
    """
    count = len(view.activations)
    names = view.objects or tuple(map(str, range(count)))
    object_keys, class_keys = keys_of(names, seed), keys_of(view.classes, seed)
    sampled = np.argsort(object_keys)[:size]
    nearest, weights = np.empty((len(class_keys), 0), np.int64), np.empty((0, 0), np.float32)
    if view.weights is not None:
        nearest, weights = (
            nearest_classes(view).indices,
            view.weights[np.argsort(class_keys)[:size]],
        )
    return Sample(
        named=bool(view.objects),
        object_names=np.array(names),
        object_keys=object_keys,
        predictions=view.predictions,
        labels=np.full(count, UNLABELLED) if view.labels is None else view.labels,
        sampled=sampled,
        activations=take_rows(view.activations, sampled),
        class_names=np.array(view.classes),
        class_keys=class_keys,
        nearest_classes=nearest,
        weights=weights,
    )


def prepared(sample: Sample) -> Sample:
    """Add the distances and their sketch, which every pair would otherwise compute again."""
    count, neurons = sample.activations.shape
    if count < 3:
        return sample
    space = sample.space()
    with one_blas_thread():
        axes = sketch_of(space).axes
    kept = count <= _KEPT_DISTANCES * neurons
    return replace(sample, distances=space.distances if kept else None, axes=axes)


def keys_of(names: Iterable[str], seed: int) -> NDArray[np.uint64]:
    """A seeded hash of each name. A repeated name is hashed with its count, so keys differ."""
    seen: Counter[str] = Counter()
    keys = []
    for name in names:
        seen[name] += 1
        identity = f"{seed} {seen[name]} {name}".encode(errors="surrogatepass")
        keys.append(hashlib.blake2b(identity, digest_size=8).digest())
    return np.frombuffer(b"".join(keys), "<u8")


def unrelated_to(sample: Sample, seed: int) -> Sample:
    """The same values with no structure: each neuron, and the predictions, shuffled separately."""
    random = np.random.default_rng(seed)
    return replace(
        sample,
        predictions=random.permutation(sample.predictions),
        activations=random.permuted(sample.activations, axis=0),
        weights=random.permuted(sample.weights, axis=0),
        distances=None,
        axes=None,
    )


def write_sample(sample: Sample, path: Path) -> None:
    write_npz(path, {"format": FORMAT} | {k: v for k, v in vars(sample).items() if v is not None})


def open_sample(path: Path) -> Sample:
    with np.load(path) as file:
        if file["format"] > FORMAT:
            raise BadInput(f"{path.name}: a newer release of conceptviews wrote this sample")
        named, arrays = bool(file["named"]), set(file) - {"format", "named"}
    return Sample(named, **{name: map_array(path, name) for name in arrays})
