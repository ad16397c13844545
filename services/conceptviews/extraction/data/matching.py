"""Which object a name in a table, or in another list of objects, stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from conceptviews_shared.views.class_names import loosely

NOWHERE = -1


def places_among(names: Sequence[str], objects: Sequence[str]) -> list[int]:
    """Each name's place among the objects, or NOWHERE if it fits none or several.

    A name may lack its suffix, and either may lack the other's leading folders.

    >>> places_among(["b/1.png", "2", "/data/a/1.png", "1"], ["a/1.png", "a/2.png", "b/1.png"])
    [2, 1, 0, -1]
    """
    exact = {name: place for place, name in enumerate(objects)}
    if all(name in exact for name in names):
        return [exact[name] for name in names]
    wholes, tails = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
    for place, name in enumerate(objects):
        for form in {name, re.sub(r"\.[^\W\d_]\w{1,3}$", "", name)}:
            for depth, tail in enumerate(_tails(form)):
                (tails if depth else wholes)[tail].add(place)

    def find(name: str) -> int:
        whole, *shorter = _tails(name)
        fits = [wholes.get(whole), tails.get(whole), *map(wholes.get, shorter)]
        best = next(filter(None, fits), ())
        return min(best) if len(best) == 1 else NOWHERE

    return [exact[name] if name in exact else find(name) for name in names]


def _tails(name: str) -> Iterator[str]:
    """The path, and then without each of its leading folders in turn."""
    *folders, file = re.split(r"[/\\]+", unicodedata.normalize("NFC", name).casefold())
    # A spreadsheet turns the id 007 into 7.
    parts = [
        *(each for each in folders[-8:] if each != "."),
        loosely(file) if file[:1].isdigit() else file,
    ]
    return ("/".join(parts[start:]) for start in range(len(parts)))
