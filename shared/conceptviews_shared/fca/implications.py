"""The canonical basis of a context's implications (Guigues and Duquenne 1986).

Ganter's Next Closure (1984) goes over the sets that respect all implications found so far.
In lectic order, each such set is an intent or the next pseudo-intent. The premises are kept in a
trie, so closing a set visits only premises that it contains, however many there are. Where a
node has more children than the set has attributes, these are looked up in a hash table.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets, full_set, sizes
from conceptviews_shared.fca.context import FormalContext, named
from conceptviews_shared.fca.effort import (
    DEFAULT_EFFORT,
    READS_PER_UNIT,
    Effort,
    check_room,
    past_budget,
)
from conceptviews_shared.fca.kernels.words import inlined, kernel, lowest_bit, popcount
from conceptviews_shared.fca.table import derive

_STEPS_PER_TURN = 2**24
_BLOCK = 1024

# The fields of a trie node. The root is node 0, so 0 also means "none". Implications count from 1.
ATTRIBUTE, CHILD, SIBLING, IMPLICATION, CHILDREN, PARENT, COLLIDING = range(7)
FIELDS = 8
SLOTS = 2**20
Nodes = NDArray[np.int32]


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
    sets: Bitsets
    """implications × (premise, closure) × words."""

    def __len__(self) -> int:
        return len(self.sets)

    def __iter__(self) -> Iterator[Implication]:
        names, columns = np.array(self.context.attributes, object), self.context.crosses.transposed
        for start in range(0, len(self), _BLOCK):
            premises, closures = self.sets[start : start + _BLOCK].swapaxes(0, 1).copy()
            supports = sizes(derive(premises, columns.bits, columns.shape[1])).tolist()
            sides = named(premises, names), named(closures & ~premises, names)
            yield from map(Implication, *sides, supports)


def canonical_basis(
    context: FormalContext, min_support: int = 0, effort: Effort = DEFAULT_EFFORT
) -> Basis:
    """P → P″ for each pseudo-intent P that `min_support` objects have, in lectic order.

    Each implication depends on those before it, so this takes one thread. Raises TooLarge.
    """
    objects, attributes = context.shape
    rows = np.vstack([context.rows, full_set(attributes)])
    columns = np.vstack([context.crosses.transposed.bits, full_set(objects)])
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
            raise past_budget(f"{used[0]:,} implications")
        check_room(2 * (basis.nbytes + trie.nbytes), f"over {used[0]:,} implications")
        scratch = np.empty(len(trie), np.int64), np.zeros(attributes, np.int64)
        state = sets, extent, basis, trie, slots, used, *scratch
        finished, taken = extend_basis(rows, columns, min_support, *state, _STEPS_PER_TURN)
        steps += taken
        effort.progress(steps // READS_PER_UNIT, effort.budget)
    return Basis(context, basis[1 : used[0] + 1])


@inlined
def _derive(members: Bitsets, table: Bitsets, common: Bitsets) -> int:
    """The intersection of the members' rows and `table`'s last. Returns the number of members."""
    count = 0
    for word in range(len(common)):
        common[word] = table[-1, word]
    for home in range(len(members)):
        rest = members[home]
        count += popcount(rest)
        while rest:
            member = 64 * home + lowest_bit(rest)
            rest &= rest - 1
            for word in range(len(common)):
                common[word] &= table[member, word]
    return count


@inlined
def _slot(node: int, attribute: int) -> np.uint64:
    return np.uint64((np.int64(node) * 40_503 + attribute) & (SLOTS - 1))


@inlined
def _child(trie: Nodes, slots: Nodes, node: int, attribute: int) -> int:
    child = slots[_slot(node, attribute)]
    while child and (trie[child, PARENT] != node or trie[child, ATTRIBUTE] != attribute):
        child = trie[child, COLLIDING]
    return child


@inlined
def _insert(premise: Bitsets, trie: Nodes, slots: Nodes, used: Bitsets) -> None:
    node = 0
    for word in range(len(premise)):
        rest = premise[word]
        while rest:
            attribute = 64 * word + lowest_bit(rest)
            rest &= rest - 1
            child = _child(trie, slots, node, attribute)
            if child == 0:
                child, slot = used[1], _slot(node, attribute)
                used[1] += 1
                trie[child, ATTRIBUTE], trie[child, PARENT] = attribute, node
                trie[child, SIBLING], trie[node, CHILD] = trie[node, CHILD], child
                trie[child, COLLIDING], slots[slot] = slots[slot], child
                trie[node, CHILDREN] += 1
            node = child
    trie[node, IMPLICATION] = used[0]


@inlined
def _close(
    candidate: Bitsets,
    new: int,
    basis: Bitsets,
    trie: Nodes,
    slots: Nodes,
    pending: Bitsets,
    blamed: Bitsets,
) -> tuple[bool, int]:
    """Apply implications. Returns whether none added an attribute before `new`, and the steps.

    Neighbouring sets tend to fail alike, so the implication `blamed` for `new` last is tried first.
    """
    lacking, early = 0, 0
    for word in range(len(candidate)):
        lacking |= basis[blamed[new], 0, word] & ~candidate[word]
        gained = basis[blamed[new], 1, word] & ~candidate[word]
        early |= gained != 0 and 64 * word + lowest_bit(gained) < new
    if early and not lacking:
        return False, 4
    steps, grew = 0, 1
    while grew:
        pending[0], waiting, grew, many = 0, 1, 0, len(candidate)
        for word in range(len(candidate)):
            many += 2 * popcount(candidate[word])
        while waiting:
            waiting -= 1
            node = np.uint64(pending[np.uint64(waiting)])
            implication = trie[node, IMPLICATION]
            for word in range(len(candidate) if implication else 0):
                gained = basis[implication, 1, word] & ~candidate[word]
                if gained and 64 * word + lowest_bit(gained) < new:
                    blamed[new] = implication
                    return False, steps
                candidate[word] |= gained
                grew |= gained
            if trie[node, CHILDREN] > many:
                for word in range(trie[node, ATTRIBUTE] >> 6, len(candidate)):
                    rest = candidate[word]
                    while rest:
                        found = _child(trie, slots, np.int64(node), 64 * word + lowest_bit(rest))
                        pending[np.uint64(waiting)] = found
                        waiting += found != 0
                        rest &= rest - 1
                steps += 4 * many
                continue
            child = np.uint64(trie[node, CHILD])
            while child:
                attribute = trie[child, ATTRIBUTE]
                pending[np.uint64(waiting)] = child
                waiting += candidate[np.uint64(attribute >> 6)] >> (attribute & 63) & 1
                child = np.uint64(trie[child, SIBLING])
                steps += 4
    return True, steps


@kernel
def extend_basis(
    rows: Bitsets,
    columns: Bitsets,
    min_support: int,
    sets: Bitsets,
    extent: Bitsets,
    basis: Bitsets,
    trie: Nodes,
    slots: Nodes,
    used: Bitsets,
    pending: Bitsets,
    blamed: Bitsets,
    quota: int,
) -> tuple[bool, int]:
    """Carry on from `sets[0]`. Returns whether that was all, and the steps taken.

    `rows` and `columns` each end with a full set. `basis` is implications × (premise, closure) ×
    words, and `used` says how much of it and of `trie` is filled, and which attribute was
    added last. Stops early if either is full.
    """
    attributes, current, candidate = len(columns) - 1, sets[0], sets[1]
    steps = 0
    while steps < quota and used[0] + 1 < len(basis) and used[1] + attributes < len(trie):
        size = _derive(current, columns, extent)
        support = _derive(extent, rows, candidate)
        steps += support * len(current) + size * len(extent) + attributes
        first_gained = attributes
        for word in range(len(current) - 1, -1, -1):
            gained = candidate[word] ^ current[word]
            if gained:
                first_gained = 64 * word + lowest_bit(gained)
            basis[used[0] + 1, 0, word] = current[word]
            basis[used[0] + 1, 1, word] = candidate[word]
        if first_gained < attributes and support >= min_support:
            used[0] += 1
            _insert(current, trie, slots, used)
            if first_gained > used[2]:  # Then its closure is the next set.
                for word in range(len(current)):
                    current[word] = candidate[word]
                continue
        # The next set adds the last attribute that brings no earlier one with it. After a rare set
        # or a pseudo-intent, that must lie before the one that was added last.
        is_intent = first_gained == attributes and support >= min_support
        before, fits, new = attributes if is_intent else used[2], False, attributes
        while not fits:
            new -= 1
            if new < 0:
                return True, steps
            if current[new >> 6] >> (new & 63) & 1:
                current[new >> 6] ^= 1 << (new & 63)
            elif new < before:
                for word in range(len(current)):
                    candidate[word] = current[word]
                candidate[new >> 6] |= 1 << (new & 63)
                fits, taken = _close(candidate, new, basis, trie, slots, pending, blamed)
                steps += taken
        for word in range(len(current)):
            current[word] = candidate[word]
        used[2] = new
    return False, steps
