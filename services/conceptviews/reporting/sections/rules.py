"""Rules between neurons and attributes, and the symbolic interpretation."""

from collections.abc import Iterator, Sequence

from conceptviews.reporting.charts import line_diagram
from conceptviews.reporting.html import counted, listing, percent, render
from conceptviews.reporting.page import Finding, Section
from conceptviews.reporting.subject import Subject
from conceptviews_shared.messages.explanation import RuleStudy
from conceptviews_shared.messages.rules import Direction, Rule

ASSETS = ("explanation.css", "explanation.js", "rules.js")
# With more models, the interpretations are left to their `.cxt` files.
_MODELS_WITH_INTERPRETATIONS = 4


def rules_section(subject: Subject, study: RuleStudy, shown: int) -> Section:
    significant = [rule for rule in study.rules if rule.significant]

    def targets(rules: Sequence[Rule], direction: Direction) -> int:
        return len(
            {rule.then.removeprefix("not ") for rule in rules if rule.direction == direction}
        )

    directions: list[Direction] = ["neurons_to_attribute", "attributes_to_neuron"]
    attributes, neurons = (
        f"{targets(significant, each):,} of {targets(study.rules, each):,}" for each in directions
    )
    clearest = [_clearest(significant, direction) for direction in directions]
    body = render(
        "rules.html",
        subject=subject,
        study=study,
        shown=shown,
        significant=significant,
        holding=sum(rule.holds_on_objects for rule in significant),
        attributes=attributes,
        neurons=neurons,
        charted=[rule.then if rule else "" for rule in clearest],
    )
    findings = [Finding(text) for text in _findings(study, attributes, neurons, clearest)]
    return Section(subject.anchor("rules"), "Rules", body, findings, ASSETS)


def _clearest(rules: Sequence[Rule], direction: Direction) -> Rule | None:
    """The rule to quote: true of objects too, seldom wrong, and far ahead of chance."""
    return max(
        (rule for rule in rules if rule.direction == direction),
        key=lambda rule: (
            rule.holds_on_objects,
            rule.confidence * rule.quality / (rule.chance_quality or 1),
        ),
        default=None,
    )


def _findings(
    study: RuleStudy, attributes: str, neurons: str, clearest: Sequence[Rule | None]
) -> Iterator[str]:
    if not (count := sum(rule.significant for rule in study.rules)):
        if study.rules:
            yield (
                "Nothing beyond chance ties neurons to the knowledge: the search does about as "
                "well when the classes are shuffled."
            )
        return
    yield (
        f"{counted(count, 'rule beats', 'rules beat')} chance. They tie {attributes} "
        f"attributes to neurons, and describe {neurons} neurons by attributes."
    )
    for rule in filter(None, clearest):
        premise = listing([f"“{literal}”" for literal in rule.premise], most=len(rule.premise))
        correct = "all" if rule.correct == rule.covered else f"{rule.correct:,}"
        yield (
            f"Of the {rule.covered:,} classes with {premise}, {correct} have “{rule.then}”, "
            f"against {percent(rule.confidence / rule.lift)} of all classes."
        )


def interpretation_section(subject: Subject, study: RuleStudy) -> Section:
    body = render(
        "interpretation.html",
        subject=subject,
        study=study,
        drawn=subject.among <= _MODELS_WITH_INTERPRETATIONS,
        draw=line_diagram.line_diagram,
    )
    assets = ("explanation.css", *line_diagram.ASSETS)
    return Section(subject.anchor("interpretation"), "Symbolic interpretation", body, (), assets)
