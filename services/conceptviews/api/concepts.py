"""A formal concept, by names."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.bitsets import Flags, first_of_each, sizes, unpack
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.crosses import Crosses


class Concept:
    """Objects (the extent) and all that they share (the intent), which no other object has in full.

    Concepts come from a `Context` or a `Lattice`. `a <= b` says that a is a subconcept of b,
    `a & b` is their meet and `a | b` their join.
    """

    def __init__(self, context: FormalContext, extent: Flags) -> None:
        self._context, self._extent = context, extent

    @property
    def extent(self) -> tuple[str, ...]:
        return tuple(compress(self._context.objects, self._extent))

    @property
    def intent(self) -> tuple[str, ...]:
        return tuple(compress(self._context.attributes, self._context.intent_of(self._extent)))

    @property
    def support(self) -> int:
        """The number of objects in the extent."""
        return int(self._extent.sum())

    @property
    def lower_neighbors(self) -> tuple["Concept", ...]:
        """The concepts directly below this one, in the whole lattice."""
        context = self._context
        lacking = ~context.intent_of(self._extent)
        extents = _largest_parts(context.crosses.turned, lacking, self._extent)
        return tuple(Concept(context, extent) for extent in extents)

    @property
    def upper_neighbors(self) -> tuple["Concept", ...]:
        """The concepts directly above this one."""
        context = self._context
        intents = _largest_parts(context.crosses, ~self._extent, context.intent_of(self._extent))
        return tuple(Concept(context, context.extent_of(intent)) for intent in intents)

    def meet(self, *others: "Concept") -> "Concept":
        """The greatest concept below all: its extent is the intersection of theirs."""
        return Concept(self._context, np.logical_and.reduce(self._extents(others)))

    def join(self, *others: "Concept") -> "Concept":
        """The least concept above all: its intent is the intersection of theirs."""
        intent = self._context.intent_of(np.logical_or.reduce(self._extents(others)))
        return Concept(self._context, self._context.extent_of(intent))

    def _extents(self, others: Sequence["Concept"]) -> list[Flags]:
        if not all(isinstance(each, Concept) and each._context is self._context for each in others):
            raise BadInput("only concepts of one context can be combined or ordered")
        return [each._extent for each in (self, *others)]

    def __and__(self, other: "Concept") -> "Concept":
        return self.meet(other)

    def __or__(self, other: "Concept") -> "Concept":
        return self.join(other)

    def __le__(self, other: "Concept") -> bool:
        return self & other == self

    def __lt__(self, other: "Concept") -> bool:
        return self <= other and self != other

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Concept) or other._context is not self._context:
            return False
        return np.array_equal(self._extent, other._extent)

    def __hash__(self) -> int:
        return hash(self._extent.tobytes())

    def __repr__(self) -> str:
        return f"Concept(extent={self.extent}, intent={self.intent})"


def _largest_parts(crosses: Crosses, rows: Flags, whole: Flags) -> Flags:
    """What those rows have of `whole`: the parts that lie within no other, largest first."""
    within = np.flatnonzero(whole)
    left = crosses.of_columns(within).of_rows(np.flatnonzero(rows)).bits
    left = left[first_of_each(left)]
    left, kept = left[np.argsort(-sizes(left), kind="stable")], [left[:0]]
    while len(left):
        kept.append(left[:1].copy())
        left = left[(left & ~left[0]).any(axis=1)]
    parts = np.zeros((len(kept) - 1, len(whole)), np.bool_)
    parts[:, within] = unpack(np.concatenate(kept), len(within))
    return parts
