"""Which classes to zoom on."""

import difflib
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets, sizes
from conceptviews_shared.views.view import row_blocks

WORST_PAIRS = 2


def classes_named(name: str, classes: Sequence[str]) -> list[int]:
    """By the exact name, or else in any letter case and spacing, or else by one of its synonyms.

    >>> classes_named("great_white", ["tench", "white shark, Great White", "crane"])
    [1]
    """
    exact = [at for at, each in enumerate(classes) if each == name]
    loose = [at for at, each in enumerate(classes) if _plain(each) == _plain(name)]
    synonym = [
        at for at, each in enumerate(classes) if _plain(name) in map(_plain, each.split(","))
    ]
    return exact or loose or synonym


def no_such_class(name: str, classes: Sequence[str]) -> str:
    spellings = {_plain(each): each for each in classes}
    nearest = difflib.get_close_matches(_plain(name), spellings, n=1, cutoff=0)[0]
    return f"--zoom: no class is named {name!r}; the nearest is {spellings[nearest]!r}"


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def differences(rows: Bitsets, chosen: Sequence[int] | slice) -> NDArray[np.int64]:
    """chosen × classes: the Hamming distance."""
    return sizes(rows[chosen][:, None] ^ rows)


def worst_separated(rows: Bitsets) -> list[int]:
    """The classes of the pairs that differ on the fewest attributes."""
    nearest, distance = np.zeros((2, len(rows)), np.int64)
    for block in row_blocks(len(rows), rows.size):
        apart = differences(rows, block)
        np.fill_diagonal(apart[:, block], np.iinfo(np.int64).max)
        nearest[block], distance[block] = apart.argmin(axis=1), apart.min(axis=1)
    chosen: dict[int, None] = {}
    for at in np.argsort(distance, kind="stable").tolist():
        if len(chosen) >= 2 * WORST_PAIRS:
            break
        chosen |= {at: None, int(nearest[at]): None}
    return list(chosen)


def with_neighbors(rows: Bitsets, chosen: Sequence[int], size: int) -> list[int]:
    """The chosen classes, and then the nearest of each in turn, `size` in all."""
    ranked = np.argsort(differences(rows, chosen), axis=1, kind="stable")
    return list(dict.fromkeys([*chosen, *ranked.T.ravel().tolist()]))[:size]
