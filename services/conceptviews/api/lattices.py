"""A concept lattice, held in memory."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import Progress

from conceptviews.api.concepts import Concept
from conceptviews.api.context_arguments import whole_number
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.concepts import Concepts
from conceptviews_shared.fca.covers import covering_pairs
from conceptviews_shared.fca.diagram import DEFAULT_MAX_NODES, diagram_of_counted
from conceptviews_shared.fca.effort import Effort, TooLarge
from conceptviews_shared.fca.formats.listings import LATTICE_WRITERS, Listing, check_listable
from conceptviews_shared.fca.limits import MAX_BUDGET, MAX_NODES, format_of
from conceptviews_shared.fca.stability import stability
from conceptviews_shared.fca.svg import to_svg
from conceptviews_shared.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

_BAR_AFTER_SECONDS = 1.0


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

    with ExitStack() as shown:
        try:
            yield Effort(whole_number("budget", budget, 1, MAX_BUDGET), Settings().threads, show)
        except TooLarge as error:
            raise BadInput(error.advice("raise min_support", "raise budget")) from None


class Lattice:
    """The concepts of a context, each before those below it. `Context.lattice` makes one.

    A concept takes a few bytes until it is asked for. A notebook shows the line diagram.
    """

    def __init__(self, concepts: Concepts, budget: int) -> None:
        self._concepts, self._budget = concepts, budget
        self._context, self._min_support = concepts.table.context, concepts.table.min_support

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

        extents, intents, context = [], [], self._context
        with watched("listing", self._budget):
            check_listable(context, len(self))
        for block in self._concepts.blocks():
            extents += [tuple(compress(context.objects, row)) for row in block.extents().tolist()]
            intents += [tuple(compress(context.attributes, r)) for r in block.intents().tolist()]
        supports = self._concepts.supports
        return pd.DataFrame({"extent": extents, "intent": intents, "support": supports})

    def to_svg(self, max_nodes: int = DEFAULT_MAX_NODES, *, all_names: bool = False) -> str:
        """The line diagram. Of more than `max_nodes` concepts, it shows the most stable.

        `all_names` writes every name in full, where a label would otherwise end in "+N".
        """
        max_nodes = whole_number("max_nodes", max_nodes, 2, MAX_NODES)
        with watched("drawing", self._budget) as effort:
            context, min_support = self._context, self._min_support
            drawn = diagram_of_counted(
                context, min_support, max_nodes, len(self), effort, all_names
            )
        return to_svg(drawn)

    def write(self, path: str | os.PathLike[str]) -> None:
        """The concepts and covers as `.csv`, `.json` or `.dot`, or the diagram as `.svg`."""
        suffix = format_of(Path(path), [*LATTICE_WRITERS, "svg"])
        with watched("writing", self._budget) as effort:
            if suffix == "svg":
                pieces = iter([self.to_svg().encode()])
            else:
                check_listable(self._context, len(self))
                pieces = LATTICE_WRITERS[suffix](Listing(self._concepts, self.covers, None, effort))
            with Path(path).open("wb") as file:
                file.writelines(pieces)

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __repr__(self) -> str:
        return f"<Lattice of {len(self):,} concepts>"


def each_concept(concepts: Concepts) -> Iterator[Concept]:
    context = concepts.table.context
    return (Concept(context, extent) for block in concepts.blocks() for extent in block.extents())
