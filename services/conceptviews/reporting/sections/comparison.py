"""Which models differ (the paper's Figures 2 and 6), and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from markupsafe import Markup

from conceptviews.reporting.charts.heat_map import heat_map
from conceptviews.reporting.html import listing, mention, percent, render, share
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
    MeasureKind("agreement", "Agreement", "similarity", True, "The share of equal predictions."),
    MeasureKind("cka", "Linear CKA", "similarity", False, "1 for activations of the same shape."),
    MeasureKind(
        "neighbour_overlap",
        "Neighbour overlap",
        "similarity",
        False,
        "The share of an object's nearest objects that both have.",
    ),
    MeasureKind(
        "gw_classes",
        "GW, classes",
        "distance",
        True,
        "0 when the classes lie in the same shape, whichever class is which.",
    ),
    MeasureKind("gw_objects", "GW, objects", "distance", True, "The same for the objects."),
    MeasureKind(
        "gw_classes_mean_scaled",
        "Mean-scaled GW, classes",
        "distance",
        False,
        "Scaled by the mean distance, not the largest, so no outlier decides.",
    ),
    MeasureKind(
        "gw_objects_mean_scaled",
        "Mean-scaled GW, objects",
        "distance",
        False,
        "The same for the objects.",
    ),
)


@dataclass(frozen=True)
class ShownMeasure:
    kind: MeasureKind
    between: list[float]
    unrelated: list[float]
    heat_map: Markup

    @property
    def says_nothing(self) -> bool:
        """Whether even the closest pair is no closer than a model to its own shuffled view."""
        if not self.unrelated:
            return False
        if self.kind.values == "distance":
            return min(self.between) >= min(self.unrelated) > 0
        return max(self.between) <= max(self.unrelated) < 1


def comparison_sections(comparison: Comparison) -> list[Section]:
    measures = [shown for kind in MEASURES if (shown := _shown(comparison, kind))]
    body = render("comparison.html", comparison=comparison, measures=measures)
    return [
        Section("comparison", "Which models differ", body, _likeness(comparison)),
        _differences_section(comparison),
    ]


def _shown(comparison: Comparison, kind: MeasureKind) -> ShownMeasure | None:
    """None where the measure makes sense for no pair."""
    measure = getattr(comparison, kind.field)
    between = _known(getattr(named.pair.figures, kind.field) for named in comparison.pairs)
    if not between:
        return None
    unrelated = _known(measure.unrelated)
    # Between two models, a scale of their own would always run from palest to strongest.
    ends = _known(chain(*measure.values)) + (unrelated if len(comparison.names) == 2 else [])
    chart = heat_map(
        measure.values,
        comparison.names,
        title=kind.title,
        values=kind.values,
        span=(min(ends), max(ends)),
    )
    return ShownMeasure(kind, between, unrelated, chart)


def _known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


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
    classes = ranked[0].pair.changed_predictions if ranked else []
    if changed := [mention(each.name) for each in classes if each.changed]:
        findings.append(Finding(f"{_both(ranked[0])} differ most on {listing(changed[:3])}."))
    body = render("differences.html", pairs=pairs)
    return Section("differences", "Where they differ", body, findings, ["differences.js"])
