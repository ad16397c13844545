"""The sections that explain a model: rules, their interpretation, neurons and confusions."""

from conceptviews.reporting.page import Section
from conceptviews.reporting.sections.confusions import confusions_section
from conceptviews.reporting.sections.explanation_data import Excerpt
from conceptviews.reporting.sections.neurons import neurons_section
from conceptviews.reporting.sections.rules import interpretation_section, rules_section
from conceptviews.reporting.subject import Subject
from conceptviews_shared.messages.explanation import Explanation
from conceptviews_shared.messages.extraction import Thumbnails


def explanation_sections(
    subject: Subject, summary: Explanation, thumbnails: Thumbnails | None
) -> list[Section]:
    excerpt = Excerpt.of(summary, subject.among)
    sections = [
        neurons_section(subject, summary, excerpt, thumbnails),
        confusions_section(subject, summary.confusion, excerpt.confusions),
    ]
    if summary.knowledge:
        sections.insert(0, rules_section(subject, summary.knowledge, len(excerpt.rules)))
        if summary.knowledge.interpretations:
            sections.insert(1, interpretation_section(subject, summary.knowledge))
    return sections
