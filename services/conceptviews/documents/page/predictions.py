"""Each decision: the text with its keywords marked, and the concepts that add up to its score."""

from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup

from conceptviews.documents.excerpts import MARKED_CONCEPTS
from conceptviews.documents.page import ASSETS, here
from conceptviews.documents.results import Excerpts, Misclassified, Passage, Prediction, Predictions
from conceptviews_shared.pages.html import counted, listing
from conceptviews_shared.pages.page import Finding, Section

MOST_ROWS = 5000


def prediction_sections(result: Predictions, excerpts: Excerpts) -> list[Section]:
    predictions = result.predictions
    tally = Counter(prediction.class_ for prediction in predictions)
    findings = [Finding(notice.message, warning=True) for notice in result.notices]
    if given := [f"“{name}” ({size:,})" for name, size in tally.most_common() if name is not None]:
        findings.append(Finding(f"The documents went to {listing(given, 6)}."))
    if bare := sum(not prediction.concepts for prediction in predictions):
        findings.append(Finding(f"There is no evidence in {counted(bare, 'document')}."))
    overview, reasons = _render("decision", predictions, excerpts.texts)
    return [
        Section("predictions", "Predictions", overview, findings, ASSETS, "reliance"),
        Section("decisions", "The concepts behind them", reasons, (), ASSETS, "reliance"),
    ]


def mistake_sections(
    name: str, mistakes: Sequence[Misclassified], excerpts: Sequence[Sequence[Passage]]
) -> list[Section]:
    overview, reasons = _render(f"{name}-mistake", mistakes, excerpts)
    return [
        Section(f"{name}-mistakes", "Mistakes", overview, (), ASSETS, "failures"),
        Section(f"{name}-reasons", "Their reasons", reasons, (), ASSETS, "failures"),
    ]


def _render(
    anchor: str, predictions: Sequence[Prediction], excerpts: Sequence[Sequence[Passage]]
) -> tuple[Markup, ...]:
    """A table of all, and those that have an excerpt in full."""
    return tuple(
        here.render(
            template,
            anchor=anchor,
            predictions=predictions[:MOST_ROWS],
            total=len(predictions),
            excerpts=excerpts,
            labelled=isinstance(predictions[0], Misclassified),
            listed=MARKED_CONCEPTS,
        )
        for template in ("predictions.html", "decisions.html")
    )
