"""Where the nodes of a line diagram go: in layers (Sugiyama et al. 1981), with straight edges.

Each node owns a box as wide as its labels, and boxes in a layer keep apart, so labels never
overlap. Barycentre sweeps from several starts give a first drawing. Then single nodes move or trade
places while that lowers the cost: crossings, edges that graze a node, and a little for length.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Indices
from conceptviews_shared.fca.kernels.placing import flaws, spread, sweep

Coordinates = NDArray[np.float64]

RADIUS = 7
MARGIN = 12
_LAYER_GAP = 30
_CLEARANCE = RADIUS + 4
_GRAZE_COST = 4.0
_SLANT_COST = 0.002
_COMFORTABLE_WIDTH, _MAX_LAYER_WIDTH = 800, 1050
# In pairs of edges compared, so that the same drawing comes out on any machine.
_WORK = 10_000_000


@dataclass(frozen=True, eq=False)
class Boxes:
    """The room that each node takes: its width, and its height above and below its centre."""

    width: Coordinates
    above: Coordinates
    below: Coordinates


def lay_out(edges: Indices, boxes: Boxes) -> tuple[Coordinates, Coordinates]:
    """x and y of each node, for (upper, lower) edges whose upper node has the smaller index."""
    layers = _layers(edges, boxes.width)
    drawing = _Drawing(edges, layers, _heights(layers, boxes), boxes.width)
    random = np.random.default_rng(0)
    starts = int(np.clip(_WORK // (8 * len(edges) ** 2 + 1), 1, 8))
    x = min(
        (drawing.sweep(random.random(len(boxes.width))) for _ in range(starts)), key=drawing.cost
    )
    x = drawing.improve(x)
    # Stretching adds no crossing, and parts the bundles of edges in a crowded drawing.
    x *= np.clip(_COMFORTABLE_WIDTH / (np.ptp(x) + 1), 1, max(1.4, len(edges) / 36))
    return x - (x - boxes.width / 2).min() + MARGIN, drawing.y


def _layers(edges: Indices, widths: Coordinates) -> list[Indices]:
    """Halfway between the longest chains from the top and the bottom. Wide layers are split.

    A part of a lattice that has no bottom hangs from its top.
    """
    depth, height = np.zeros((2, len(widths)), np.intp)
    ordered = edges[np.argsort(edges[:, 0], kind="stable")]
    for upper, lower in ordered:
        depth[lower] = max(depth[lower], depth[upper] + 1)
    for upper, lower in ordered[::-1]:
        height[upper] = max(height[upper], height[lower] + 1)
    has_bottom = np.count_nonzero(height == 0) == 1
    rank = (depth + depth.max() - height) // 2 if has_bottom else depth
    layers: list[Indices] = []
    for level in np.unique(rank):
        nodes = np.flatnonzero(rank == level)
        layers += np.array_split(nodes, -(-widths[nodes].sum() // _MAX_LAYER_WIDTH))
    return layers


def _heights(layers: list[Indices], boxes: Boxes) -> Coordinates:
    # A broad diagram needs taller gaps, or its edges run nearly flat.
    breadth = max(boxes.width[layer].sum() for layer in layers)
    gap = max(_LAYER_GAP, min(80, 0.4 * breadth / len(layers)))
    y, floor = np.zeros(len(boxes.width)), float(MARGIN)
    for layer in layers:
        y[layer] = floor + boxes.above[layer].max()
        floor = y[layer[0]] + boxes.below[layer].max() + gap
    return y


class _Drawing:
    def __init__(
        self, edges: Indices, layers: list[Indices], y: Coordinates, widths: Coordinates
    ) -> None:
        self.layers, self.y, self.widths = layers, y, widths.astype(np.float64)
        self.edges = np.array(edges, np.int64, order="C")
        self.links = np.zeros((len(y), len(y)))
        self.links[tuple(edges.T)] = self.links[tuple(edges.T[::-1])] = 1
        self.work = 0

    def sweep(self, x: Coordinates) -> Coordinates:
        starts = np.cumsum([0, *map(len, self.layers)])
        sweep(x, self.links, self.widths, np.concatenate(self.layers), starts)
        return x

    def cost(self, x: Coordinates, moved: NDArray[np.bool_] | None = None) -> float:
        """Of the whole drawing, or of the part that depends on the `moved` nodes."""
        moved = np.ones(len(x), np.bool_) if moved is None else moved
        crossings, grazed, run, own = flaws(x, self.y, self.edges, moved, _CLEARANCE)
        self.work += own * len(self.edges) + len(x) * len(self.edges) // 4
        return crossings + _GRAZE_COST * grazed + _SLANT_COST * run

    def improve(self, x: Coordinates) -> Coordinates:
        improved, self.work = True, 0
        while improved:
            improved = False
            for layer in self.layers:
                for place in range(len(layer)):
                    for trial in self._moves(x, layer[np.argsort(x[layer])], place):
                        if self.work > 3 * _WORK:
                            return x
                        moved = np.abs(trial - x) > 1e-6
                        if self.cost(trial, moved) < self.cost(x, moved) - 0.02:
                            x, improved = trial, True
                            break
        return x

    def _moves(self, x: Coordinates, row: Indices, place: int) -> list[Coordinates]:
        """Trade places with one of the next nodes, or step aside and push the others along."""
        trials = []
        for other in range(place + 1, min(place + 4, len(row))):
            order, trial = row.copy(), x.copy()
            order[[place, other]] = row[[other, place]]
            trial[order] = spread(x[row], self.widths[order])
            trials.append(trial)
        offsets = np.cumsum(self.widths[row]) - self.widths[row] / 2
        for step in (-_CLEARANCE, _CLEARANCE, -3 * _CLEARANCE, 3 * _CLEARANCE):
            slack, trial = x[row] - offsets, x.copy()
            slack[place] += step
            slack[:place] = np.minimum(slack[:place], slack[place])
            slack[place:] = np.maximum(slack[place:], slack[place])
            trial[row] = slack + offsets
            trials.append(trial)
        return trials
