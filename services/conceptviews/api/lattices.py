"""Formal concepts and their lattice, held in memory."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import Progress

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.bitsets import Flags, first_of_each, sizes, unpack
from conceptviews_shared.fca.concepts import Concepts
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.covers import covering_pairs
from conceptviews_shared.fca.crosses import Crosses
from conceptviews_shared.fca.diagram import DEFAULT_MAX_NODES, line_diagram
from conceptviews_shared.fca.effort import MAX_BUDGET, MAX_NODES, Effort, TooLarge, format_of
from conceptviews_shared.fca.formats.listings import check_listable, lattice_file
from conceptviews_shared.fca.stability import stability
from conceptviews_shared.fca.svg import to_svg
from conceptviews_shared.settings import ThreadSettings

if TYPE_CHECKING:
    import pandas as pd

_BAR_AFTER_SECONDS = 1.0


class Concept:
    """Objects (the extent) and all that they share (the intent), which no other object has in full.

    Concepts come from a `Context` or a `Lattice`. `a <= b` says that a is a subconcept of b,
    `a & b` is their meet and `a | b` their join.
    """

    def __init__(self, context: FormalContext, extent: Flags, intent: Flags | None = None) -> None:
        self._context, self._extent = context, extent
        if intent is not None:
            self._intent = intent

    @cached_property
    def _intent(self) -> Flags:
        return self._context.intent_of(self._extent)

    @property
    def extent(self) -> tuple[str, ...]:
        return _chosen(self._context.objects, self._extent)

    @property
    def intent(self) -> tuple[str, ...]:
        return _chosen(self._context.attributes, self._intent)

    @property
    def support(self) -> int:
        """The number of objects in the extent."""
        return int(self._extent.sum())

    @property
    def lower_neighbors(self) -> tuple["Concept", ...]:
        """The concepts directly below this one, in the whole lattice."""
        context = self._context
        extents = _largest_parts(context.crosses.transposed, ~self._intent, self._extent)
        return tuple(Concept(context, extent) for extent in extents)

    @property
    def upper_neighbors(self) -> tuple["Concept", ...]:
        """The concepts directly above this one."""
        context = self._context
        intents = _largest_parts(context.crosses, ~self._extent, self._intent)
        return tuple(Concept(context, context.extent_of(intent), intent) for intent in intents)

    def meet(self, *others: "Concept") -> "Concept":
        """The greatest concept below all: its extent is the intersection of theirs."""
        return Concept(self._context, np.logical_and.reduce(self._extents(others)))

    def join(self, *others: "Concept") -> "Concept":
        """The least concept above all: its intent is the intersection of theirs."""
        intent = self._context.intent_of(np.logical_or.reduce(self._extents(others)))
        return Concept(self._context, self._context.extent_of(intent), intent)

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


def _chosen(names: Sequence[str], flags: Flags) -> tuple[str, ...]:
    return tuple(map(names.__getitem__, flags.nonzero()[0].tolist()))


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


@contextmanager
def watched(title: str, budget: int) -> Iterator[Effort]:
    """All threads, a progress bar once the work proves long, and advice if it is too large."""
    start, bar = time.monotonic(), None

    def show(done: float, total: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - start > _BAR_AFTER_SECONDS:
            console = Console(stderr=True)
            unseen = not (console.is_terminal or console.is_jupyter)
            bar = shown.enter_context(Progress(console=console, transient=True, disable=unseen))
            bar.add_task(title)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total)

    budget = whole_number("budget", budget, 1, MAX_BUDGET)
    with ExitStack() as shown:
        try:
            yield Effort(budget, ThreadSettings().threads, show)
        except TooLarge as error:
            raise BadInput(error.advice("raise min_support", "raise budget")) from None


class Lattice:
    """The concepts of a context, each before those below it. `Context.lattice` makes one.

    A concept takes a few bytes until it is asked for. A notebook shows the line diagram.
    """

    def __init__(self, concepts: Concepts, budget: int) -> None:
        self._concepts, self._context, self._budget = concepts, concepts.table.context, budget

    def __len__(self) -> int:
        return len(self._concepts)

    @overload
    def __getitem__(self, position: int) -> Concept: ...
    @overload
    def __getitem__(self, position: slice) -> list[Concept]: ...
    def __getitem__(self, position: int | slice) -> Concept | list[Concept]:
        if isinstance(position, slice):
            return list(each_concept(self._concepts[position]))
        return Concept(self._context, self._concepts[np.array([position])].extents()[0])

    def __iter__(self) -> Iterator[Concept]:
        return each_concept(self._concepts)

    @property
    def top(self) -> Concept:
        """The concept of all objects."""
        return Concept(self._context, np.ones(len(self._context.objects), np.bool_))

    @property
    def bottom(self) -> Concept:
        """The concept of all attributes, which an iceberg may not reach."""
        return Concept(self._context, self._context.crosses.sizes == self._context.shape[1])

    @cached_property
    def covers(self) -> NDArray[np.int32]:
        """edges × 2: the positions of an upper and a lower neighbour."""
        with watched("finding covers", self._budget) as effort:
            return covering_pairs(self._concepts, effort)

    @cached_property
    def stability(self) -> NDArray[np.float64]:
        """For each concept, the share of its extent's subsets that have its intent."""
        with watched("computing stability", self._budget) as effort:
            return stability(self._concepts, effort)

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each concept: its extent, intent and support."""
        import pandas as pd

        with watched("listing", self._budget):
            check_listable(self._context, len(self))
        rows = [(extent, intent, len(extent)) for extent, intent in self._concepts.named()]
        return pd.DataFrame(rows, columns=["extent", "intent", "support"])

    def to_svg(self, max_nodes: int = DEFAULT_MAX_NODES, *, all_names: bool = False) -> str:
        """The line diagram. Of more than `max_nodes` concepts, it shows the most stable.

        `all_names` writes every name in full, where a label would otherwise end in "+N".
        """
        max_nodes = whole_number("max_nodes", max_nodes, 2, MAX_NODES)
        with watched("drawing", self._budget) as effort:
            limits = self._concepts.table.min_support, max_nodes, effort
            drawn = line_diagram(self._context, *limits, concepts=len(self), all_names=all_names)
        return to_svg(drawn)

    def write(self, path: str | os.PathLike[str]) -> None:
        """The concepts and covers as `.csv`, `.json` or `.dot`, or the diagram as `.svg`."""
        suffix = format_of(Path(path), ["csv", "json", "dot", "svg"])
        with watched("writing", self._budget) as effort:
            if suffix == "svg":
                pieces = iter([self.to_svg().encode()])
            else:
                check_listable(self._context, len(self))
                pieces = lattice_file(suffix, self._concepts, self.covers, None, effort)
            with Path(path).open("wb") as file:
                file.writelines(pieces)

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __repr__(self) -> str:
        return f"<Lattice of {len(self):,} concepts>"


def each_concept(concepts: Concepts) -> Iterator[Concept]:
    context = concepts.table.context
    for block in concepts.blocks():
        for extent, intent in zip(block.extents(), block.intents(), strict=True):
            yield Concept(context, extent, intent)


def whole_number(name: str, value: object, least: int, most: int) -> int:
    """Such as 1e9, too."""
    if isinstance(value, int | float | np.integer) and least <= value <= most and value % 1 == 0:
        return int(value)
    raise BadInput(f"{name}: expected a whole number from {least} to {most:,}, but got {value!r}")
