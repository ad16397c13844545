"""The canonical basis of a context's implications (Guigues and Duquenne 1986)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets, full_set, sizes, unpack
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.effort import (
    DEFAULT_EFFORT,
    MAX_STORED_BYTES,
    READS_PER_UNIT,
    Effort,
    TooLarge,
    out_of_memory,
)
from conceptviews_shared.fca.kernels.next_closure import FIELDS, SLOTS, extend_basis
from conceptviews_shared.fca.table import derive

_STEPS_PER_TURN = 2**24
_BLOCK = 1024


@dataclass(frozen=True)
class Implication:
    """Each object that has the whole premise has the whole conclusion."""

    premise: tuple[str, ...]
    conclusion: tuple[str, ...]
    """What follows from the premise, without the premise itself."""
    support: int
    """How many objects have the premise."""


@dataclass(frozen=True, eq=False)
class Basis:
    context: FormalContext
    premises: Bitsets
    closures: Bitsets

    def __len__(self) -> int:
        return len(self.premises)

    def __iter__(self) -> Iterator[Implication]:
        names = np.array(self.context.attributes, object)
        for start in range(0, len(self), _BLOCK):
            premises = self.premises[start : start + _BLOCK]
            conclusions = unpack(self.closures[start : start + _BLOCK] & ~premises, len(names))
            supports = sizes(derive(premises, self.context.columns, len(self.context.objects)))
            for at, premise in enumerate(unpack(premises, len(names))):
                yield Implication(
                    tuple(names[premise]), tuple(names[conclusions[at]]), int(supports[at])
                )


def canonical_basis(
    context: FormalContext, min_support: int = 0, effort: Effort = DEFAULT_EFFORT
) -> Basis:
    """P → P″ for each pseudo-intent P that `min_support` objects have, in lectic order.

    Each implication depends on those before it, so this takes one thread. Raises TooLarge.
    """
    objects, attributes = context.shape
    rows = np.vstack([context.rows, full_set(attributes)])
    columns = np.vstack([context.columns, full_set(objects)])
    sets, extent = np.zeros((2, rows.shape[1]), np.int64), full_set(objects)
    basis = np.zeros((256, *sets.shape), np.int64)
    trie, slots = np.zeros((1024 + attributes, FIELDS), np.int32), np.zeros(SLOTS, np.int32)
    used, steps, finished = np.array([0, 1, -1], np.int64), 0, False
    while not finished:
        if used[0] + 1 >= len(basis):
            basis = np.concatenate([basis, np.zeros_like(basis)])
        if used[1] + attributes >= len(trie):
            trie = np.concatenate([trie, np.zeros_like(trie)])
        if steps > effort.budget * READS_PER_UNIT:
            raise TooLarge(f"the budget was spent after {used[0]:,} implications", by_budget=True)
        if 2 * (basis.nbytes + trie.nbytes) > MAX_STORED_BYTES:
            raise out_of_memory(f"over {used[0]:,} implications")
        scratch = np.empty(len(trie), np.int64), np.zeros(attributes, np.int64)
        state = sets, extent, basis, trie, slots, used, *scratch
        finished, taken = extend_basis(rows, columns, min_support, *state, _STEPS_PER_TURN)
        steps += taken
        effort.progress(steps // READS_PER_UNIT, effort.budget)
    found = basis[1 : used[0] + 1]
    return Basis(context, found[:, 0].copy(), found[:, 1].copy())
