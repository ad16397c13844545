"""The lattice of the classes, by their learned features."""

from conceptviews.lattice.page import here
from conceptviews.lattice.page.lattice import draw, size_in_words
from conceptviews.lattice.results import Survey
from conceptviews_shared.pages.charts.line_diagram import ASSETS
from conceptviews_shared.pages.page import Section
from conceptviews_shared.pages.presentation import Presentation, Subject


def present(subject: Subject, survey: Survey) -> Presentation:
    section = Section(
        subject.anchor("feature-lattice"),
        "Classes that share features",
        here.render("features.html", subject=subject, diagram=draw(subject, survey.diagram)),
        [size_in_words(survey)],
        ASSETS,
        subject.topic_of_features,
    )
    return Presentation([section], {"feature_lattice": survey.concepts})
