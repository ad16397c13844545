"""Formal contexts and their derivation operators (Ganter and Wille 1999, chapter 1)."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conceptviews_shared.fca.bitsets import Bitsets, Flags, Indices
from conceptviews_shared.fca.crosses import Crosses, DenseCrosses, best_layout, members


class FormalContext:
    """Objects, attributes, and which object has which: `incidence`, objects × attributes.

    A repeated name gets a number, so that names identify.

    >>> context = FormalContext(["crane", "crane"], ["flies"], [[True], [False]])
    >>> context.objects
    ('crane', 'crane (2)')
    """

    def __init__(
        self,
        objects: Iterable[object],
        attributes: Iterable[object],
        incidence: ArrayLike | Crosses,
    ) -> None:
        self._objects, self._attributes = tuple(objects), tuple(attributes)
        self.shape = len(self._objects), len(self._attributes)
        if not isinstance(incidence, Crosses):
            flags = np.asarray(incidence, np.bool_).reshape(self.shape)
            incidence = best_layout(DenseCrosses(flags))
        self.crosses: Crosses = incidence

    # Names are made on first use, since on a long table that takes a fifth as long as a count.
    @cached_property
    def objects(self) -> tuple[str, ...]:
        return _distinct(self._objects)

    @cached_property
    def attributes(self) -> tuple[str, ...]:
        return _distinct(self._attributes)

    @property
    def incidence(self) -> Flags:
        """All cells, even of a sparse context."""
        return self.crosses.flags

    @property
    def rows(self) -> Bitsets:
        return self.crosses.bits

    def intent_of(self, objects: Flags | Indices) -> Flags:
        """A′: the attributes that all these objects have."""
        return self.crosses.common(objects)

    def extent_of(self, attributes: Flags | Indices) -> Flags:
        """B′: the objects that have all these attributes."""
        return self.crosses.transposed.common(attributes)

    def subcontext(
        self, objects: Indices | None = None, attributes: Indices | None = None
    ) -> "FormalContext":
        """The context of these objects and attributes alone; None keeps all."""
        object_names, attribute_names, crosses = self.objects, self.attributes, self.crosses
        if objects is not None:
            object_names = tuple(object_names[at] for at in objects)
            crosses = crosses.of_rows(objects)
        if attributes is not None:
            attribute_names = tuple(attribute_names[at] for at in attributes)
            crosses = crosses.of_columns(attributes)
        return FormalContext(object_names, attribute_names, crosses)

    def clarified(self) -> "FormalContext":
        """Only the first of equal rows, and of equal columns."""
        return self.subcontext(
            self.crosses.first_of_each(), self.crosses.transposed.first_of_each()
        )


def named(sets: Bitsets, names: NDArray[np.object_]) -> list[tuple[str, ...]]:
    """The names of each set's members."""
    starts, places = members(sets)
    listed = tuple(names[places].tolist())
    return [listed[start:stop] for start, stop in pairwise(starts.tolist())]


def _distinct(names: Iterable[object]) -> tuple[str, ...]:
    given = list(map(str, names))
    taken = set(given)
    if len(taken) < len(given):
        seen: Counter[str] = Counter()
        for at, name in enumerate(given):
            seen[name] += 1
            if seen[name] > 1:
                while f"{name} ({seen[name]})" in taken:
                    seen[name] += 1
                given[at] = f"{name} ({seen[name]})"
    return tuple(given)
