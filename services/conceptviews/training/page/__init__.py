"""The ablation's tables (the paper's Tables 2 and 7) and histograms (Figures 3 and 7)."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from math import sqrt
from statistics import fmean
from typing import Any

import numpy as np
from markupsafe import Markup

from conceptviews.training.results import Cell, Spread
from conceptviews_shared.pages.charts.plots import curves, histogram
from conceptviews_shared.pages.html import PageFolder, listing, percent
from conceptviews_shared.pages.page import Chapter, page
from conceptviews_shared.pages.presentation import Finding, Section, warnings_of
from conceptviews_shared.views.assessment import Histogram

here = PageFolder(__name__)

BINS = 30
# The narrowest layer within this much of the best is the one to recommend.
NEARLY_AS_GOOD = 0.01
_WITHIN = "within a point or the spread between runs"
SUBTITLE = "How the activation and the width of the last hidden layer bear on a network's symbols"

Grid = Mapping[str, Sequence[Spread]]
"""One figure, by activation and then by width."""


def ablation_report(subject: str, result: Mapping[str, Any], cells: Sequence[Cell]) -> bytes:
    rows = {name: list(row) for name, row in groupby(cells, lambda cell: cell.design.activation)}
    widths = list(dict.fromkeys(cell.design.neurons for cell in cells))
    fidelity, accuracy = (
        {name: [cell.figures[figure] for cell in row] for name, row in rows.items()}
        for figure in ("symbolic_fidelity", "accuracy")
    )
    plots = {
        title: curves(
            {name: list(zip(widths, _means(row), strict=True)) for name, row in figure.items()},
            x_title="neurons",
            y_title=title.lower(),
        )
        for title, figure in (("Symbolic fidelity", fidelity), ("Accuracy", accuracy))
    }
    findings = [
        *warnings_of(result["warnings"]),
        *map(Finding, _verdicts(fidelity, accuracy, widths)),
    ]
    tables = here.render(
        "ablation_figures.html", result=result, rows=rows, widths=widths, plots=plots
    )
    charts = here.render("ablation_values.html", rows=rows, widths=widths, histogram=_histogram)
    sections = [
        Section("figures", "Accuracy and fidelity", tables, findings, here.assets("ablation.css")),
        Section("values", "Activations and weights", charts),
    ]
    return page(f"Ablation on {subject}", SUBTITLE, [Chapter(None, sections)])


def _means(row: Sequence[Spread]) -> list[float]:
    return [each.mean for each in row]


def _verdicts(fidelity: Grid, accuracy: Grid, widths: list[int]) -> Iterator[str]:
    ranked = sorted(fidelity, key=lambda name: -fmean(_means(fidelity[name])))
    if ranked[1:]:
        yield most_faithful({name: fidelity[name] for name in ranked})
        accuracies = (f"{name} {percent(fmean(_means(accuracy[name])))}" for name in ranked)
        yield f"Accuracy, averaged in the same way: {', '.join(accuracies)}."
    yield narrowest(ranked[0], widths, fidelity[ranked[0]], accuracy[ranked[0]])


def narrowest(
    activation: str, widths: list[int], fidelity: Sequence[Spread], accuracy: Sequence[Spread]
) -> str:
    best = max(fidelity, key=lambda each: each.mean)
    cells = zip(widths, fidelity, accuracy, strict=True)
    neurons, faithful, accurate = min(cell for cell in cells if _ties([best], [cell[1]]))
    return (
        f"With {activation}, the narrowest layer whose symbolic fidelity is the best, {_WITHIN}, "
        f"has {neurons} neurons: {percent(faithful.mean)}, at an accuracy of "
        f"{percent(accurate.mean)}."
    )


def _ties(best: Sequence[Spread], other: Sequence[Spread]) -> bool:
    """Whether `best` leads, on average over its cells, by less than a point or than noise."""
    variance = sum((each.deviation or 0) ** 2 / len(each.runs) for each in (*best, *other))
    lead = fmean(_means(best)) - fmean(_means(other))
    return lead < max(NEARLY_AS_GOOD, 2 * sqrt(variance) / len(best))


def most_faithful(rows: Grid) -> str:
    """`rows` has the best first."""
    best = next(iter(rows))
    figures = ", ".join(f"{name} {percent(fmean(_means(row)))}" for name, row in rows.items())
    if (tied := [name for name in rows if _ties(rows[best], rows[name])])[1:]:
        verdict = f"{listing(tied, len(tied))} tie for the most faithful symbols, {_WITHIN}"
    else:
        verdict = f"symbols are most faithful with {best}"
    return (
        f"Averaged over the widths, {verdict}. "
        f"They give the network's answer this often: {figures}."
    )


def _histogram(cell: Cell, values: str) -> Markup:
    """Draw the "activations" or the "weights" of all of a cell's runs."""
    total = pooled([getattr(run.assessment, values).histogram for run in cell.runs])
    title = f"{values} with {cell.design.neurons} {cell.design.activation} neurons"
    return histogram(**dict(total), title=title, threshold=0, width=170, height=100)


def pooled(histograms: Sequence[Histogram]) -> Histogram:
    """The sum of histograms with different bins, taking values as even within each bin."""
    low, high = min(each.low for each in histograms), max(each.high for each in histograms)
    edges = np.linspace(low, high, BINS + 1)
    below = np.zeros(BINS + 1)
    for each in histograms:
        own_edges = np.linspace(each.low, each.high, len(each.counts) + 1)
        below += np.interp(edges, own_edges, np.cumsum([0, *each.counts]))
    return Histogram(low=low, high=high, counts=np.diff(below.round(), 1).astype(int).tolist())
