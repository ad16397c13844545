"""The sections that explain a model: rules, their interpretation, neurons and confusions."""

from conceptviews.explanation.page.confusions import confusion_sections
from conceptviews.explanation.page.neurons import neurons_section
from conceptviews.explanation.page.rules import interpretation_section, rules_section
from conceptviews.explanation.results import Explanation
from conceptviews_shared.pages.presentation import Presentation, Subject


def present(subject: Subject, summary: Explanation) -> Presentation:
    knowledge = summary.knowledge
    sections = [rules_section(subject, knowledge)] if knowledge else []
    if knowledge and knowledge.interpretations:
        sections.append(interpretation_section(subject, knowledge))
    sections += [*confusion_sections(subject, summary.confusion), neurons_section(subject, summary)]
    fields = {"rules": summary.rules, "knowledge": knowledge.tables if knowledge else []}
    return Presentation(sections, fields, (), summary.notices)
