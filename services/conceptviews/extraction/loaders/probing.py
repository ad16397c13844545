"""Finding out, by loading a few batches, whether a loader's rows are its samples in order."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from conceptviews.extraction.forward import checked_activations
from conceptviews.extraction.loaders.batches import Splitter
from conceptviews.extraction.loaders.sampling import BATCH_SIZE, Groups, Loader
from conceptviews.extraction.models.network import Network, blamed_on, differ, runs
from conceptviews.extraction.models.pytorch.feeding import TRIES_FOR_CHANCE
from conceptviews.extraction.models.pytorch.running import Arguments, as_numpy
from conceptviews_shared.errors import BadInput


@dataclass(frozen=True)
class Probe:
    """A loader that takes indices, and the model that is fed by it."""

    network: Network
    splitter: Splitter
    loader: Loader

    def ordered_loader(self, *, we_pad: bool) -> Loader | None:
        """A loader whose rows are known to be its samples, in order, if there is one.

        Where the user's code sorts a batch, each sample gets a batch of its own, provided that it
        gets the same answer there. It also does if padding that we add would change its answer.
        """
        loader, first = self.loader, self._groups[0]
        if loader.keeps_order:
            return loader.one_at_a_time() if we_pad and not self._same_rows(first) else loader
        if self._keeps_order(self._groups):
            return loader
        if loader.has_own_loop and not self._keeps_order([[index] for index in first]):
            return None
        return loader.one_at_a_time() if self.is_random or self._same_rows(first) else None

    @cached_property
    def is_random(self) -> bool:
        """Whether samples change each time that they are loaded."""
        once, again = (self.alone([*chain(*self._groups)][:TRIES_FOR_CHANCE]) for _ in range(2))
        return self._differ(once, again)

    def alone(self, indices: list[Any]) -> list[Any]:
        """Each of these samples' arrays, from a batch of its own."""
        return self._rows([[index] for index in indices], _inputs)

    @cached_property
    def _groups(self) -> Groups:
        """Three batches of samples from all over the data."""
        indices = self.loader.indices
        size = min(BATCH_SIZE, max(map(len, self.loader.groups or ())))
        places = np.random.default_rng(0).permutation(len(indices))[: 3 * size]
        return runs([indices[at] for at in places], size)

    def _keeps_order(self, groups: Groups) -> bool:
        """Whether the rows move along when the batches, and the samples in each, are rotated."""
        moved = [[*group[1:], group[0]] for group in [*groups[1:], groups[0]]]
        # The inputs cost less to compare, but only the model knows every layout of a batch.
        for describe in (_inputs, self._activations):
            rows, again = self._rows(groups, describe), self._rows(moved, describe)
            by_index = dict(zip(chain(*moved), again, strict=False))
            if again and not self._differ(rows, [by_index[index] for index in chain(*groups)]):
                return True
        return False

    def _same_rows(self, group: list[Any]) -> bool:
        """Whether each of these samples gives, alone, one of the rows that they give together."""
        together = self._rows([group], self._activations)
        alone = self._rows([[index] for index in group], self._activations)
        return bool(alone) and all(any(not self._differ([a], [b]) for b in together) for a in alone)

    def _rows(self, groups: Groups, describe: Callable[[Any], list[Any]]) -> list[Any]:
        """A description of each row of these batches. Empty unless there is one for each sample."""
        with suppress(BadInput), blamed_on("the data", "it makes no such batch"):
            batches = islice(self.loader.batches(groups), len(groups) + 1)
            rows = [describe(self.splitter.split(batch).inputs) for batch in batches]
            if list(map(len, rows)) == list(map(len, groups)):
                return list(chain(*rows))
        return []

    def _activations(self, inputs: Arguments | list[str]) -> list[Any]:
        return [[row] for row in checked_activations(self.network, inputs).activations]

    def _differ(self, rows: list[Any], others: list[Any]) -> bool:
        share = max(1e-3, 2 * self.network.rounding)
        return len(rows) != len(others) or any(
            differ(a, b, share if a.dtype.kind == "f" else 0)
            for row, other in zip(rows, others, strict=True)
            for a, b in zip(row, other, strict=False)
        )


def _inputs(inputs: Arguments | list[str]) -> list[Any]:
    """Each sample's arrays, where a batch has a row for each."""
    if isinstance(inputs, list):
        return [[np.frombuffer(f" {text}".encode(), np.uint8)] for text in inputs]
    return list(zip(*map(as_numpy, inputs.tensors if inputs.by_rows else []), strict=True))
