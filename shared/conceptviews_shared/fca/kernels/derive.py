"""The derivation operator, and the test for irreducible sets."""

from conceptviews_shared.fca.bitsets import Bitsets, Flags
from conceptviews_shared.fca.kernels.words import kernel, lowest_bit


@kernel
def intersect(sets: Bitsets, table: Bitsets, common: Bitsets) -> None:
    """common[i] &= table[e] for each element e of sets[i]."""
    for at in range(len(sets)):
        for word in range(sets.shape[1]):
            rest = sets[at, word]
            while rest:
                element = 64 * word + lowest_bit(rest)
                rest &= rest - 1
                for other in range(table.shape[1]):
                    common[at, other] &= table[element, other]


@kernel
def mark_irreducible(
    sets: Bitsets, everything: Bitsets, gap: Bitsets, start: int, marks: Flags
) -> None:
    """Whether each of sets[start : start + len(marks)] is no intersection of others.

    The sets are distinct and come largest first. `gap` is what a set lacks and all its supersets
    so far have; the set is reducible as soon as that is empty.
    """
    words = sets.shape[1]
    for at in range(start, start + len(marks)):
        left = 0
        for word in range(words):
            gap[word] = everything[word] & ~sets[at, word]
            left |= gap[word]
        for other in range(at):
            if left == 0:
                break
            word = 0
            while word < words and sets[at, word] & ~sets[other, word] == 0:
                word += 1
            if word == words:
                left = 0
                for word in range(words):
                    gap[word] &= sets[other, word]
                    left |= gap[word]
        marks[at - start] = left != 0
