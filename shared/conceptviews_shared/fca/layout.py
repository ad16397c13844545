"""Where the nodes of a line diagram go: in layers (Sugiyama et al. 1981), with straight edges.

Each node owns a box as wide as its labels, and boxes in a layer keep apart, so labels never
overlap. Barycentre sweeps from several starts give a first drawing. Then single nodes move or trade
places while that lowers the cost: crossings, edges that graze a node, and a little for length.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Indices
from conceptviews_shared.fca.kernels.words import kernel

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

_TURNS = 10

_TOO_NEAR = RADIUS + 3
_BERTH = 2 * RADIUS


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


@kernel
def spread(wanted: NDArray, widths: NDArray) -> NDArray[np.float64]:
    """The least-squares positions at which boxes, in this order, do not overlap.

    With the boxes' offsets taken away, that is isotonic regression: pool adjacent violators.
    """
    places, means, counts = np.empty(len(wanted)), np.empty(len(wanted)), np.empty(len(wanted))
    pools, edge = 0, 0.0
    for at in range(len(wanted)):
        edge += widths[at]
        places[at] = edge - widths[at] / 2
        mean, count = wanted[at] - places[at], 1.0
        while pools and means[pools - 1] > mean:
            pools -= 1
            mean = (mean * count + means[pools] * counts[pools]) / (count + counts[pools])
            count += counts[pools]
        means[pools], counts[pools], pools = mean, count, pools + 1
    at = 0
    for pool in range(pools):
        for _ in range(int(counts[pool])):
            places[at], at = places[at] + means[pool], at + 1
    return places


@kernel
def sweep(x: NDArray, links: NDArray, widths: NDArray, nodes: NDArray, starts: NDArray) -> None:
    """Move each layer towards the mean of its neighbours, down and up again.

    Layer i is nodes[starts[i] : starts[i + 1]], and `links` is the matrix of neighbours.
    """
    layers = len(starts) - 1
    for turn in range(_TURNS * layers):
        layer = layers - 1 - turn % layers if turn // layers % 2 else turn % layers
        size = starts[layer + 1] - starts[layer]
        order, wanted, room = np.empty(size, np.int64), np.empty(size), np.empty(size)
        for count in range(size):
            node, total, degree = nodes[starts[layer] + count], 0.0, 0.0
            for other in range(len(x)):
                total, degree = total + links[node, other] * x[other], degree + links[node, other]
            place, at = total / max(degree, 1) + 1e-3 * x[node], count
            while at and wanted[at - 1] > place:
                order[at], wanted[at], room[at] = order[at - 1], wanted[at - 1], room[at - 1]
                at -= 1
            order[at], wanted[at], room[at] = node, place, widths[node]
        for at, place in enumerate(spread(wanted, room)):
            x[order[at]] = place


@kernel
def flaws(
    x: NDArray, y: NDArray, edges: NDArray, moved: NDArray, clearance: float
) -> tuple[int, int, float, int]:
    """The crossings and grazed nodes that involve a `moved` node, and its edges' run and number."""
    # With each edge's figures in a column of their own and no branches, the inner loops vectorise.
    count = len(edges)
    x0, y0, x1, y1 = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    across, down, is_own = np.empty(count), np.empty(count), np.empty(count, np.bool_)
    for edge in range(count):
        upper, lower = edges[edge, 0], edges[edge, 1]
        x0[edge], y0[edge], x1[edge], y1[edge] = x[upper], y[upper], x[lower], y[lower]
        length = np.sqrt((x[lower] - x[upper]) ** 2 + (y[lower] - y[upper]) ** 2)
        across[edge], down[edge] = (x[lower] - x[upper]) / length, (y[lower] - y[upper]) / length
        is_own[edge] = moved[upper] or moved[lower]

    def side(edge: int, at_x: float, at_y: float) -> float:
        """The point's signed distance from the edge's line."""
        return across[edge] * (at_y - y0[edge]) - down[edge] * (at_x - x0[edge])

    crossings, grazed, run, own = 0, 0, 0.0, 0
    for node in range(len(x)):
        for edge in range(count):
            counts = (is_own[edge] | moved[node]) & (y0[edge] < y[node]) & (y[node] < y1[edge])
            grazed += counts & (abs(side(edge, x[node], y[node])) < clearance)
    for edge in range(count):
        if not is_own[edge]:
            continue
        run, own = run + abs(x1[edge] - x0[edge]), own + 1
        for other in range(count):
            crossings += (
                ((other > edge) | (not is_own[other]))
                & (side(edge, x0[other], y0[other]) * side(edge, x1[other], y1[other]) < -1e-6)
                & (side(other, x0[edge], y0[edge]) * side(other, x1[edge], y1[edge]) < -1e-6)
            )
    return crossings, grazed, run, own


def route(upper: complex, lower: complex, nodes: NDArray[np.complex128]) -> list[complex]:
    """The corners of a line from `upper` down to `lower` that keeps off all other `nodes`.

    Points are complex numbers, x + iy. The nodes of a layer are at one height and over four radii
    apart, so there is always room to pass between two of them.

    >>> route(0j, 100j, np.array([0j, 2 + 50j, 100j]))
    [0j, (-12+50j), 100j]
    """
    others = nodes[(nodes != upper) & (nodes != lower)]
    along = (others - upper) / (lower - upper)
    distances = np.abs((along - along.real.clip(0, 1)) * (lower - upper))
    if distances.min(initial=np.inf) >= _TOO_NEAR:
        return [upper, lower]
    nearest = distances.argmin()
    obstacle = complex(others[nearest])
    # A flat line grazes the layer in which it starts or ends, unless it first steps out of it.
    if obstacle.imag == upper.imag:
        corner = upper + _BERTH * 1j
    elif obstacle.imag == lower.imag:
        corner = lower - _BERTH * 1j
    else:
        corner = obstacle + (_BERTH if along[nearest].imag > 0 else -_BERTH)
    return route(upper, corner, others)[:-1] + route(corner, lower, others)
