"""The inner loops of a line diagram's layout. A report draws dozens of diagrams."""

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.kernels.words import kernel

_TURNS = 10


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
    crossings, grazed, run, own = 0, 0, 0.0, 0
    for edge in range(len(edges)):
        upper, lower = edges[edge, 0], edges[edge, 1]
        is_own = moved[upper] or moved[lower]
        for node in range(len(x)):
            if (is_own or moved[node]) and y[upper] < y[node] < y[lower]:
                grazed += abs(_side(x, y, upper, lower, node)) < clearance
        if not is_own:
            continue
        run, own = run + abs(x[lower] - x[upper]), own + 1
        for other in range(len(edges)):
            top, bottom = edges[other, 0], edges[other, 1]
            counted = other <= edge and (moved[top] or moved[bottom])
            if not counted and y[top] < y[lower] and y[upper] < y[bottom]:
                crossings += (
                    _side(x, y, upper, lower, top) * _side(x, y, upper, lower, bottom) < -1e-6
                    and _side(x, y, top, bottom, upper) * _side(x, y, top, bottom, lower) < -1e-6
                )
    return crossings, grazed, run, own


@kernel
def _side(x: NDArray, y: NDArray, upper: int, lower: int, node: int) -> float:
    """The node's signed distance from the line through the other two."""
    run, rise = x[lower] - x[upper], y[lower] - y[upper]
    return (run * (y[node] - y[upper]) - rise * (x[node] - x[upper])) / np.sqrt(run**2 + rise**2)
