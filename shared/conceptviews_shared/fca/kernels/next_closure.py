"""Ganter's Next Closure (1984) over the sets that respect all implications found so far.

In lectic order, each such set is an intent or the next pseudo-intent. The premises are kept in a
trie, so closing a set visits only premises that it contains, however many there are.
"""

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.words import inlined, kernel, lowest_bit, popcount

# The fields of a trie node. The root is node 0, so 0 also means "none". Implications count from 1.
ATTRIBUTE, CHILD, SIBLING, IMPLICATION = range(4)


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
def _insert(premise: Bitsets, trie: Bitsets, used: Bitsets) -> None:
    node = 0
    for attribute in range(64 * len(premise)):
        if premise[attribute >> 6] >> (attribute & 63) & 1:
            child = trie[node, CHILD]
            while child and trie[child, ATTRIBUTE] != attribute:
                child = trie[child, SIBLING]
            if child == 0:
                child = used[1]
                used[1] += 1
                trie[child, ATTRIBUTE], trie[child, SIBLING] = attribute, trie[node, CHILD]
                trie[node, CHILD] = child
            node = child
    trie[node, IMPLICATION] = used[0]


@inlined
def _close(
    candidate: Bitsets, new: int, basis: Bitsets, trie: Bitsets, pending: Bitsets, blamed: Bitsets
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
        pending[0], waiting, grew = 0, 1, 0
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
    trie: Bitsets,
    used: Bitsets,
    pending: Bitsets,
    blamed: Bitsets,
    quota: int,
) -> tuple[bool, int]:
    """Carry on from `sets[0]`. Returns whether that was all, and the steps taken.

    `rows` and `columns` each end with a full set. `basis` is implications × (premise, closure) ×
    words, and `used` says how much of it and of `trie` is filled. Stops early if either is full.
    """
    attributes, current, candidate = len(columns) - 1, sets[0], sets[1]
    steps = 0
    while steps < quota and used[0] + 1 < len(basis) and used[1] + attributes < len(trie):
        size = _derive(current, columns, extent)
        support = _derive(extent, rows, candidate)
        steps += support * len(current) + size * len(extent) + attributes
        differs = 0
        for word in range(len(current)):
            differs |= candidate[word] ^ current[word]
            basis[used[0] + 1, 0, word] = current[word]
            basis[used[0] + 1, 1, word] = candidate[word]
        if differs and support >= min_support:
            used[0] += 1
            _insert(current, trie, used)
        # The next set adds the last attribute that brings no earlier one with it. The supersets
        # of a rare set are rare, so that must first lose an attribute.
        rare, fits, new = support < min_support, False, attributes
        while not fits:
            new -= 1
            if new < 0:
                return True, steps
            if current[new >> 6] >> (new & 63) & 1:
                current[new >> 6] ^= 1 << (new & 63)
                rare = False
            elif not rare:
                for word in range(len(current)):
                    candidate[word] = current[word]
                candidate[new >> 6] |= 1 << (new & 63)
                fits, taken = _close(candidate, new, basis, trie, pending, blamed)
                steps += taken
        for word in range(len(current)):
            current[word] = candidate[word]
    return False, steps
