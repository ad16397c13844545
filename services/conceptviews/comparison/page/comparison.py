"""Which models differ (the paper's Figures 2 and 6), and where."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from markupsafe import Markup

from conceptviews.comparison.page import here
from conceptviews.comparison.page.ranking import ranking_sections
from conceptviews.comparison.results import LISTED_CLASSES, Comparison, Figures, NamedPair
from conceptviews_shared.pages.charts.heat_map import heat_map
from conceptviews_shared.pages.html import listing, mention, percent, share
from conceptviews_shared.pages.presentation import Finding, Presentation, Section, Subject

# The heat map of 100 models weighs 1.5 MB.
MODELS_WITH_EVERY_HEAT_MAP = 30
# The title and the meaning of each of the Figures, in the order in which they are shown.
MEASURES = {
    "agreement": ("Agreement", "The share of equal predictions."),
    "cka": ("Linear CKA", "1 for activations of the same shape."),
    "neighbour_overlap": (
        "Neighbour overlap",
        "The share of an object's nearest objects that both have.",
    ),
    "gw_classes": (
        "GW, classes",
        "0 when the classes lie in the same shape, whichever class is which.",
    ),
    "gw_objects": ("GW, objects", "The same for the objects."),
    "gw_classes_mean_scaled": (
        "Mean-scaled GW, classes",
        "Scaled by the mean distance, not the largest, so no outlier decides.",
    ),
    "gw_objects_mean_scaled": ("Mean-scaled GW, objects", "The same for the objects."),
}
_FROM_PAPER = ("agreement", "gw_classes", "gw_objects")


@dataclass(frozen=True)
class ShownMeasure:
    title: str
    meaning: str
    from_paper: bool
    is_distance: bool
    between: list[float]
    unrelated: list[float]
    heat_map: Markup | None

    @property
    def says_nothing(self) -> bool:
        """Whether even the closest pair is no closer than a model to its own shuffled view."""
        if not self.unrelated:
            return False
        if self.is_distance:
            return min(self.between) >= min(self.unrelated) > 0
        return max(self.between) <= min(self.unrelated) < 1


def present(subjects: Sequence[Subject], comparison: Comparison) -> Presentation:
    measures = [shown for figure in MEASURES if (shown := _shown(comparison, figure))]
    ranked = [pair for pair in comparison.pairs if pair.figures.agreement is not None]
    ranked.sort(key=lambda pair: pair.figures.agreement or 0)
    body = here.render("comparison.html", comparison=comparison, measures=measures)
    sections = [
        Section("comparison", "How alike the models are", body, _likeness(ranked)),
        *ranking_sections(subjects),
        _differences_section(comparison, ranked),
    ]
    fields = {
        "names": comparison.names,
        **{figure: comparison.matrix(figure) for figure in Figures.model_fields},
        "unrelated": {figure: comparison.baselines(figure) for figure in Figures.model_fields},
        "warnings": comparison.notices,
    }
    return Presentation(sections, {"comparison": fields}, (), comparison.notices)


def _shown(comparison: Comparison, figure: str) -> ShownMeasure | None:
    """None where the measure makes sense for no pair."""
    if not (between := _known(getattr(pair.figures, figure) for pair in comparison.pairs)):
        return None
    (title, meaning), is_distance = MEASURES[figure], figure.startswith("gw_")
    names, unrelated, chart = comparison.names, _known(comparison.baselines(figure)), None
    if len(names) <= MODELS_WITH_EVERY_HEAT_MAP or figure == "agreement":
        matrix = comparison.matrix(figure)
        # Between two models, a scale of their own would always run from palest to strongest.
        ends = _known(chain(*matrix)) + (unrelated if len(names) == 2 else [])
        values: Any = "distance" if is_distance else "similarity"
        chart = heat_map(matrix, names, title=title, values=values, span=(min(ends), max(ends)))
    from_paper = figure in _FROM_PAPER
    return ShownMeasure(title, meaning, from_paper, is_distance, between, unrelated, chart)


def _known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _likeness(ranked: Sequence[NamedPair]) -> list[Finding]:
    """`ranked` are the pairs that have an agreement, the lowest first."""
    if not ranked:
        return []
    least, most = ranked[0], ranked[-1]
    if least is not most:
        text = (
            f"{most} agree the most, on {percent(most.figures.agreement)} of objects, "
            f"and {least} the least, on {percent(least.figures.agreement)}."
        )
    else:
        text = f"{most} predict the same for {percent(most.figures.agreement)} of objects."
        if (cka := most.figures.cka) == 1:
            text += " Their activations have the same shape, so only their last layers can differ."
        elif cka is not None:
            text += f" Their activations have a CKA of {share(cka)}, where 1 is the same."
    return [Finding(text)]


def _differences_section(comparison: Comparison, ranked: Sequence[NamedPair]) -> Section:
    pairs = [*ranked, *(pair for pair in comparison.pairs if pair.figures.agreement is None)]
    findings = []
    if ranked and (changed := [mention(each.name) for each in ranked[0].changed_predictions]):
        findings.append(Finding(f"{ranked[0]} differ most on {listing(changed[:3])}."))
    body = here.render("differences.html", pairs=pairs, most=LISTED_CLASSES)
    assets = here.assets("differences.js")
    return Section("differences", "Where they differ", body, findings, assets, "differences")
