"""The compact JSON from which the browser builds the rules' table and the neurons' pages."""

from collections import Counter
from dataclasses import dataclass

from conceptviews.explanation.neuron_results import Confusion, NeuronProfile
from conceptviews.explanation.results import Explanation
from conceptviews.explanation.rule_results import Rule
from conceptviews_shared.pages.presentation import Subject
from conceptviews_shared.views.view import given_features

# A report's models share these, which keeps it at a few megabytes. The CSV files hold the rest.
REPORT_NEURONS = 4096
REPORT_RULES = 9000
REPORT_CONFUSIONS = 100


@dataclass(frozen=True)
class Excerpt:
    """What the report has room for of one model's explanation."""

    neurons: dict[int, NeuronProfile]
    """Those that change most predictions first."""
    rules: list[Rule]
    confusions: list[Confusion]

    @classmethod
    def of(cls, explanation: Explanation, models: int) -> "Excerpt":
        study = explanation.confusion
        # A lone model gets all that it was asked for; a sweep, half as many pages together.
        pages = study.asked + max(1, REPORT_CONFUSIONS // (2 * models - 1))
        return cls(
            dict(explanation.ranked_neurons[: REPORT_NEURONS // models]),
            explanation.rules[: REPORT_RULES // models],
            study.confusions[:pages],
        )


def neurons_in(rule: Rule) -> list[str]:
    literals = [rule.then] if rule.direction == "attributes_to_neuron" else rule.premise
    return [literal.removeprefix("not ") for literal in literals]


def _short(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.4g}")


def browser_data(subject: Subject, explanation: Explanation, excerpt: Excerpt) -> dict[str, object]:
    """Rows are lists, in the order that `explanation.js` names, and texts are places in `names`."""
    view = subject.view
    names: dict[str, int] = {}
    objects: dict[int, int] = {}
    ruled = Counter(n for rule in explanation.rules if rule.significant for n in neurons_in(rule))

    def name(text: str) -> int:
        return names.setdefault(text, len(names))

    def named(rows: list[int]) -> list[int]:
        objects.update({row: name(subject.object_name(row)) for row in rows})
        return rows

    def rule_row(rule: Rule) -> list[object]:
        return [
            int(rule.direction == "attributes_to_neuron"),
            [name(literal) for literal in rule.premise],
            name(rule.then),
            rule.covered,
            rule.correct,
            *map(_short, (rule.support, rule.lift, rule.p_value)),
            int(rule.significant),
            _short(rule.quality / rule.chance_quality if rule.chance_quality else None),
            [name(each) for each in rule.counterexamples],
            rule.objects_covered,
            rule.objects_correct,
            _short(rule.objects_lift),
            int(rule.holds_on_objects),
        ]

    def neuron_row(neuron: int, profile: NeuronProfile) -> list[object]:
        return [
            view.features[neuron],
            *map(_short, (profile.low, profile.high, profile.mean, profile.on)),
            profile.histogram,
            [[name(view.classes[at]), _short(weight)] for at, weight in profile.weights.items()],
            named(profile.strongest),
            profile.changed,
            _short(profile.accuracy_change),
            [
                [name(view.classes[each.before]), name(view.classes[each.after]), each.objects]
                for each in profile.switches
            ],
            ruled[view.features[neuron]],
            [[name(e.name), e.score] for e in subject.suggested("neurons", view.features[neuron])],
        ]

    rules = [rule_row(rule) for rule in excerpt.rules]
    neurons = [neuron_row(*each) for each in excerpt.neurons.items()]
    return {
        "prefix": subject.anchor(""),
        "name": view.name,
        "noun": subject.noun,
        "total": len(view.activations),
        "features": given_features(view),
        "searched": explanation.knowledge is not None,
        "names": list(names),
        "objects": objects,
        "rules": rules,
        "neurons": neurons,
    }
