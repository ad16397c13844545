"""The derivation operator."""

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.kernels.words import kernel, lowest_bit


@kernel
def intersect(sets: Bitsets, table: Bitsets, common: Bitsets) -> None:
    """common[i] &= table[e] for each element e of sets[i], over the words that `common` has."""
    for at in range(len(sets)):
        for word in range(sets.shape[1]):
            rest = sets[at, word]
            while rest:
                element = 64 * word + lowest_bit(rest)
                rest &= rest - 1
                for other in range(common.shape[1]):
                    common[at, other] &= table[element, other]
