"""A page for each pair of classes that the model confuses, or that was asked about."""

from collections.abc import Sequence

from conceptviews.reporting.charts import line_diagram
from conceptviews.reporting.html import counted, listing, mention, render
from conceptviews.reporting.page import Finding, Section
from conceptviews.reporting.subject import Subject
from conceptviews_shared.messages.explanation import ConfusionStudy
from conceptviews_shared.messages.neurons import Confusion, Mistake, Verdict
from conceptviews_shared.views.view import neuron_name

ASSETS = ("explanation.css", "explanation.js", *line_diagram.ASSETS)
IN_SHORT: dict[Verdict, str] = {
    "same_symbols": "same symbols",
    "lacks_parting_neurons": "parting neurons lacking",
    "outweighed": "parting neurons outweighed",
    "not_confused": "not confused",
}
_FINDINGS_ON_REQUEST = 3


def confusions_section(
    subject: Subject, study: ConfusionStudy, confusions: Sequence[Confusion]
) -> Section:
    classes = subject.view.classes

    def anchor(confusion: Confusion) -> str:
        return subject.anchor("pair-{}-{}".format(*sorted(confusion.classes)))

    def what(mistake: Mistake) -> str:
        own, rival = mention(classes[mistake.own]), mention(classes[mistake.rival])
        if not mistake.count:
            verb = "is never taken for" if study.labelled else "always clearly beats"
            return f"{own} {verb} {rival} in its {counted(mistake.members, 'object')}"
        verb = "is taken for" if study.labelled else "only narrowly beats"
        share = f"{mistake.count:,} of {mistake.members:,} objects"
        return f"{own} {verb} {rival} in {share if mistake.members > 1 else 'its only object'}"

    findings = [
        Finding(f"{what(each.mistakes[0])}. {why(each, each.mistakes[0], classes)}", anchor(each))
        for each in confusions[: min(study.asked, _FINDINGS_ON_REQUEST) or 1]
        if each.mistakes
    ]
    totals = (sum(mistake.count for mistake in each.mistakes) for each in study.confusions)
    if not study.asked and max(totals, default=0) == 1:
        findings = [Finding("No pair of classes is confused more than once in these data.")]
    body = render(
        "confusions.html",
        subject=subject,
        study=study,
        confusions=confusions,
        classes=classes,
        anchor=anchor,
        what=what,
        why=why,
        in_short=IN_SHORT,
        draw=line_diagram.line_diagram,
    )
    return Section(subject.anchor("confusions"), "Confusions", body, findings, ASSETS)


def why(confusion: Confusion, mistake: Mistake, classes: Sequence[str]) -> str:
    """The verdict in plain words."""
    own = mention(classes[mistake.own])
    parting = len(confusion.only_first) + len(confusion.only_second)
    neurons = "one neuron that parts" if parting == 1 else f"{parting:,} neurons that part"
    neurons += " the two classes"
    if not parting:
        return (
            "The two classes have the same symbols: no neuron parts them, "
            "and only the sizes of their weights differ."
        )
    if mistake.verdict == "not_confused":
        return f"There {'is' if parting == 1 else 'are'} {neurons}."
    if mistake.verdict == "outweighed":
        rest = "biases" if mistake.bias_share > mistake.shared_share else "shared neurons"
        favour = "favours" if parting == 1 else "favour"
        return f"The {neurons} {favour} {own}, but the {rest} work against it."
    lack = "This object lacks" if mistake.count == 1 else "These objects lack"
    text = f"{lack} the values that mark {own} on the {neurons}"
    if not (lacking := listing([neuron_name(neuron) for neuron in mistake.lacking])):
        return f"{text}."
    return f"{text} ({'' if parting == len(mistake.lacking) else 'above all '}{lacking})."
