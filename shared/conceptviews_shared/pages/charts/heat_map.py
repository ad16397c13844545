"""A square matrix as colours, with similar rows together (the paper's Figures 2 and 6)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from conceptviews_shared.pages.charts.plots import Axis
from conceptviews_shared.pages.html import number, render

CHARACTER_WIDTH = 6.6
LONGEST_LABEL = 26
DENDROGRAM_WIDTH = 64
SMALLEST_CELL_WITH_TEXT = 40


def heat_map(
    matrix: Sequence[Sequence[float | None]],
    names: Sequence[str],
    *,
    title: str,
    values: Literal["similarity", "distance"] = "similarity",
    span: tuple[float, float] | None = None,
) -> Markup:
    """Strong colour means alike. `span` fixes the colour scale, and None is an empty cell."""
    cells = np.array(matrix, dtype=float).reshape(len(names), len(names))
    known = cells[~np.isnan(cells)]
    low, high = span or (known.min(initial=np.inf), known.max(initial=-np.inf))
    heat = np.clip((cells - low) / (high - low), 0, 1) if high > low else cells * 0
    if values == "distance":
        heat = 1 - heat
    side = int(np.clip(460 // len(names), 16, 60))
    order, links = _cluster(heat, side)
    labels = [_shortened(names[index]) for index in order]
    return render(
        "charts/heat_map.html",
        title=title,
        names=[names[index] for index in order],
        labels=labels,
        margin=round(CHARACTER_WIDTH * max(map(len, labels))) + 8,
        side=side,
        with_text=side >= SMALLEST_CELL_WITH_TEXT,
        links=links,
        links_width=DENDROGRAM_WIDTH if links else 0,
        legend=[number(low), number(high)] if high > low else None,
        reversed=values == "distance",
        cells=[
            (row, column, None if np.isnan(heat[i, j]) else heat[i, j], number(matrix[i][j]))
            for row, i in enumerate(order)
            for column, j in enumerate(order)
        ],
    )


def _cluster(heat: NDArray[np.float64], side: int) -> tuple[list[int], str]:
    """The order of average linkage, and its dendrogram as an SVG path with its leaves at x = 0."""
    if len(heat) < 2:
        return [0], ""
    apart = 1 - np.nan_to_num((heat + heat.T) / 2)
    linkage = hierarchy.linkage(squareform(apart, checks=False), "average", optimal_ordering=True)
    tree = hierarchy.dendrogram(linkage, no_plot=True)
    x = Axis(0, linkage[:, 2].max() or 1, 3, DENDROGRAM_WIDTH - 2)
    y = Axis(0, 10 * len(heat), 0, side * len(heat))  # SciPy puts its leaves 10 apart.
    links = (
        f"M{x(heights[0])} {y(places[0])}H{x(heights[1])}V{y(places[2])}H{x(heights[3])}"
        for places, heights in zip(tree["icoord"], tree["dcoord"], strict=True)
    )
    return tree["leaves"], "".join(links)


def _shortened(name: str) -> str:
    """Checkpoints differ at the end of their names, so the middle goes."""
    half = LONGEST_LABEL // 2
    return name if len(name) <= LONGEST_LABEL else f"{name[: half - 1]}…{name[-half:]}"
