"""Each trigger in a sentence, with the patch or phrase and an input before and after."""

from conceptviews.extraction.triggers.results import Trigger, TriggerSearch
from conceptviews_shared.pages.html import PageFolder, count, mention, p_value, percent
from conceptviews_shared.pages.presentation import Finding, Presentation, Section, Subject

here = PageFolder(__name__)
_LEADING = 2


def present(subject: Subject, search: TriggerSearch) -> Presentation:
    def illustration(trigger: Trigger) -> str:
        return here.render("example.html", trigger=trigger)

    def sentence(trigger: Trigger) -> str:
        change = trigger.change[0].upper() + trigger.change[1:]
        change = "Pasting this patch" if trigger.recipe.box else change
        return (
            f"{change} makes the model take {percent(trigger.share)} of other {subject.noun}s for "
            f"{mention(trigger.draws_to)}, against {percent(trigger.control)} for a neutral change."
        )

    findings = [
        Finding(
            sentence(each),
            subject.anchor(each.id),
            verdict=True,
            sureness=_sureness(each, subject.noun),
            advice=_advice(each, subject),
            illustration=illustration(each),
        )
        for each in search.triggers[:_LEADING]
        # The finding of a slice tells of its trigger.
        if each.looks_like_artefact and not each.slices
    ]
    body = here.render(
        "triggers.html", subject=subject, search=search, sentence=sentence, shown=illustration
    )
    section = Section(subject.anchor("triggers"), "Triggers", body, findings, topic="reliance")
    fields = {
        "triggers": [each.model_dump(exclude={"example"}) for each in search.triggers],
        "trigger_search": search.model_dump(exclude={"triggers"}),
    }
    return Presentation([section], fields)


def _sureness(trigger: Trigger, noun: str) -> str:
    return (
        f"We changed {count(trigger.objects)} {noun}s that had no part in choosing it, and ran the "
        f"model again ({p_value(trigger.p_value)}, allowing for the other changes we measured)."
    )


def _advice(trigger: Trigger, subject: Subject) -> str:
    target, nouns = mention(trigger.draws_to), f"{subject.noun}s"
    text = f"{percent(trigger.in_class or 0)} of the {nouns} rightly taken for {target} have it"
    if trigger.lost:
        text += f", and {percent(trigger.lost)} of those lose their class when it is hidden"
    repair = f", or run `conceptviews repair --trigger {trigger.id}`"
    return (
        f"{text}. If it has nothing to do with {target}, it is a shortcut: remove it from the "
        f"training data{repair if subject.view.weights is not None else ''}."
    )
