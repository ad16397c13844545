"""The whole reports of `documents evaluate` and `documents predict`."""

from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.explanations import EXPLAINED_DOCUMENTS, MARKED_CONCEPTS, excerpt
from conceptviews.documents.page import ASSETS, here
from conceptviews.documents.page.classifiers import (
    NAMES,
    accuracy_section,
    best_of,
    classifier_sections,
)
from conceptviews.documents.results import (
    ClassifierResult,
    Evaluation,
    Excerpts,
    FailingGroup,
    Misclassified,
    Passage,
    Prediction,
    Predictions,
)
from conceptviews.documents.top_concepts import class_diagrams
from conceptviews_shared.pages.html import counted, listing, p_value, percent
from conceptviews_shared.pages.page import Chapter, page
from conceptviews_shared.pages.presentation import Finding, Section


def evaluation_report(subject: str, corpus: Corpus, evaluation: Evaluation) -> bytes:
    chapters, best = [Chapter(None, [accuracy_section(evaluation)])], best_of(evaluation)
    for name, result in evaluation.classifiers.items():
        sections = group_sections(name, result, corpus.texts)
        sections += classifier_sections(name, result, class_diagrams(corpus, result))
        if explained := result.mistakes[:EXPLAINED_DOCUMENTS]:
            excerpts = [excerpt(corpus.texts[mistake.document], mistake) for mistake in explained]
            sections += mistake_sections(name, result.mistakes, excerpts)
        chapters.append(Chapter(NAMES[name], sections, leading=name == best))
    subtitle = (
        f"{counted(evaluation.documents, 'document')} in {len(evaluation.classes)} classes, "
        f"cross-validated over {evaluation.folds} folds"
    )
    if best:
        subtitle += (
            f". The {NAMES[best].lower()} gets {percent(evaluation.accuracy[best] or 0)} right."
        )
    return page(f"Classifying {subject}", subtitle, chapters)


def prediction_report(subject: str, result: Predictions, excerpts: Excerpts) -> bytes:
    return page(
        f"Decisions of {subject}",
        f"{counted(len(result.predictions), 'document')}, by the {result.classifier} classifier",
        [Chapter(None, prediction_sections(result, excerpts))],
    )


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
        sureness=f"Beyond chance, allowing for all groups tried ({p_value(group.p_value)}).",
        advice="Read the reasons for these mistakes. Mend the labels that are wrong, and add "
        "documents like the others to the training data.",
    )


MOST_ROWS = 5000


def prediction_sections(result: Predictions, excerpts: Excerpts) -> list[Section]:
    predictions = result.predictions
    tally = Counter(prediction.class_ for prediction in predictions)
    findings = [Finding(notice.message, warning=True) for notice in result.notices]
    if given := [f"“{name}” ({size:,})" for name, size in tally.most_common() if name is not None]:
        findings.append(Finding(f"The documents went to {listing(given, 6)}."))
    if bare := sum(not prediction.concepts for prediction in predictions):
        findings.append(Finding(f"There is no evidence in {counted(bare, 'document')}."))
    overview, reasons = _render("decision", predictions, excerpts.texts)
    return [
        Section("predictions", "Predictions", overview, findings, ASSETS, "reliance"),
        Section("decisions", "The concepts behind them", reasons, (), ASSETS, "reliance"),
    ]


def mistake_sections(
    name: str, mistakes: Sequence[Misclassified], excerpts: Sequence[Sequence[Passage]]
) -> list[Section]:
    overview, reasons = _render(f"{name}-mistake", mistakes, excerpts)
    return [
        Section(f"{name}-mistakes", "Mistakes", overview, (), ASSETS, "failures"),
        Section(f"{name}-reasons", "Their reasons", reasons, (), ASSETS, "failures"),
    ]


def _render(
    anchor: str, predictions: Sequence[Prediction], excerpts: Sequence[Sequence[Passage]]
) -> tuple[Markup, ...]:
    """A table of all, and those that have an excerpt in full."""
    return tuple(
        here.render(
            template,
            anchor=anchor,
            predictions=predictions[:MOST_ROWS],
            total=len(predictions),
            excerpts=excerpts,
            labelled=isinstance(predictions[0], Misclassified),
            listed=MARKED_CONCEPTS,
        )
        for template in ("predictions.html", "decisions.html")
    )
