"""Where the suggested names come from, and those of the classes and neurons."""

from conceptviews.auditing.naming.results import CHOSEN, LEAST_SCORE, LEVEL, WORDS, FeatureNames
from conceptviews_shared.pages.html import PageFolder
from conceptviews_shared.pages.presentation import Presentation, Section, Subject

here = PageFolder(__name__)

LISTED_CLASSES = 200


def present(subject: Subject, names: FeatureNames) -> Presentation:
    if not (names.source or names.notices):
        return Presentation([], {"names": None})
    body = here.render(
        "names.html",
        subject=subject,
        names=names,
        by_words=names.source == WORDS,
        listed=max(2, LISTED_CLASSES // subject.among),
        least=LEAST_SCORE,
        level=LEVEL,
        by_chance=CHOSEN * LEVEL,
    )
    section = Section(subject.anchor("names"), "Suggested names", body, topic="reliance")
    fields = {"names": names.model_dump(exclude={"notices"}) if names.source else None}
    return Presentation([section], fields, (), names.notices)
