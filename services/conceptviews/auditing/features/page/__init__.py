"""What the model relies on: each class's leading features."""

from conceptviews.auditing.features.results import FeatureSummary
from conceptviews_shared.pages.html import PageFolder
from conceptviews_shared.pages.presentation import Presentation, Section, Subject

here = PageFolder(__name__)

SHOWN_CLASSES, REPORT_FEATURES = 24, 1500


def present(subject: Subject, summary: FeatureSummary) -> Presentation:
    body = here.render(
        "features.html",
        subject=subject,
        figures=summary.figures,
        leading=summary.leading[: max(2, SHOWN_CLASSES // subject.among)],
        illustrated=REPORT_FEATURES // subject.among,
        profiles={each.name: each for each in summary.profiles},
    )
    title, assets = "Features of each class", here.assets("features.css")
    section = Section(subject.anchor("features"), title, body, (), assets, "reliance")
    fields = {**dict(summary.figures), "leading": summary.leading}
    return Presentation([section], {"features": fields})
