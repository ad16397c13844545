"""Which classes to zoom on."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets, sizes
from conceptviews_shared.views.class_names import nearest
from conceptviews_shared.views.view import row_blocks

WORST_PAIRS = 2


def no_such_class(name: str, classes: Sequence[str]) -> str:
    close = nearest(name, classes)
    return f"--zoom: no class is named {name!r}" + (f"; the nearest is {close!r}" if close else "")


def differences(rows: Bitsets, chosen: Sequence[int] | slice) -> NDArray[np.int64]:
    """chosen × classes: the Hamming distance."""
    return sizes(rows[chosen][:, None] ^ rows)


def worst_separated(rows: Bitsets) -> list[int]:
    """The classes of the pairs that differ on the fewest attributes."""
    closest, distance = np.zeros((2, len(rows)), np.int64)
    for block in row_blocks(len(rows), rows.size):
        apart = differences(rows, block)
        np.fill_diagonal(apart[:, block], np.iinfo(np.int64).max)
        closest[block], distance[block] = apart.argmin(axis=1), apart.min(axis=1)
    chosen: dict[int, None] = {}
    for at in np.argsort(distance, kind="stable").tolist():
        if len(chosen) >= 2 * WORST_PAIRS:
            break
        chosen |= {at: None, int(closest[at]): None}
    return list(chosen)


def with_neighbors(rows: Bitsets, chosen: Sequence[int], size: int) -> list[int]:
    """The chosen classes, and then the nearest of each in turn, `size` in all."""
    ranked = np.argsort(differences(rows, chosen), axis=1, kind="stable")
    return list(dict.fromkeys([*chosen, *ranked.T.ravel().tolist()]))[:size]
