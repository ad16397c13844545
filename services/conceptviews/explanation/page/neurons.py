"""A page for each neuron. The browser builds the one that the address names."""

from conceptviews.explanation.page import here
from conceptviews.explanation.page.browser_data import Excerpt, browser_data
from conceptviews.explanation.results import Explanation
from conceptviews_shared.pages.html import listing, mention, percent
from conceptviews_shared.pages.page import Finding, Section
from conceptviews_shared.pages.presentation import Subject

ASSETS = here.assets("explanation.css", "explanation.js", "neurons.js")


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
        data=browser_data(subject, explanation, excerpt),
    )
    findings = [Finding(finding)]
    return Section(subject.anchor("neurons"), "Neurons", body, findings, ASSETS, "reliance")
