"""The words and phrases that go with each answer of a text model."""

from math import sqrt

from conceptviews.documents.page import ASSETS, here
from conceptviews.documents.results import ImitatedClass, Imitation, TextConcepts
from conceptviews_shared.pages.html import counted, listing, mention, percent
from conceptviews_shared.pages.presentation import Finding, Presentation, Section, Subject

NAMED_CLASSES, NAMED_CONCEPTS = 3, 3
STANDARD_ERRORS = 2


def present(subject: Subject, imitation: Imitation) -> Presentation:
    found = imitation.concepts
    findings = [_finding(found)] if found else []
    body = here.render("surrogate.html", subject=subject, found=found)
    title = "The words behind its answers"
    section = Section(subject.anchor("words"), title, body, findings, ASSETS, topic="reliance")
    return Presentation([section], {"text_concepts": found and found.model_dump()})


def _finding(found: TextConcepts) -> Finding:
    fidelity = (
        f"Words and phrases alone give the model's answer for {percent(found.fidelity)} of "
        f"{counted(found.texts, 'held-out text')}, against {percent(found.chance)} for always "
        "giving its commonest answer."
    )
    error = sqrt(found.chance * (1 - found.chance) / found.texts)
    if found.fidelity <= found.chance + STANDARD_ERRORS * error:
        return Finding(f"{fidelity} That is no clear gain, so read the lists below with doubt.")
    described = (each for each in found.classes if each.top_concepts)
    largest = sorted(described, key=lambda each: -each.texts)[:NAMED_CLASSES]
    words = "; ".join(f"{mention(each.class_)} with {_leading(each)}" for each in largest)
    return Finding(
        f"The model's answers go with certain words: {words}.",
        sureness=fidelity,
        advice="Look for words that should not matter, such as names or signatures. Take one out "
        "of a few texts: if the answers change, the model has learned a shortcut.",
    )


def _leading(imitated: ImitatedClass) -> str:
    concepts = imitated.top_concepts[:NAMED_CONCEPTS]
    return listing([mention(" + ".join(each.telling)) for each in concepts])
