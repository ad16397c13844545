"""Rules between neurons and attributes, and the symbolic interpretation."""

from collections.abc import Sequence

from conceptviews.explanation.page import Names, here, short
from conceptviews.explanation.results import Direction, Rule, RuleStudy
from conceptviews_shared.pages.charts import line_diagram
from conceptviews_shared.pages.html import counted, listing, percent
from conceptviews_shared.pages.presentation import Finding, Presentation, Section, Subject

ASSETS = here.assets("explanation.css", "explanation.js", "rules.js")
# A report's models share these, which keeps it at a few megabytes. `rules.csv` holds the rest.
REPORT_RULES = 9000
# With more models, the interpretations are left to their `.cxt` files.
_MODELS_WITH_INTERPRETATIONS = 4


def present_features(subject: Subject, study: RuleStudy) -> Presentation:
    """Show the rules between learned features and attributes."""
    section = rules_section(subject, study, learned=True)
    section = subject.in_features(section, "Features and knowledge")
    return Presentation([section], {"feature_rules": study.rules})


def rules_section(subject: Subject, study: RuleStudy, learned: bool = False) -> Section:
    """Show the first rules, which speak of neurons or else of `learned` features."""
    unit, room = ("feature", REPORT_RULES // 10) if learned else ("neuron", REPORT_RULES)
    shown = min(len(study.rules), room // subject.among)
    significant = [rule for rule in study.rules if rule.significant]

    def targets(rules: Sequence[Rule], direction: Direction) -> int:
        negation = "not " if direction == "attributes_to_neuron" else ""
        return len(
            {rule.then.removeprefix(negation) for rule in rules if rule.direction == direction}
        )

    directions: list[Direction] = ["neurons_to_attribute", "attributes_to_neuron"]
    attributes, neurons = (
        f"{targets(significant, each):,} of {targets(study.rules, each):,}" for each in directions
    )
    clearest = [_clearest(significant, direction) for direction in directions]
    body = here.render(
        "rules.html",
        subject=subject,
        study=study,
        shown=shown,
        unit=unit,
        data=_browser_data(subject, study, study.rules[:shown], learned),
        significant=significant,
        holding=sum(rule.holds_on_objects for rule in significant),
        attributes=attributes,
        neurons=neurons,
        charted=[rule.then if rule else "" for rule in clearest],
    )
    quoted = [] if learned else filter(None, clearest)
    texts = [_in_words(rule, len(subject.view.classes)) for rule in quoted]
    if significant:
        texts.insert(
            0,
            f"{counted(len(significant), 'rule beats', 'rules beat')} chance. {unit.title()}s help "
            f"to predict {attributes} attributes of {study.source}, and attributes help to "
            f"predict {neurons} {unit}s.",
        )
    elif study.rules:
        texts = [
            f"Nothing beyond chance ties {unit}s to {study.source}: the search does about as "
            "well when the classes are shuffled."
        ]
    return Section(subject.anchor("rules"), "Rules", body, list(map(Finding, texts)), ASSETS)


def _browser_data(
    subject: Subject, study: RuleStudy, rules: Sequence[Rule], learned: bool
) -> dict[str, object]:
    """Rows are lists, in the order that `explanation.js` names, and texts are places in `names`."""
    names = Names()
    rows = [
        [
            int(rule.direction == "attributes_to_neuron"),
            [names[literal] for literal in rule.premise],
            names[rule.then],
            rule.covered,
            rule.correct,
            *map(short, (rule.support, rule.lift, rule.p_value)),
            int(rule.significant),
            short(rule.quality / rule.chance_quality if rule.chance_quality else None),
            [names[each] for each in rule.counterexamples],
            rule.objects_covered,
            rule.objects_correct,
            short(rule.objects_lift),
            int(rule.holds_on_objects),
        ]
        for rule in rules
    ]
    features = {
        id: [subject.anchor(id), *(each.name for each in subject.suggested("features", id)[:1])]
        for id in (literal.removeprefix("not ") for literal in names if learned)
    }
    negative = [each for each in study.attributes if each.startswith("not ")]
    return {"names": list(names), "rules": rows, "negative": negative, "features": features}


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


def _in_words(rule: Rule, classes: int) -> str:
    """For a reader who has not yet met the notation. Shares are of the classes that are known."""
    if rule.direction == "neurons_to_attribute":
        premise, then = _weights(rule.premise), f"“{rule.then}”"
    else:
        quoted = [f"“{literal}”" for literal in rule.premise]
        premise, then = listing(quoted, most=len(quoted)), _weights([rule.then])
    correct = "all" if rule.correct == rule.covered else f"{rule.correct:,}"
    searched = round(rule.covered / rule.support)
    overall = "all classes" if searched == classes else f"the {searched:,} that the tables describe"
    return (
        f"Of the {counted(rule.covered, 'class', 'classes')} with {premise}, {correct} "
        f"{'has' if correct == '1' else 'have'} {then}, "
        f"against {percent(rule.confidence / rule.lift)} of {overall}."
    )


def _weights(literals: Sequence[str]) -> str:
    high = [each for each in literals if not each.startswith("not ")]
    low = [each.removeprefix("not ") for each in literals if each not in high]
    return " and ".join(
        f"a {level} weight for {listing(neurons, most=len(neurons))}"
        for level, neurons in (("high", high), ("low", low))
        if neurons
    )


def interpretation_section(subject: Subject, study: RuleStudy) -> Section:
    body = here.render(
        "interpretation.html",
        subject=subject,
        study=study,
        drawn=subject.among <= _MODELS_WITH_INTERPRETATIONS,
        draw=line_diagram.line_diagram,
    )
    assets = here.assets("explanation.css") + line_diagram.ASSETS
    return Section(subject.anchor("interpretation"), "Symbolic interpretation", body, (), assets)
