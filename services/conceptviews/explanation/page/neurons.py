"""A page for each neuron, and the compact JSON from which the browser builds it."""

from collections import Counter

from conceptviews.explanation.page import Names, here, short
from conceptviews.explanation.results import Explanation, NeuronProfile, Rule
from conceptviews_shared.pages.html import listing, mention, percent
from conceptviews_shared.pages.presentation import Finding, Section, Subject
from conceptviews_shared.views.view import given_features

# A report's models share these, which keeps it at a few megabytes. `neurons.csv` holds the rest.
REPORT_NEURONS = 4096
ASSETS = here.assets("explanation.css", "explanation.js", "neurons.js")


def _neurons_in(rule: Rule) -> list[str]:
    literals = [rule.then] if rule.direction == "attributes_to_neuron" else rule.premise
    return [literal.removeprefix("not ") for literal in literals]


def _browser_data(
    subject: Subject, explanation: Explanation, shown: list[tuple[int, NeuronProfile]]
) -> dict[str, object]:
    """Rows are lists, in the order that `explanation.js` names, and texts are places in `names`."""
    view = subject.view
    names = Names()
    objects: dict[int, int] = {}
    ruled = Counter(n for rule in explanation.rules if rule.significant for n in _neurons_in(rule))

    def named(rows: list[int]) -> list[int]:
        objects.update({row: names[subject.object_name(row)] for row in rows})
        return rows

    def neuron_row(neuron: int, profile: NeuronProfile) -> list[object]:
        return [
            view.features[neuron],
            *map(short, (profile.low, profile.high, profile.mean, profile.on)),
            profile.histogram,
            [[names[view.classes[at]], short(weight)] for at, weight in profile.weights.items()],
            named(profile.strongest),
            profile.changed,
            short(profile.accuracy_change),
            [
                [names[view.classes[each.before]], names[view.classes[each.after]], each.objects]
                for each in profile.switches
            ],
            ruled[view.features[neuron]],
            [[names[e.name], e.score] for e in subject.suggested("neurons", view.features[neuron])],
        ]

    neurons = [neuron_row(*each) for each in shown]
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


def neurons_section(subject: Subject, explanation: Explanation) -> Section:
    view, shown = subject.view, explanation.ranked_neurons[: REPORT_NEURONS // subject.among]
    neuron, profile = shown[0]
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
        shown=len(shown),
        strongest=[row for _, each in shown for row in each.strongest],
        data=_browser_data(subject, explanation, shown),
    )
    findings = [Finding(finding)]
    return Section(subject.anchor("neurons"), "Neurons", body, findings, ASSETS, "reliance")
