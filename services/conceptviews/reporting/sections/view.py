"""Where a view came from, and its values (the paper's Figure 3 and Table 6)."""

from markupsafe import Markup

from conceptviews.reporting.charts.histogram import histogram
from conceptviews.reporting.html import count, percent, render
from conceptviews.reporting.page import Finding, Section
from conceptviews.reporting.subject import Subject
from conceptviews_shared.messages.comparison import Assessment, Values
from conceptviews_shared.messages.extraction import ExtractionSummary
from conceptviews_shared.messages.scaling import ScalingSummary
from conceptviews_shared.views.view import UNLABELLED, View

MOST_SKIPPED_SHOWN = 200


def view_section(
    subject: Subject, extraction: ExtractionSummary, assessment: Assessment, scaling: ScalingSummary
) -> Section:
    view = subject.view
    body = render(
        "view.html",
        extraction=extraction,
        skipped=extraction.skipped[:MOST_SKIPPED_SHOWN],
        assessment=assessment,
        predicted_classes=len(set(view.predictions.tolist())),
        activations=_values("Activations", assessment.activations, scaling.object_threshold),
        weights=_values("Weights", assessment.weights, scaling.class_threshold),
    )
    return Section(subject.anchor("view"), "The view", body, _findings(view, assessment))


def _values(title: str, values: Values, threshold: float | None) -> Markup:
    bins = values.histogram
    return histogram(bins.counts, bins.low, bins.high, title=title, threshold=threshold)


def _findings(view: View, assessment: Assessment) -> list[Finding]:
    if assessment.accuracy is None or view.labels is None:
        return []
    labelled = int((view.labels != UNLABELLED).sum())
    right = f"{percent(assessment.accuracy)} of the {count(labelled)} labelled objects"
    return [Finding(f"The model is right on {right}.")]
