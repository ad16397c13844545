"""Confused pairs of classes, in learned features."""

from conceptviews.explanation.page import here
from conceptviews.explanation.page.browser_data import REPORT_CONFUSIONS
from conceptviews.explanation.results import ConfusionStudy
from conceptviews_shared.pages.charts import line_diagram
from conceptviews_shared.pages.page import Section
from conceptviews_shared.pages.presentation import Presentation, Subject


def present(subject: Subject, study: ConfusionStudy) -> Presentation:
    shown = study.confusions[: max(1, REPORT_CONFUSIONS // (4 * subject.among))]
    draw = line_diagram.line_diagram
    section = Section(
        subject.anchor("feature-confusions"),
        "Confused classes in features",
        here.render(
            "feature_confusions.html", subject=subject, study=study, shown=shown, draw=draw
        ),
        (),
        here.assets("explanation.css") + line_diagram.ASSETS,
        subject.topic_of_features,
    )
    return Presentation([section] if shown else [])
