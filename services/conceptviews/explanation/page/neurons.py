"""A page for each neuron, and the compact JSON from which the browser builds it."""

from collections import Counter
from dataclasses import dataclass

from conceptviews.explanation.page import here
from conceptviews.explanation.results import Confusion, Explanation, NeuronProfile, Rule
from conceptviews_shared.pages.html import listing, mention, percent
from conceptviews_shared.pages.presentation import Finding, Section, Subject
from conceptviews_shared.views.view import given_features

# A report's models share these, which keeps it at a few megabytes. The CSV files hold the rest.
REPORT_NEURONS = 4096
REPORT_RULES = 9000
REPORT_CONFUSIONS = 100
ASSETS = here.assets("explanation.css", "explanation.js", "neurons.js")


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


def _neurons_in(rule: Rule) -> list[str]:
    literals = [rule.then] if rule.direction == "attributes_to_neuron" else rule.premise
    return [literal.removeprefix("not ") for literal in literals]


def short(value: float | None) -> float | None:
    """Round a figure for the browser's data, to keep the report small."""
    return None if value is None else float(f"{value:.4g}")


def _browser_data(
    subject: Subject, explanation: Explanation, excerpt: Excerpt
) -> dict[str, object]:
    """Rows are lists, in the order that `explanation.js` names, and texts are places in `names`."""
    view = subject.view
    names: dict[str, int] = {}
    objects: dict[int, int] = {}
    ruled = Counter(n for rule in explanation.rules if rule.significant for n in _neurons_in(rule))

    def name(text: str) -> int:
        return names.setdefault(text, len(names))

    def named(rows: list[int]) -> list[int]:
        objects.update({row: name(subject.object_name(row)) for row in rows})
        return rows

    def neuron_row(neuron: int, profile: NeuronProfile) -> list[object]:
        return [
            view.features[neuron],
            *map(short, (profile.low, profile.high, profile.mean, profile.on)),
            profile.histogram,
            [[name(view.classes[at]), short(weight)] for at, weight in profile.weights.items()],
            named(profile.strongest),
            profile.changed,
            short(profile.accuracy_change),
            [
                [name(view.classes[each.before]), name(view.classes[each.after]), each.objects]
                for each in profile.switches
            ],
            ruled[view.features[neuron]],
            [[name(e.name), e.score] for e in subject.suggested("neurons", view.features[neuron])],
        ]

    neurons = [neuron_row(*each) for each in excerpt.neurons.items()]
    return {
        "name": view.name,
        "noun": subject.noun,
        "total": len(view.activations),
        "features": given_features(view),
        "searched": explanation.knowledge is not None,
        "names": list(names),
        "objects": objects,
        "neurons": neurons,
    }


def neurons_section(subject: Subject, explanation: Explanation, excerpt: Excerpt) -> Section:
    view = subject.view
    neuron, profile = next(iter(excerpt.neurons.items()))
    finding = "No prediction changes when any one neuron is switched off."
    if profile.changed:
        finding = (
            f"Switching off the neuron {view.features[neuron]} changes "
            f"{percent(profile.changed / len(view.activations))} of the predictions, "
            "and no other neuron changes more."
        )
        for each in subject.suggested("neurons", view.features[neuron])[:1]:
            finding += f" A suggested name for it is “{each.name}”."
        if leaning := [view.classes[at] for at, weight in profile.weights.items() if weight > 0]:
            finding += f" It counts most for {listing([*map(mention, leaning[:3])])}."
    body = here.render(
        "neurons.html",
        subject=subject,
        shown=len(excerpt.neurons),
        strongest=[row for each in excerpt.neurons.values() for row in each.strongest],
        data=_browser_data(subject, explanation, excerpt),
    )
    findings = [Finding(finding)]
    return Section(subject.anchor("neurons"), "Neurons", body, findings, ASSETS, "reliance")
