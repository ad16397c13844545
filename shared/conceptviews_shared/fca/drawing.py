"""A line diagram that is laid out and ready to draw."""

import re
from typing import Literal

from conceptviews_shared.records import Record


class Side(Record):
    """A concept's extent or its intent."""

    size: int
    names: list[str]
    """Those that the node introduces come first. A long list is cut short."""
    introduced: int
    """How many no drawn neighbour passes on: objects from below, attributes from above."""
    label: list[str]
    """The introduced names as lines of text, shortened to fit."""


class Node(Record):
    x: int
    y: int
    extent: Side
    intent: Side
    highlights: list[int]
    """Which of the diagram's highlighted objects the extent holds."""


class Diagram(Record):
    width: int
    height: int
    nodes: list[Node]
    edges: list[tuple[int, int]]
    """The upper and the lower node of each cover among the drawn concepts."""
    highlighted: list[str]
    selection: Literal["all", "stable"]
    """`stable` if there were too many concepts to draw."""
    concepts: int | None
    """How many there were to choose from, if they were counted."""
    min_support: int

    @property
    def caption(self) -> str:
        """A sentence on which concepts are drawn."""
        concepts = "concepts"
        if self.highlighted:
            concepts += " that hold a highlighted name"
        if self.min_support:
            concepts += f" with a support of {self.min_support:,} or more"
        if self.selection == "all":
            return f"All {concepts}: {len(self.nodes):,}."
        among = "the" if self.concepts is None else f"{self.concepts:,}"
        drawn = f"the {len(self.nodes):,} most stable of {among} {concepts}"
        if self.highlighted:
            drawn = "the highlighted names' concepts, their joins, and the most stable above them"
        return f"Too many to draw: {drawn}. Extent sizes are in brackets."

    @property
    def is_abridged(self) -> bool:
        """Whether a label ends in a count, such as +3, of names that it has no room for."""
        sides = (side for node in self.nodes for side in (node.extent, node.intent))
        return any(re.fullmatch(r"\+[\d,]+", line) for side in sides for line in side.label[-1:])
