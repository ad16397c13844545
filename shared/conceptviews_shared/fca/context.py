"""Formal contexts and their derivation operators (Ganter and Wille 1999, chapter 1)."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from conceptviews_shared.fca.bitsets import Bitsets, Flags, Indices, first_of_each, pack


class FormalContext:
    """Objects, attributes, and which object has which: `incidence`, objects × attributes.

    A repeated name gets a number, so that names identify.

    >>> context = FormalContext(["crane", "crane"], ["flies"], [[True], [False]])
    >>> context.objects
    ('crane', 'crane (2)')
    """

    def __init__(
        self, objects: Iterable[str], attributes: Iterable[str], incidence: ArrayLike
    ) -> None:
        self.objects, self.attributes = _distinct(objects), _distinct(attributes)
        self.incidence: Flags = np.asarray(incidence, np.bool_).reshape(self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.objects), len(self.attributes)

    @cached_property
    def rows(self) -> Bitsets:
        return pack(self.incidence)

    @cached_property
    def columns(self) -> Bitsets:
        return pack(self.incidence.T)

    def intent_of(self, objects: Flags | Indices) -> Flags:
        """A′: the attributes that all these objects have."""
        return np.asarray(self.incidence[objects].all(axis=0))

    def extent_of(self, attributes: Flags | Indices) -> Flags:
        """B′: the objects that have all these attributes."""
        return np.asarray(self.incidence[:, attributes].all(axis=1))

    def subcontext(
        self, objects: Indices | None = None, attributes: Indices | None = None
    ) -> "FormalContext":
        """The context of these objects and attributes alone; None keeps all."""
        object_names, attribute_names, incidence = self.objects, self.attributes, self.incidence
        if objects is not None:
            object_names, incidence = tuple(object_names[at] for at in objects), incidence[objects]
        if attributes is not None:
            attribute_names = tuple(attribute_names[at] for at in attributes)
            incidence = incidence[:, attributes]
        return FormalContext(object_names, attribute_names, incidence)

    def clarified(self) -> "FormalContext":
        """Only the first of equal rows, and of equal columns."""
        return self.subcontext(first_of_each(self.rows), first_of_each(self.columns))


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
