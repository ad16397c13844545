"""The groups of documents in which a classifier's held-out mistakes gather."""

from collections.abc import Sequence

from conceptviews.documents.excerpts import MARKED_CONCEPTS, excerpt
from conceptviews.documents.page import ASSETS, here
from conceptviews.documents.results import ClassifierResult, FailingGroup
from conceptviews_shared.pages.html import counted, listing, p_value, percent
from conceptviews_shared.pages.page import Finding, Section

EXAMPLES = 4
NO_GROUPS = {
    "too few errors to tell": "There are too few mistakes to tell whether they form groups.",
    "no group beyond chance": "Its mistakes form no group beyond chance, by words or by length.",
}


def group_sections(name: str, result: ClassifierResult, texts: Sequence[str]) -> list[Section]:
    if not result.audit:
        return []
    groups, mistakes = result.audit.slices, {each.document: each for each in result.mistakes}
    examples = [
        [(mistakes[row], excerpt(texts[row], mistakes[row])) for row in group.examples[:EXAMPLES]]
        for group in groups
    ]
    body = here.render(
        "groups.html", name=name, groups=groups, examples=examples, listed=MARKED_CONCEPTS
    )
    findings = [_finding(name, group) for group in groups]
    findings = findings or [Finding(NO_GROUPS[result.audit.verdict])]
    return [
        Section(f"{name}-groups", "Groups that it fails on", body, findings, ASSETS, "failures")
    ]


def _finding(name: str, group: FailingGroup) -> Finding:
    return Finding(
        f"The classifier is wrong on {percent(group.error_rate)} of "
        f"{counted(group.objects, 'document')} where {listing(group.conditions)}, "
        f"against {percent(group.expected_error_rate)} for their classes.",
        f"{name}-{group.id}",
        stake=group.errors - group.expected_error_rate * group.objects,
        sureness="Confirmed on documents that had no part in finding the group "
        f"({p_value(group.p_value)}).",
        advice="Read the reasons for these mistakes. Mend the labels that are wrong, and add "
        "documents like the others to the training data.",
    )
