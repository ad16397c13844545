"""Formal contexts and their derivation operators (Ganter and Wille 1999, chapter 1)."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from conceptviews_shared.fca.bitsets import Bitsets, Flags, Indices
from conceptviews_shared.fca.crosses import Crosses, DenseCrosses


class FormalContext:
    """Objects, attributes, and which object has which: `incidence`, objects × attributes.

    A repeated name gets a number, so that names identify.

    >>> context = FormalContext(["crane", "crane"], ["flies"], [[True], [False]])
    >>> context.objects
    ('crane', 'crane (2)')
    """

    def __init__(
        self, objects: Iterable[str], attributes: Iterable[str], incidence: ArrayLike | Crosses
    ) -> None:
        self.objects, self.attributes = _distinct(objects), _distinct(attributes)
        if not isinstance(incidence, Crosses):
            incidence = DenseCrosses(np.asarray(incidence, np.bool_).reshape(self.shape))
        self.crosses: Crosses = incidence

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.objects), len(self.attributes)

    @property
    def incidence(self) -> Flags:
        """All cells, even of a sparse context."""
        return self.crosses.flags

    @property
    def rows(self) -> Bitsets:
        return self.crosses.bits

    @property
    def columns(self) -> Bitsets:
        return self.crosses.transposed.bits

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


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    given = list(names)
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
