"""The ablation's tables (the paper's Tables 2 and 7) and histograms (Figures 3 and 7)."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean

import numpy as np
from markupsafe import Markup

from conceptviews.training.results import AblateResult, Cell, TrainingRun
from conceptviews_shared.pages.charts.plots import curves, histogram
from conceptviews_shared.pages.html import PageFolder, listing, percent
from conceptviews_shared.pages.presentation import Finding, Section
from conceptviews_shared.views.assessment import Histogram

here = PageFolder(__name__)

BINS = 30
# The narrowest layer within this much of the best is the one to recommend.
NEARLY_AS_GOOD = 0.01


def ablation_sections(result: AblateResult, runs: Sequence[Sequence[TrainingRun]]) -> list[Section]:
    """`runs` holds those of each of the result's cells."""
    rows: dict[str, list[Cell]] = {}
    charts: dict[str, list[list[Markup]]] = {}
    for cell, own in zip(result.cells, runs, strict=True):
        rows.setdefault(cell.activation, []).append(cell)
        charts.setdefault(cell.activation, []).append(_histograms(cell, own))
    widths = list(dict.fromkeys(cell.neurons for cell in result.cells))
    plots = {
        title: curves(
            {
                name: [(c.neurons, getattr(c, figure).mean) for c in row]
                for name, row in rows.items()
            },
            x_title="neurons",
            y_title=title.lower(),
        )
        for figure, title in (("symbolic_fidelity", "Symbolic fidelity"), ("accuracy", "Accuracy"))
    }
    warnings = [Finding(notice.message, warning=True) for notice in result.warnings]
    return [
        Section(
            "figures",
            "Accuracy and fidelity",
            here.render(
                "ablation_figures.html", result=result, rows=rows, widths=widths, plots=plots
            ),
            [*warnings, *_findings(rows)],
            assets=here.assets("ablation.css"),
        ),
        Section(
            "values",
            "Activations and weights",
            here.render("ablation_values.html", charts=charts, widths=widths),
        ),
    ]


def _findings(rows: dict[str, list[Cell]]) -> list[Finding]:
    def mean(name: str, figure: str) -> float:
        return float(np.mean([getattr(cell, figure).mean for cell in rows[name]]))

    best, *others = sorted(rows, key=lambda name: -mean(name, "symbolic_fidelity"))
    findings = []
    if others:
        accuracies = ", ".join(
            f"{name} {percent(mean(name, 'accuracy'))}" for name in (best, *others)
        )
        findings += [
            most_faithful({name: rows[name] for name in (best, *others)}),
            f"Accuracy, averaged in the same way: {accuracies}.",
        ]
    top = max(cell.symbolic_fidelity.mean for cell in rows[best])
    enough = min(
        (cell for cell in rows[best] if cell.symbolic_fidelity.mean >= top - NEARLY_AS_GOOD),
        key=lambda cell: cell.neurons,
    )
    findings.append(
        f"With {best}, the narrowest layer within a point of the best symbolic fidelity has "
        f"{enough.neurons} neurons: {percent(enough.symbolic_fidelity.mean)}, at an accuracy of "
        f"{percent(enough.accuracy.mean)}."
    )
    return [Finding(text) for text in findings]


def most_faithful(rows: dict[str, list[Cell]]) -> str:
    """`rows` has the best first. It ties with those that it leads by less than a point or noise."""
    spreads = {name: [cell.symbolic_fidelity for cell in row] for name, row in rows.items()}
    means = {name: fmean(each.mean for each in row) for name, row in spreads.items()}
    variances = {
        name: sum((each.deviation or 0) ** 2 / len(each.runs) for each in row) / len(row) ** 2
        for name, row in spreads.items()
    }
    best = next(iter(rows))

    def ties(name: str) -> bool:
        noise = 2 * sqrt(variances[best] + variances[name])
        return means[best] - means[name] < max(NEARLY_AS_GOOD, noise)

    figures = ", ".join(f"{name} {percent(mean)}" for name, mean in means.items())
    if (tied := [*filter(ties, rows)])[1:]:
        verdict = (
            f"{listing(tied, len(tied))} tie for the most faithful symbols, within a point "
            "or the spread between runs"
        )
    else:
        verdict = f"symbols are most faithful with {best}"
    return (
        f"Averaged over the widths, {verdict}. "
        f"They give the network's answer this often: {figures}."
    )


def _histograms(cell: Cell, runs: Sequence[TrainingRun]) -> list[Markup]:
    charts = []
    for values in ("activations", "weights"):
        total = pooled([getattr(run.assessment, values).histogram for run in runs])
        title = f"{values} with {cell.neurons} {cell.activation} neurons"
        charts.append(
            histogram(
                total.counts, total.low, total.high, title=title, threshold=0, width=170, height=100
            )
        )
    return charts


def pooled(histograms: Sequence[Histogram]) -> Histogram:
    """The sum of histograms with different bins, taking values as even within each bin."""
    low, high = min(each.low for each in histograms), max(each.high for each in histograms)
    edges = np.linspace(low, high, BINS + 1)
    below = np.zeros(BINS + 1)
    for each in histograms:
        own_edges = np.linspace(each.low, each.high, len(each.counts) + 1)
        below += np.interp(edges, own_edges, np.cumsum([0, *each.counts]))
    return Histogram(low=low, high=high, counts=np.diff(below.round(), 1).astype(int).tolist())
