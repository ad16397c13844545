"""Sets as rows of 64-bit words: element i is bit i % 64 of word i // 64.

Words are signed, because Numba turns a mix of signed and unsigned integers into floats.
"""

import numpy as np
from numpy.typing import NDArray

Bitsets = NDArray[np.int64]
Flags = NDArray[np.bool_]
Indices = NDArray[np.intp]


def words_for(elements: int) -> int:
    """There is always at least one word."""
    return max(1, -(-elements // 64))


def pack(flags: Flags) -> Bitsets:
    """sets × elements into sets × words."""
    sets, elements = flags.shape
    packed = np.zeros((sets, words_for(elements) * 8), np.uint8)
    packed[:, : -(-elements // 8)] = np.packbits(
        np.ascontiguousarray(flags), axis=1, bitorder="little"
    )
    return packed.view(np.int64)


def unpack(sets: Bitsets, elements: int) -> Flags:
    as_bytes = np.ascontiguousarray(sets).view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, count=elements, bitorder="little").view(np.bool_)


def full_set(elements: int) -> Bitsets:
    return pack(np.ones((1, elements), np.bool_))[0]


def sizes(sets: Bitsets) -> NDArray[np.int64]:
    # `sum` is slow along a short axis.
    return np.einsum("...w->...", np.bitwise_count(sets.view(np.uint64)), dtype=np.int64)


def first_of_each(sets: Bitsets) -> Indices:
    """Where each distinct set occurs first, in ascending order."""
    whole_rows = np.ascontiguousarray(sets).view(f"V{sets.shape[1] * 8}").ravel()
    return np.sort(np.unique(whole_rows, return_index=True)[1])
