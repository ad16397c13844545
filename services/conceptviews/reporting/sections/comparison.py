"""Which models differ (the paper's Figures 2 and 6), and where."""

from dataclasses import dataclass
from typing import Literal

from conceptviews.reporting.charts.heat_map import heat_map
from conceptviews.reporting.html import listing, percent, render, share
from conceptviews.reporting.page import Finding, Section
from conceptviews_shared.messages.comparison import Comparison, NamedPair


@dataclass(frozen=True)
class MeasureKind:
    field: str
    title: str
    values: Literal["similarity", "distance"]
    from_paper: bool
    meaning: str


MEASURES = (
    MeasureKind(
        "agreement", "Agreement", "similarity", True, "The share of objects with one prediction."
    ),
    MeasureKind(
        "cka",
        "Linear CKA",
        "similarity",
        False,
        "1 when the activations differ only by a rotation and a factor.",
    ),
    MeasureKind(
        "gw_classes",
        "Gromov-Wasserstein, classes",
        "distance",
        True,
        "0 when the classes lie in the same shape, whichever class is which.",
    ),
    MeasureKind(
        "gw_objects",
        "Gromov-Wasserstein, objects",
        "distance",
        True,
        "The same for the objects. Distances are divided by the largest, which an outlier sways.",
    ),
    MeasureKind(
        "gw_classes_mean_scaled",
        "Mean-scaled Gromov-Wasserstein, classes",
        "distance",
        False,
        "Distances are divided by their mean, which an outlier hardly moves.",
    ),
    MeasureKind(
        "gw_objects_mean_scaled",
        "Mean-scaled Gromov-Wasserstein, objects",
        "distance",
        False,
        "The same for the objects.",
    ),
    MeasureKind(
        "neighbour_overlap",
        "Neighbour overlap",
        "similarity",
        False,
        "The share of an object's nearest objects that both models have.",
    ),
)


def comparison_sections(comparison: Comparison) -> list[Section]:
    return [_measures_section(comparison), _differences_section(comparison)]


def _measures_section(comparison: Comparison) -> Section:
    maps = [
        (kind, _heat_map(comparison, kind), [b for b in measure.unrelated if b is not None])
        for kind in MEASURES
        if (measure := getattr(comparison, kind.field))
        and any(getattr(named.pair.figures, kind.field) is not None for named in comparison.pairs)
    ]
    body = render("comparison.html", comparison=comparison, maps=maps)
    return Section("comparison", "Which models differ", body, _likeness(comparison))


def _heat_map(comparison: Comparison, kind: MeasureKind) -> str:
    measure = getattr(comparison, kind.field)
    known = [value for row in measure.values for value in row if value is not None]
    # Between two models a scale of their own would always run from palest to strongest.
    if len(comparison.names) == 2:
        known += [value for value in measure.unrelated if value is not None]
    span = min(known), max(known)
    return heat_map(
        measure.values, comparison.names, title=kind.title, values=kind.values, span=span
    )


def _likeness(comparison: Comparison) -> list[Finding]:
    by_agreement = _ranked(comparison)
    if not by_agreement:
        return []
    least, most = by_agreement[0], by_agreement[-1]
    if len(by_agreement) > 1:
        text = (
            f"{_both(most)} agree the most, on {percent(most.pair.figures.agreement)} of objects, "
            f"and {_both(least)} the least, on {percent(least.pair.figures.agreement)}."
        )
    else:
        figures = most.pair.figures
        text = f"{_both(most)} predict the same for {percent(figures.agreement)} of objects."
        if figures.cka is not None:
            text += f" Their activations have a CKA of {share(figures.cka)}, where 1 is the same."
    return [Finding(text)]


def _ranked(comparison: Comparison) -> list[NamedPair]:
    """The pairs that have an agreement, the lowest first."""
    pairs = [named for named in comparison.pairs if named.pair.figures.agreement is not None]
    return sorted(pairs, key=lambda named: named.pair.figures.agreement or 0)


def _both(named: NamedPair) -> str:
    return f"{named.first} and {named.second}"


def _differences_section(comparison: Comparison) -> Section:
    ranked = _ranked(comparison)
    pairs = ranked + [named for named in comparison.pairs if named.pair.figures.agreement is None]
    findings = []
    if ranked and (changed := [c.name for c in ranked[0].pair.changed_predictions if c.changed]):
        findings.append(Finding(f"{_both(ranked[0])} differ most on {listing(changed[:3])}."))
    body = render("differences.html", pairs=pairs)
    return Section("differences", "Where they differ", body, findings, ["differences.js"])
