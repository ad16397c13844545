"""Which models differ (the paper's Figures 2 and 6), and where."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from markupsafe import Markup

from conceptviews.comparison.page import here
from conceptviews.comparison.page.ranking import ranking_sections
from conceptviews.comparison.results import LISTED_CLASSES, Comparison, Figures, NamedPair
from conceptviews_shared.pages.charts.heat_map import heat_map
from conceptviews_shared.pages.html import listing, mention, percent, share
from conceptviews_shared.pages.presentation import Finding, Presentation, Section, Subject

# The heat map of 100 models weighs 1.5 MB.
MODELS_WITH_EVERY_HEAT_MAP = 30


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
    heat_map: Markup | None

    @property
    def says_nothing(self) -> bool:
        """Whether even the closest pair is no closer than a model to its own shuffled view."""
        if not self.unrelated:
            return False
        if self.kind.values == "distance":
            return min(self.between) >= min(self.unrelated) > 0
        return max(self.between) <= max(self.unrelated) < 1


def present(subjects: Sequence[Subject], comparison: Comparison) -> Presentation:
    measures = [shown for kind in MEASURES if (shown := _shown(comparison, kind))]
    body = here.render("comparison.html", comparison=comparison, measures=measures)
    likeness = Section("comparison", "How alike the models are", body, _likeness(comparison))
    fields = {"comparison": _comparison(comparison)}
    return Presentation(
        [likeness, *ranking_sections(subjects), _differences_section(comparison)],
        fields,
        (),
        comparison.notices,
    )


def _comparison(comparison: Comparison) -> dict[str, object]:
    measures = {name: getattr(comparison, name) for name in Figures.model_fields}
    return {
        "names": comparison.names,
        **{name: measure.values for name, measure in measures.items()},
        "unrelated": {name: measure.unrelated for name, measure in measures.items()},
        "warnings": comparison.notices,
    }


def _shown(comparison: Comparison, kind: MeasureKind) -> ShownMeasure | None:
    """None where the measure makes sense for no pair."""
    measure = getattr(comparison, kind.field)
    between = _known(getattr(named.pair.figures, kind.field) for named in comparison.pairs)
    if not between:
        return None
    unrelated = _known(measure.unrelated)
    if len(comparison.names) > MODELS_WITH_EVERY_HEAT_MAP and kind is not MEASURES[0]:
        return ShownMeasure(kind, between, unrelated, None)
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
    body = here.render("differences.html", pairs=pairs, most=LISTED_CLASSES)
    return Section(
        "differences",
        "Where they differ",
        body,
        findings,
        here.assets("differences.js"),
        "differences",
    )
