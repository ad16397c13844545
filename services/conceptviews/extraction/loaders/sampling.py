"""Which samples a user's loader draws, and loading any of them through that loader's own code."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import torch
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    IterableDataset,
    RandomSampler,
    WeightedRandomSampler,
    default_collate,
)

from conceptviews.extraction.loaders.batches import Collator
from conceptviews.extraction.models.network import runs
from conceptviews_shared.errors import BadInput

BATCH_SIZE = 32
# A sampler that draws with replacement is run until it has long brought nothing new.
_FEWEST_EPOCHS, _MOST_EPOCHS = 20, 2000
# An epoch of a sampler without an end is cut off at this many times the data set's length.
_LONGEST_EPOCH = 10

Groups = list[list[Any]]
"""The indices of each batch's samples."""


@dataclass(frozen=True)
class Loader:
    """The user's data as a source of batches."""

    source: Any
    groups: Groups | None = None
    """The batches to run, with each sample once. None for a stream, which takes no indices."""
    keeps_order: bool = False
    """Whether a batch is known to hold its samples in the order of their indices."""

    @property
    def dataset(self) -> Any:
        return getattr(self.source, "dataset", None)

    @cached_property
    def indices(self) -> list[Any]:
        """Of all the samples, in the data set's order."""
        return sorted(chain(*self.groups or ()))

    @property
    def is_ours(self) -> bool:
        """Whether we make the batches, since the data set came without a loader."""
        return isinstance(getattr(self.source, "collate_fn", None), Collator)

    @property
    def has_own_loop(self) -> bool:
        return type(self.source).__iter__ is not DataLoader.__iter__

    @property
    def lists_a_shuffled_part(self) -> bool:
        """Whether a table in the order of the sampler's list would differ from the rows' order."""
        sampler = getattr(self.source, "sampler", None)
        listed: Any = getattr(sampler, "indices", sampler)
        if not isinstance(listed, Sequence | np.ndarray | torch.Tensor):
            return False
        return len(listed) < len(self.dataset) and any(a > b for a, b in pairwise(listed))

    def collated_by(self, collator: Collator) -> "Loader":
        return (
            replace(self, source=_copy(self.source, collate_fn=collator)) if self.is_ours else self
        )

    def one_at_a_time(self) -> "Loader":
        return replace(self, groups=self.groups and runs(self.indices, 1))

    def batches(self, groups: Groups | None = None) -> Iterator[Any]:
        """All the batches, or only those of `groups`, for which no workers are started."""
        if self.groups is None:
            return iter(self.source)
        role = "sampler" if self.source.batch_sampler is None else "batch_sampler"
        if groups is None:
            return iter(_copy(self.source, **{role: self.groups}))
        return iter(
            _copy(self.source, **{role: groups}, num_workers=0, timeout=0, pin_memory=False)
        )


def loader_of(data: Any) -> Loader:
    """Draw from the sampler of a DataLoader, or make a loader for a data set or for tensors."""
    if isinstance(data, Mapping) and any(hasattr(each, "features") for each in data.values()):
        raise BadInput(f"the data has the splits {', '.join(map(str, data))}; give one of them")
    data = getattr(data, "base_dataloader", data)  # Accelerate's wrapper only moves the batches.
    if isinstance(data, Mapping | tuple):
        whole = DataLoader(_WholeTensors(data), None, collate_fn=lambda batch: batch)
        return Loader(whole, runs([*range(len(whole.dataset))], BATCH_SIZE), keeps_order=True)
    if not isinstance(data, DataLoader):
        if not hasattr(data, "__getitem__"):
            if not isinstance(data, Iterable):
                raise BadInput(f"the data is a {type(data).__name__}, and no Dataset or DataLoader")
            return Loader(data)
        data = DataLoader(data, BATCH_SIZE, collate_fn=Collator())
    if isinstance(data.dataset, IterableDataset):
        # Several workers would interleave its samples, or each repeat them all.
        return Loader(_copy(data, num_workers=0, timeout=0, drop_last=False))
    batching = data.sampler if data.batch_sampler is None else data.batch_sampler
    with _preserve_random_state(getattr(batching, "sampler", batching)):
        if data.batch_sampler is None and not np.ndim(next(iter(batching), [])):
            # Each item of this data set is a whole batch.
            return Loader(_copy(data, sampler=sorted(set(batching))))
        groups = _groups(batching, len(data.dataset))
    is_stock = data.collate_fn is default_collate or isinstance(data.collate_fn, Collator)
    return Loader(data, groups, is_stock and not Loader(data).has_own_loop)


@contextmanager
def _preserve_random_state(sampler: Any) -> Iterator[None]:
    """A training run that is analysed between epochs then goes on as it would have."""
    generator = getattr(sampler, "generator", None)
    with torch.random.fork_rng(devices=[]), ExitStack() as stack:
        if isinstance(generator, torch.Generator):
            stack.callback(generator.set_state, generator.get_state())
        yield


def _copy(loader: DataLoader, **changes: Any) -> Any:
    """A loader of the same class and settings. Its constructor is the user's, so it is not run."""
    copy = object.__new__(type(loader))
    fresh = {"_iterator": None, "persistent_workers": False, "generator": None, "in_order": True}
    vars(copy).update(vars(loader) | fresh | changes)
    return copy


def _groups(batching: Any, length: int) -> Groups:
    """The batches of a batch sampler, as the user's loop gets them.

    Batches that differ from one epoch to the next are put in the data set's order. A sampler that
    draws with replacement gives all that it draws from.
    """
    stock = type(batching) is BatchSampler

    def epoch() -> Groups:
        drawn = islice(batching.sampler if stock else batching, _LONGEST_EPOCH * length)
        # What `drop_last` would leave out is part of the data too.
        groups = runs(list(drawn), batching.batch_size) if stock else drawn
        return [[each.item() if hasattr(each, "item") else each for each in g] for g in groups]

    first, second = epoch(), epoch()
    if not (indices := list(chain(*first))):
        raise BadInput("the data is empty")
    sampler, drawn = getattr(batching, "sampler", None), set(indices)
    if isinstance(sampler, WeightedRandomSampler) and sampler.replacement:
        drawn = set(sampler.weights.nonzero().ravel().tolist())
    elif isinstance(sampler, RandomSampler) and sampler.replacement:
        drawn = set(range(len(sampler.data_source)))
    elif first == second and len(drawn) == len(indices):
        return first
    elif first != second and any(len(set(chain(*g))) < sum(map(len, g)) for g in (first, second)):
        drawn = _all_drawn(epoch, drawn, length)
    return runs(sorted(drawn), max(map(len, first)))


def _all_drawn(epoch: Callable[[], Groups], drawn: set[Any], length: int) -> set[Any]:
    last_new = 0
    for number in range(1, _MOST_EPOCHS):
        if len(drawn) >= length or number > _FEWEST_EPOCHS + 2 * last_new:
            return drawn
        if new := set(chain(*epoch())) - drawn:
            drawn, last_new = drawn | new, number
    raise BadInput(
        "the loader's sampler draws with replacement, from samples that cannot be listed. "
        "Give a loader without that sampler"
    )


@dataclass(frozen=True)
class _WholeTensors:
    """Tensors with a row for each sample, in tuples and dicts, as a data set of batches."""

    whole: Any

    def __len__(self) -> int:
        if isinstance(self.whole, Mapping):
            return len(_WholeTensors(next(iter(self.whole.values()))))
        return len(_WholeTensors(self.whole[0]) if isinstance(self.whole, tuple) else self.whole)

    def __getitem__(self, rows: list[int]) -> Any:
        if isinstance(self.whole, Mapping):
            return {key: _WholeTensors(value)[rows] for key, value in self.whole.items()}
        if isinstance(self.whole, tuple):
            return tuple(_WholeTensors(each)[rows] for each in self.whole)
        if isinstance(self.whole, list):
            return [self.whole[row] for row in rows]
        return getattr(self.whole, "iloc", self.whole)[rows]
