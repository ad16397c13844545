"""A Dataset or DataLoader as batches of a model's arguments, in the data set's own order."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from os.path import commonpath, relpath
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils import data as torch_data

from conceptviews.extraction.data.inventory import Inventory
from conceptviews.extraction.models.network import blamed_on
from conceptviews.extraction.models.pytorch.feeding import RANDOM_INPUT, TRIES_FOR_CHANCE
from conceptviews.extraction.models.pytorch.running import Arguments
from conceptviews.extraction.models.pytorch.tracing import tensors_in
from conceptviews_shared.errors import BadInput
from conceptviews_shared.views.building import as_array
from conceptviews_shared.views.labels import LabelledObjects, as_labels
from conceptviews_shared.views.view import UNLABELLED

BATCH_SIZE = 32
_IGNORED = -100  # The label that PyTorch's losses pass over.
_LABELS = ("label", "labels", "class", "category", "target", "targets", "y")
_INPUTS = ("image", "images", "img", "pixel_values", "x", "input", "inputs", "text", "sentence")
# These draw from the whole data set, if not always all of it.
_WHOLE = (
    torch_data.SequentialSampler,
    torch_data.RandomSampler,
    torch_data.WeightedRandomSampler,
    torch_data.DistributedSampler,
)


@dataclass
class OrderedData:
    """Batches as the user's code makes them, and what the data set knows of its samples."""

    batches: Iterable[Any]
    dataset: Any = None
    """Inside any `Subset`."""
    indices: list[int] | None = None
    """Of the samples in `dataset`."""
    _labels: list[np.ndarray] = field(default_factory=list)

    def inputs(self, model: torch.nn.Module) -> Iterator[Arguments | list[str]]:
        """Each batch's arguments or texts. Its labels are kept for `inventory`."""
        for batch in self.batches:
            inputs, labels = _split(batch, inspect.signature(model.forward).parameters)
            if labels is not None:
                self._labels.append(as_array("the labels", labels).copy())
            yield inputs

    @cached_property
    def files(self) -> list[str]:
        """The path of each sample, for a data set such as `ImageFolder`."""
        samples = getattr(self.dataset, "samples", None)
        first = samples[0] if isinstance(samples, list) and samples else None
        if not (self.indices and isinstance(first, tuple) and isinstance(first[0], str | Path)):
            return []
        return [str(self.dataset.samples[index][0]) for index in self.indices]

    @property
    def root(self) -> str:
        return str(getattr(self.dataset, "root", None) or commonpath(self.files))

    @property
    def classes(self) -> list[str]:
        return [str(each) for each in getattr(self.dataset, "classes", ())]

    def inventory(self, count: int, *, by_name: bool) -> Inventory:
        """Once the batches have been run. Labels count `classes` if `by_name`, or else outputs."""
        labelled = LabelledObjects([], np.full(count, UNLABELLED))
        if self._labels:
            labels = as_labels(np.concatenate(self._labels), count, "the data's labels")
            named = by_name and labels.dtype.kind == "i" and labels.max() < len(self.classes)
            given = labels[kept := labels != _IGNORED]
            found = LabelledObjects(self.classes, given) if named else LabelledObjects.of(given)
            labelled.labels[kept] = found.labels
            labelled = replace(found, labels=labelled.labels)
        root, some = self.files and self.root, self.indices not in (None, list(range(count)))
        names = [Path(relpath(file, root or ".")).as_posix() for file in self.files]
        names = names or (list(map(str, self.indices or ())) if some else [])
        notices = [RANDOM_INPUT] if self._is_random() else []
        return Inventory("the data", names if len(set(names)) == count else None, labelled, notices)

    def _is_random(self) -> bool:
        """Whether the first samples differ when they are loaded twice."""
        loader: Any = self.batches
        if not self.indices:
            return False
        first = loader.sampler[:TRIES_FOR_CHANCE]
        once, again = (
            tensors_in(loader.collate_fn([loader.dataset[at] for at in first])) for _ in range(2)
        )
        return not all(
            a.shape == b.shape and torch.allclose(a, b, equal_nan=True)
            for a, b in zip(once, again, strict=False)
        )


def ordered(
    data: Any, collate: Callable[[list[Any]], Any], rows: list[int] | None = None
) -> OrderedData:
    """`collate` makes the batches of a Dataset that comes without a loader.

    Data whose result has `indices` is loaded only at `rows`, if they are given.
    """
    if isinstance(data, Mapping | tuple):  # Of whole tensors, as a tokenizer gives them.
        starts = range(0, _length(data), BATCH_SIZE)
        return OrderedData(_cut(data, slice(at, at + BATCH_SIZE)) for at in starts)
    if not isinstance(data, torch_data.DataLoader):
        if not hasattr(data, "__getitem__") and not isinstance(data, Iterable):
            raise BadInput(f"the data is a {type(data).__name__}, and no Dataset or DataLoader")
        if not hasattr(data, "__getitem__"):
            return OrderedData(data)
        data = torch_data.DataLoader(data, BATCH_SIZE, collate_fn=collate)
    if isinstance(dataset := data.dataset, torch_data.IterableDataset):
        # Several workers would interleave its samples.
        return OrderedData(
            torch_data.DataLoader(dataset, data.batch_size, collate_fn=data.collate_fn)
        )
    size = data.batch_size or (
        data.batch_sampler and getattr(data.batch_sampler, "batch_size", BATCH_SIZE)
    )
    indices = _drawn(data)
    if size and rows is not None:
        indices = [indices[row] for row in rows]
    kept = ("num_workers", "collate_fn", "pin_memory", "worker_init_fn", "multiprocessing_context")
    options = {name: getattr(data, name) for name in kept}
    loader = torch_data.DataLoader(dataset, size, sampler=indices, **options)
    while isinstance(dataset, torch_data.Subset):
        dataset, indices = dataset.dataset, [int(dataset.indices[at]) for at in indices]
    return OrderedData(loader, dataset, indices if size else None)


def _length(whole: Any) -> int:
    if isinstance(whole, Mapping):
        return _length(next(iter(whole.values())))
    return _length(whole[0]) if isinstance(whole, tuple) else len(whole)


def _cut(whole: Any, rows: slice) -> Any:
    if isinstance(whole, Mapping):
        return {key: value[rows] for key, value in whole.items()}
    return tuple(_cut(each, rows) for each in whole) if isinstance(whole, tuple) else whole[rows]


def _drawn(loader: Any) -> list[int]:
    """The samples that a loader draws from, each once."""
    sampler = getattr(loader.batch_sampler or loader, "sampler", None)
    if isinstance(sampler, _WHOLE):
        return list(range(len(loader.dataset)))
    return sorted(set(map(int, chain(*loader.batch_sampler) if sampler is None else sampler)))


def collating(preparing: Callable[[], Any], tokenizer: Any) -> Callable[[list[Any]], Any]:
    """`preparing` gives the transform for samples that hold images. `tokenizer` pads tokens."""

    def ready(sample: Any) -> Any:
        if isinstance(sample, Image.Image):
            if (prepare := preparing()) is None:
                raise BadInput("the data set gives images, and no tensors; give a `transform`")
            return prepare(sample)
        if isinstance(sample, Mapping):
            return {key: ready(value) for key, value in sample.items()}
        if isinstance(sample, list) and sample and isinstance(sample[0], int):
            return torch.tensor(sample)  # PyTorch would make a batch of each position.
        return tuple(map(ready, sample)) if isinstance(sample, tuple) else sample

    def collate(samples: list[Any]) -> Any:
        if tokenizer and isinstance(samples[0], Mapping) and "input_ids" in samples[0]:
            samples = _padded(samples, tokenizer)
        remedy = (
            "Give a DataLoader with your `collate_fn`, or for tokens the tokenizer as `transform`"
        )
        with blamed_on("the data", "its samples make no batch", remedy):
            return torch_data.default_collate(list(map(ready, samples)))

    return collate


def _padded(samples: list[Any], tokenizer: Any) -> list[dict[str, Any]]:
    keys = [key for key in tokenizer.model_input_names if key in samples[0]]
    tokens = tokenizer.pad([{key: each[key] for key in keys} for each in samples])
    return [{**each, **{k: tokens[k][at] for k in tokens}} for at, each in enumerate(samples)]


def _split(batch: Any, takes: Mapping[str, inspect.Parameter]) -> tuple[Any, Any]:
    """A batch's inputs and its labels."""
    if isinstance(batch, Mapping):
        labels = next((batch[key] for key in _LABELS if key in batch), None)
        rest = {key: value for key, value in batch.items() if key not in _LABELS}
        if named := {key: value for key, value in rest.items() if key in takes}:
            return Arguments(kwargs=named), labels
        found = [key for key in _INPUTS if key in rest][:1] or list(rest)
        if len(found) != 1:
            raise BadInput(
                f"a batch has the keys {', '.join(map(str, batch))}, and none is a parameter of "
                "the model's forward(); call the input 'image', 'text' or as that parameter"
            )
        return _split(rest[found[0]], takes)[0], labels
    if not isinstance(batch, list | tuple):
        return Arguments((torch.as_tensor(batch),), names=tuple(takes)), None
    if all(isinstance(each, str) for each in batch):
        return list(batch), None
    # In (ids, mask, labels) the mask is an input, and in (images, labels, indices) only the first.
    count = max(
        1,
        sum(
            each.default is each.empty for each in takes.values() if each.kind < each.VAR_POSITIONAL
        ),
    )
    while count < min(len(batch) - 1, len(takes)) and getattr(batch[count], "ndim", 0) > 1:
        count += 1
    several = Arguments(tuple(batch[:count]), names=tuple(takes))
    inputs = _split(batch[0], takes)[0] if count == 1 else several
    return inputs, batch[count] if batch[count:] else None
