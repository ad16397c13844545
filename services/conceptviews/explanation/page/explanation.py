"""The sections that explain a model: rules, their interpretation, neurons and confusions."""

from conceptviews.explanation.page.confusions import confusion_sections
from conceptviews.explanation.page.neurons import Excerpt, neurons_section
from conceptviews.explanation.page.rules import interpretation_section, rules_section
from conceptviews.explanation.results import Explanation
from conceptviews_shared.pages.presentation import Presentation, Subject


def present(subject: Subject, summary: Explanation) -> Presentation:
    excerpt = Excerpt.of(summary, subject.among)
    sections = [
        *confusion_sections(subject, summary.confusion, excerpt.confusions),
        neurons_section(subject, summary, excerpt),
    ]
    if summary.knowledge:
        sections.insert(0, rules_section(subject, summary.knowledge, len(excerpt.rules)))
        if summary.knowledge.interpretations:
            sections.insert(1, interpretation_section(subject, summary.knowledge))
    fields = {
        "rules": summary.rules,
        "knowledge": summary.knowledge.tables if summary.knowledge else [],
    }
    return Presentation(sections, fields, (), summary.notices)
