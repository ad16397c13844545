"""A line diagram as SVG. It stands alone, and takes a report's colours where it is in one."""

import math
import re
from html import escape

import numpy as np

from conceptviews_shared.fca.drawing import Diagram, Node, Side
from conceptviews_shared.fca.labels import FONT_SIZE, LINE_HEIGHT, text_width
from conceptviews_shared.fca.layout import MARGIN, RADIUS, route

# The first seven are Okabe and Ito's, which colour-blind readers can tell apart.
HIGHLIGHTS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#f0e442", "#7b4fc9", "#8c564b", "#9bc53d", "#999999", "#e0245e"),
)
_TEXT, _PAPER = "var(--text, #1c2330)", "var(--surface, #fff)"
_ATTRIBUTE, _EDGE = "var(--blue, #0b62a8)", "var(--grey, #98a1ad)"
_TOOLTIP_NAMES = 12
_NOTE_HEIGHT = 16
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def to_svg(diagram: Diagram, *, captioned: bool = True) -> str:
    """Attributes stand above their node and objects below. `captioned` says what is left out."""
    notes = _notes(diagram) if captioned else []
    width = max([diagram.width, *(round(text_width(note)) + 2 * MARGIN for note in notes)])
    height = diagram.height + _NOTE_HEIGHT * len(notes) + MARGIN * bool(notes)
    caption = (
        f'<text x="{diagram.width // 2}" y="{diagram.height + _NOTE_HEIGHT * row}">{note}</text>'
        for row, note in enumerate(notes, 1)
    )
    left, nodes = (diagram.width - width) // 2, diagram.nodes
    places = [complex(node.x, node.y) for node in nodes]
    obstacles = np.array(places)
    edges = (
        f'<path class="edge" data-upper="{upper}" data-lower="{lower}" '
        f'd="{_path(route(places[upper], places[lower], obstacles))}"/>'
        for upper, lower in diagram.edges
    )
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{left} 0 {width} {height}" '
            f'width="{width}" height="{height}" font-family="system-ui, sans-serif" '
            f'font-size="{FONT_SIZE}" text-anchor="middle" style="fill:{_TEXT}" role="group" '
            f'aria-label="Line diagram. {diagram.caption}">',
            f'<rect x="{left}" width="{width}" height="{height}" style="fill:{_PAPER}"/>',
            f'<g style="fill:none;stroke:{_EDGE};stroke-linejoin:round">',
            *edges,
            "</g>",
            *(_node(at, node, len(diagram.highlighted)) for at, node in enumerate(nodes)),
            *caption,
            "</svg>",
        ]
    )


def _notes(diagram: Diagram) -> list[str]:
    notes = [diagram.caption] if diagram.selection != "all" or diagram.min_support else []
    if diagram.is_abridged:
        notes.append("+N counts the names that a label has no room for.")
    return notes


def _path(corners: list[complex]) -> str:
    return "M" + "L".join(f"{corner.real:.0f} {corner.imag:.0f}" for corner in corners)


def _node(at: int, node: Node, highlighted: int) -> str:
    if highlighted:
        fills = [_sector(each, highlighted, HIGHLIGHTS[each]) for each in node.highlights]
    else:
        halves = (0, node.intent, _ATTRIBUTE), (1, node.extent, _TEXT)
        fills = [_sector(half, 2, colour) for half, side, colour in halves if side.introduced]
    above = -RADIUS - 5 - LINE_HEIGHT * (len(node.intent.label) - 1)
    tooltip = f"{_listing('Extent', node.extent)}\n{_listing('Intent', node.intent)}"
    return (
        f'<g class="node" data-node="{at}" transform="translate({node.x} {node.y})">'
        f"<title>{_text(tooltip)}</title>"
        f'<circle r="{RADIUS}" style="fill:{_PAPER}"/>{"".join(fills)}'
        f'<circle class="ring" r="{RADIUS}" style="fill:none;stroke:{_TEXT}"/>'
        f"{_label(node.intent, above, _ATTRIBUTE)}"
        f"{_label(node.extent, RADIUS + LINE_HEIGHT, _TEXT)}</g>"
    )


def _sector(index: int, count: int, colour: str) -> str:
    """One of `count` equal sectors of the node, clockwise from its left."""
    if count == 1:
        return f'<circle r="{RADIUS}" style="fill:{colour}"/>'
    start, end = (
        f"{-RADIUS * math.cos(angle):.1f} {-RADIUS * math.sin(angle):.1f}"
        for angle in (math.tau * index / count, math.tau * (index + 1) / count)
    )
    return f'<path d="M0 0L{start}A{RADIUS} {RADIUS} 0 0 1 {end}z" style="fill:{colour}"/>'


def _label(side: Side, top: int, colour: str) -> str:
    """A halo in the paper's colour keeps the edges off the letters."""
    style = f"fill:{colour};stroke:{_PAPER};stroke-width:4;stroke-linejoin:round;paint-order:stroke"
    lines = "".join(
        f'<text y="{top + LINE_HEIGHT * row}">{_text(line)}</text>'
        for row, line in enumerate(side.label)
    )
    return f'<g class="label" style="{style}">{lines}</g>' if lines else ""


def _listing(heading: str, side: Side) -> str:
    more = ", …" if side.size > _TOOLTIP_NAMES else ""
    return f"{heading} ({side.size:,}): {', '.join(side.names[:_TOOLTIP_NAMES])}{more}"


def _text(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text))
