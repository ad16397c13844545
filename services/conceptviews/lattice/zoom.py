"""The concepts that hold chosen classes (Figure 4 of Hirth and Hanika).

The concepts whose extent holds some classes are those of the subcontext of their common
attributes, so the rest of the lattice is never touched.
"""

from collections.abc import Sequence
from itertools import chain, combinations, combinations_with_replacement, islice, zip_longest

import numpy as np
from numpy.typing import NDArray

from conceptviews.lattice.results import Tally, Zoom
from conceptviews.lattice.survey import shuffled, tally
from conceptviews_shared.fca.bitsets import Bitsets, sizes
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import distinct, draw, stable_extents
from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.fca.effort import Effort
from conceptviews_shared.views.class_names import nearest
from conceptviews_shared.views.view import row_blocks

WORST_PAIRS = 2

SUBCONTEXT_CLASSES = 16
WHOLE_UP_TO = 60
STABLE_NODES = 36
WIDE_STABLE_NODES = 24
"""Where the zoom is on a subcontext, each node has hundreds of attributes and a large label."""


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


def zoom(
    context: FormalContext, chosen: Sequence[int], seed: int, effort: Effort, *, requested: bool
) -> Zoom:
    """Count and draw the chosen classes' concepts, among their neighbours if the view is wide."""
    neighbors = None
    if not all(tally(_holding(context, [each]), effort).complete for each in chosen):
        context = context.subcontext(
            np.array(with_neighbors(context.rows, chosen, SUBCONTEXT_CLASSES))
        )
        chosen, neighbors = range(len(chosen)), list(context.objects[len(chosen) :])
    # Fewer classes or attributes never give more concepts, so from here on each count ends.
    unbounded = effort.unbounded()
    shared = np.array([[each.value for each in row] for row in _shared(context, chosen, unbounded)])
    twin = FormalContext(
        context.objects, context.attributes, shuffled(context.incidence, seed, chosen)
    )
    max_nodes = STABLE_NODES if neighbors is None else WIDE_STABLE_NODES
    return Zoom(
        classes=[context.objects[each] for each in chosen],
        requested=requested,
        neighbors=neighbors,
        shared=shared.tolist(),
        random=_shared(twin, chosen, unbounded if neighbors else effort),
        differences=differences(context.rows, list(chosen))[:, chosen].tolist(),
        diagram=_diagram(context, chosen, shared.diagonal().tolist(), max_nodes, effort),
    )


def _shared(context: FormalContext, chosen: Sequence[int], effort: Effort) -> list[list[Tally]]:
    """chosen × chosen: the concepts that hold both."""
    pairs = combinations_with_replacement(chosen, 2)
    counts = {frozenset(pair): tally(_holding(context, pair), effort) for pair in pairs}
    return [[counts[frozenset((a, b))] for b in chosen] for a in chosen]


def _holding(context: FormalContext, classes: Sequence[int]) -> FormalContext:
    return context.subcontext(attributes=np.flatnonzero(context.intent_of(np.array(classes))))


def _diagram(
    context: FormalContext,
    chosen: Sequence[int],
    counts: Sequence[int],
    max_nodes: int,
    effort: Effort,
) -> Diagram:
    """All those concepts, or else the chosen classes' own, their joins, and the most stable."""
    rankings = [
        stable_extents(_holding(context, [each]), 0, WHOLE_UP_TO + 1, count, effort)
        for each, count in zip(chosen, counts, strict=True)
    ]
    in_turn = [each for rank in zip_longest(*rankings) for each in rank if each is not None]
    if len(extents := distinct(np.array(in_turn))) <= WHOLE_UP_TO:
        return draw(context, extents, concepts=len(extents), highlight=chosen)
    groups = chain([chosen], *(combinations(chosen, size) for size in range(1, len(chosen))))
    joins = [
        context.extent_of(context.intent_of(np.array(group)))
        for group in islice(groups, STABLE_NODES // 2)
    ]
    extents = distinct(np.vstack([np.ones(len(context.objects), np.bool_), *joins, extents]))
    return draw(context, extents[:max_nodes], concepts=None, highlight=chosen)
