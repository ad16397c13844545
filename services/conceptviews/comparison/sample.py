"""What comparing needs of one model: its predictions, and a sample of each view."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from conceptviews.comparison.lifted import nearest_classes
from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.npz import map_array, write_npz
from conceptviews_shared.views.view import UNLABELLED, View

FORMAT = 1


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
    """A sample of the class view."""


def sample_of(view: View, size: int, seed: int) -> Sample:
    """Takes the rows whose names have the lowest seeded hashes, in that order.

    So every model draws the same objects, whatever their order and whichever of them it lacks.
    """
    count = len(view.activations)
    names = view.objects or tuple(map(str, range(count)))
    object_keys, class_keys = _keys(names, seed), _keys(view.classes, seed)
    sampled = np.argsort(object_keys)[:size]
    return Sample(
        named=bool(view.objects),
        object_names=np.array(names),
        object_keys=object_keys,
        predictions=view.predictions,
        labels=np.full(count, UNLABELLED) if view.labels is None else view.labels,
        sampled=sampled,
        activations=view.activations[sampled],
        class_names=np.array(view.classes),
        class_keys=class_keys,
        nearest_classes=nearest_classes(view).indices,
        weights=view.weights[np.argsort(class_keys)[:size]],
    )


def _keys(names: Iterable[str], seed: int) -> NDArray[np.uint64]:
    """The second row with a name answers to the second row with that name in another view."""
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
    )


def write_sample(sample: Sample, path: Path) -> None:
    write_npz(path, {"format": FORMAT, **vars(sample)})


def open_sample(path: Path) -> Sample:
    with np.load(path) as file:
        if file["format"] > FORMAT:
            raise BadInput(f"{path.name}: a newer release of conceptviews wrote this sample")
        named = bool(file["named"])
    arrays = [field.name for field in fields(Sample) if field.name != "named"]
    return Sample(named, **{name: map_array(path, name) for name in arrays})
