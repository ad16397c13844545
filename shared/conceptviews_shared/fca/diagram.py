"""From concepts to a line diagram with reduced labels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from conceptviews_shared.fca.bitsets import Flags, Indices, first_of_each, pack
from conceptviews_shared.fca.concepts import count_concepts, stream_concepts
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.drawing import Diagram, Node, Side
from conceptviews_shared.fca.effort import DEFAULT_EFFORT, Effort
from conceptviews_shared.fca.labels import LINE_HEIGHT, label_lines, short_forms, text_width
from conceptviews_shared.fca.layout import MARGIN, RADIUS, Boxes, lay_out
from conceptviews_shared.fca.stability import most_stable

DEFAULT_MAX_NODES = 80
_MAX_NAMES = 150
_FEW = 2
_PADDING = 12


def line_diagram(
    context: FormalContext,
    min_support: int = 0,
    max_nodes: int = DEFAULT_MAX_NODES,
    effort: Effort = DEFAULT_EFFORT,
    *,
    concepts: int | None = None,
    all_names: bool = False,
) -> Diagram:
    """The lattice, or its top and its most stable concepts.

    Unless the number of `concepts` is given, it counts them, and raises TooLarge past the budget.
    """
    if concepts is None:
        concepts = count_concepts(context, min_support, effort).exactly()
    extents = np.ones((min(1, concepts), len(context.objects)), np.bool_)
    if concepts:
        stable = stable_extents(context, min_support, max_nodes + 1, concepts, effort)
        if concepts > max_nodes:  # An empty bottom would add only edges.
            stable = stable[stable.any(axis=1)]
        extents = distinct(np.vstack([extents, stable]))[:max_nodes]
    return draw(context, extents, concepts=concepts, min_support=min_support, all_names=all_names)


def stable_extents(
    context: FormalContext, min_support: int, limit: int, concepts: int, effort: Effort
) -> Flags:
    """The extents of the `limit` most stable concepts of a context known to have `concepts`."""
    batches = stream_concepts(context, min_support, effort.unbounded())
    return most_stable(batches, limit, concepts, effort)


def distinct(extents: Flags) -> Flags:
    return extents[first_of_each(pack(extents))]


def draw(
    context: FormalContext,
    extents: Flags,
    *,
    concepts: int | None,
    all_names: bool = False,
    min_support: int = 0,
    highlight: Sequence[int] = (),
    describe: Callable[[Flags], Side] | None = None,
) -> Diagram:
    """Lay out the concepts with these distinct `extents`, chosen from among `concepts`.

    Below each stand its objects, or what `describe` says of its extent.
    """
    extents = extents[np.lexsort([*pack(extents).T, -extents.sum(axis=1)])]
    edges = _covers(extents)
    lines = None if all_names else 5 if concepts == len(extents) <= 40 else 3
    rows, columns = [], []
    intents = np.array([context.intent_of(extent) for extent in extents])
    row_sizes, column_sizes = context.crosses.sizes, context.crosses.transposed.sizes
    for node, (extent, intent) in enumerate(zip(extents, intents, strict=True)):
        from_below = extents[edges[edges[:, 0] == node, 1]].any(axis=0)
        from_above = intents[edges[edges[:, 1] == node, 0]].any(axis=0)
        own_objects, own_attributes = row_sizes == intent.sum(), column_sizes == extent.sum()
        rows.append(_members(extent, from_below, own_objects, highlight, lines))
        columns.append(_members(intent, from_above, own_attributes, (), lines))
    objects = _sides(context.objects, rows, lines)
    attributes = _sides(context.attributes, columns, lines)
    if describe:
        objects = list(map(describe, extents))
    elif concepts != len(extents):
        objects = list(map(_with_size, objects))
    nodes, width, height = [], 0.0, 0.0
    if len(extents):
        boxes = _boxes(objects, attributes)
        x, y = lay_out(edges, boxes)
        width, height = (x + boxes.width / 2).max(), (y + boxes.below).max()
        for at, extent in enumerate(extents):
            place = {"x": round(x[at]), "y": round(y[at])}
            held = np.flatnonzero(extent[list(highlight)]).tolist()
            nodes.append(Node(**place, extent=objects[at], intent=attributes[at], highlights=held))
    return Diagram(
        width=round(width) + MARGIN,
        height=round(height) + MARGIN,
        nodes=nodes,
        edges=edges.tolist(),
        highlighted=[context.objects[at] for at in highlight],
        selection="all" if concepts == len(nodes) else "stable",
        concepts=concepts,
        min_support=min_support,
    )


def _covers(extents: Flags) -> Indices:
    """The covering pairs of the order among these concepts alone."""
    packed = pack(extents)
    above = np.array([~(packed & ~extent).any(axis=1) for extent in packed], np.bool_)
    above = above.reshape(len(packed), len(packed)) & ~np.eye(len(packed), dtype=np.bool_)
    return np.argwhere(above & ~(above @ above))


class _Members(NamedTuple):
    """Of an extent or an intent."""

    size: int
    introduced: int
    listed: list[int]
    named: list[int]
    """Those that the label may write."""


def _members(
    members: Flags, inherited: Flags, own: Flags, first: Sequence[int], max_lines: int | None
) -> _Members:
    """`own` members generate the concept. The others enter here only because concepts between are
    not drawn, and unless they are few, their number says more than the first of them would."""
    held = np.flatnonzero(members)
    held = held[np.lexsort([~np.isin(held, first), ~own[held], inherited[held]])]
    named = introduced = int(np.count_nonzero(members & ~inherited))
    if max_lines and introduced > _FEW:
        named = min(int(np.count_nonzero(members & own)), _MAX_NAMES)
    return _Members(len(held), introduced, held[:_MAX_NAMES].tolist(), held[:named].tolist())


def _sides(names: Sequence[str], sides: Sequence[_Members], max_lines: int | None) -> list[Side]:
    short = short_forms(names[at] for side in sides for at in side.named) if max_lines else {}
    return [
        Side(
            size=size,
            names=[names[at][:200] for at in listed],
            introduced=introduced,
            label=label_lines(
                [short.get(names[at], names[at]) for at in named], introduced, max_lines
            ),
        )
        for size, introduced, listed, named in sides
    ]


def _with_size(extent: Side) -> Side:
    """With concepts left out, the labels below a node no longer tell how large its extent is."""
    return extent.model_copy(update={"label": [f"({extent.size:,})", *extent.label]})


def _boxes(objects: Sequence[Side], attributes: Sequence[Side]) -> Boxes:
    widths = [
        max([3 * RADIUS, *map(text_width, below.label + above.label)])
        for below, above in zip(objects, attributes, strict=True)
    ]
    above, below = (
        np.array([RADIUS + 3.0 + LINE_HEIGHT * len(side.label) for side in sides])
        for sides in (attributes, objects)
    )
    return Boxes(np.array(widths) + _PADDING, above, below)
