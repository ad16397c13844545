"""A page for each neuron. The browser builds the one that the address names."""

from conceptviews.reporting.html import listing, mention, percent, render
from conceptviews.reporting.page import Finding, Section
from conceptviews.reporting.sections.explanation_data import Excerpt, browser_data
from conceptviews.reporting.subject import Subject
from conceptviews_shared.messages.explanation import Explanation
from conceptviews_shared.messages.extraction import Thumbnails
from conceptviews_shared.views.view import neuron_name

ASSETS = ("explanation.css", "explanation.js", "neurons.js")


def neurons_section(
    subject: Subject, explanation: Explanation, excerpt: Excerpt, thumbnails: Thumbnails | None
) -> Section:
    view = subject.view
    neuron, profile = next(iter(excerpt.neurons.items()))
    finding = "No prediction changes when any one neuron is switched off."
    if profile.changed:
        finding = (
            f"Switching off {neuron_name(neuron)} changes "
            f"{percent(profile.changed / len(view.activations))} of the predictions, "
            "and no other neuron changes more."
        )
        if leaning := [view.classes[at] for at, weight in profile.weights.items() if weight > 0]:
            finding += f" It counts most for {listing([*map(mention, leaning[:3])])}."
    body = render(
        "neurons.html",
        subject=subject,
        shown=len(excerpt.neurons),
        data=browser_data(subject, explanation, excerpt, thumbnails),
    )
    return Section(subject.anchor("neurons"), "Neurons", body, [Finding(finding)], ASSETS)
