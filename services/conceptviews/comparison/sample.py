"""What comparing needs of one model: its predictions, and a sample of each view."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.distances import Space, space_of
from conceptviews.comparison.margins import nearest_classes
from conceptviews_shared.threads import one_blas_thread
from conceptviews_shared.views.mapped import map_array, take_rows, write_npz
from conceptviews_shared.views.view import UNLABELLED, View

# Distances are kept up to this many times the activations' size. A narrow view's are cheap anyway.
_KEPT_DISTANCES = 10
_WORKED_OUT = ("distances", "moments", "axes", "nearest")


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

    known: dict[str, NDArray] = field(default_factory=dict)
    """Attributes of its `Space`, which every pair of a sweep would otherwise work out again."""

    def space(self) -> Space:
        kept = self.known.get("distances")
        space = space_of(self.activations) if kept is None else Space(kept)
        vars(space).update(self.known)
        return space


def sample_of(view: View, size: int, seed: int) -> Sample:
    """Takes the rows whose names have the lowest seeded hashes, in that order.

    So every model draws the same objects, whatever their order and whichever of them it lacks.
    """
    names = view.objects or tuple(map(str, range(len(view))))
    object_keys, class_keys = keys_of(names, seed), keys_of(view.classes, seed)
    sampled = np.argsort(object_keys)[:size]
    nearest, weights = np.empty((len(class_keys), 0), np.int64), np.empty((0, 0), np.float32)
    if view.weights is not None:
        nearest = nearest_classes(view).indices
        weights = view.weights[np.argsort(class_keys)[:size]]
    return Sample(
        named=bool(view.objects),
        object_names=np.array(names),
        object_keys=object_keys,
        predictions=view.predictions,
        labels=np.full(len(view), UNLABELLED) if view.labels is None else view.labels,
        sampled=sampled,
        activations=take_rows(view.activations, sampled),
        class_names=np.array(view.classes),
        class_keys=class_keys,
        nearest_classes=nearest,
        weights=weights,
    )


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
    predictions = random.permutation(sample.predictions)
    rows, weights = (random.permuted(each, axis=0) for each in (sample.activations, sample.weights))
    scaled = rows / (np.abs(rows).max(initial=0) or 1)
    with one_blas_thread():  # A baseline needs no more than single precision, which is quicker.
        known = {"distances": space_of(scaled, np.float32).distances}
    return replace(sample, predictions=predictions, activations=rows, weights=weights, known=known)


def write_sample(sample: Sample, path: Path) -> None:
    """Store the sample with all that is `known` of it."""
    arrays, (count, neurons) = dict(vars(sample)), sample.activations.shape
    del arrays["known"]
    if count > 2:
        space = sample.space()
        arrays |= {name: getattr(space, name) for name in _WORKED_OUT}
        if count > _KEPT_DISTANCES * neurons:
            del arrays["distances"]
    write_npz(path, arrays)


def open_sample(path: Path) -> Sample:
    with np.load(path) as file:
        named, arrays = bool(file["named"]), {n: map_array(path, n) for n in file if n != "named"}
    known = {name: arrays.pop(name) for name in _WORKED_OUT if name in arrays}
    return Sample(named, known=known, **arrays)
