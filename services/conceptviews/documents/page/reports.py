"""The whole reports of `documents evaluate` and `documents predict`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.explanations import EXPLAINED_DOCUMENTS, MARKED_CONCEPTS, excerpt
from conceptviews.documents.page import ASSETS, here
from conceptviews.documents.results import (
    ClassifierResult,
    Contender,
    Evaluation,
    Excerpts,
    FailingGroup,
    Misclassified,
    Passage,
    Prediction,
    Predictions,
)
from conceptviews.documents.top_concepts import class_diagrams
from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.pages.charts import line_diagram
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


NAMES: dict[Contender, str] = {
    "default": "Default classifier",
    "lazy": "Lazy classifier",
    "edge": "Edge network",
    "containment": "Containment score",
    "tfidf": "TF-IDF and a linear SVM",
}
MOST_CLASSES_IN_MATRIX = 30
MOST_CONFUSIONS = 200


@dataclass(frozen=True)
class Mixup:
    actual: str
    predicted: str
    documents: int


def best_of(evaluation: Evaluation) -> Contender | None:
    """The most accurate of the classifiers that have concepts."""
    conceptual = (name for name in evaluation.classifiers if name != "tfidf")
    return max(conceptual, key=lambda name: evaluation.accuracy[name] or 0, default=None)


def accuracy_section(evaluation: Evaluation) -> Section:
    accuracy = {name: evaluation.accuracy[name] or 0.0 for name in evaluation.classifiers}
    findings = [Finding(notice.message, warning=True) for notice in evaluation.notices]
    if best := best_of(evaluation):
        text = f"The {NAMES[best].lower()} gets {percent(accuracy[best])} of unseen documents right"
        if "tfidf" in accuracy:
            text += f", and TF-IDF with a linear SVM {percent(accuracy['tfidf'])}"
        findings.append(Finding(f"{text}."))
    body = here.render("accuracy.html", evaluation=evaluation, names=NAMES)
    return Section("accuracy", "Accuracy", body, findings, ASSETS, "failures")


def classifier_sections(
    name: Contender, result: ClassifierResult, diagrams: Mapping[str, Diagram]
) -> list[Section]:
    confusions = _confusions(result)
    body = here.render(
        "classes.html",
        name=name,
        result=result,
        confusions=confusions[:MOST_CONFUSIONS],
        as_matrix=len(result.classes) <= MOST_CLASSES_IN_MATRIX,
    )
    findings = _findings(result, confusions)
    sections = [Section(f"{name}-classes", "Classes", body, findings, ASSETS, "failures")]
    if result.training:
        drawn = {
            label: line_diagram.line_diagram(diagram, objects="Documents", attributes="Keywords")
            for label, diagram in diagrams.items()
        }
        assets = ASSETS + line_diagram.ASSETS
        body = here.render("concepts.html", name=name, result=result, diagrams=drawn)
        sections.append(Section(f"{name}-concepts", "Top concepts", body, (), assets, "reliance"))
    return sections


def _confusions(result: ClassifierResult) -> list[Mixup]:
    names = [each.class_ for each in result.classes]
    found = (
        Mixup(actual, predicted, documents)
        for actual, row in zip(names, result.confusion, strict=True)
        for predicted, documents in zip(names, row, strict=False)
        if documents and actual != predicted
    )
    return sorted(found, key=lambda confusion: -confusion.documents)


def _findings(result: ClassifierResult, confusions: list[Mixup]) -> list[Finding]:
    findings = []
    lowest = min(each.recall for each in result.classes)
    if lowest < 1:
        hardest = [f"“{each.class_}”" for each in result.classes if each.recall == lowest]
        findings.append(Finding(f"Recall is lowest for {listing(hardest)}, at {percent(lowest)}."))
    if confusions:
        worst, wrong = confusions[0], sum(each.documents for each in confusions)
        text = (
            f"The commonest mistake is to take “{worst.actual}” for “{worst.predicted}” "
            f"({worst.documents:,} of {counted(wrong, 'wrong answer')})."
        )
        advice = (
            "Read them under “Mistakes”. Mend the labels that are wrong, and if the two classes "
            "are truly different, add documents that tell them apart."
        )
        findings.append(Finding(text, advice=advice if result.mistakes else ""))
    if result.no_evidence:
        text = f"It finds no evidence in {counted(result.no_evidence, 'document')}."
        advice = "To give such documents the commonest class, use `--always-answer`."
        findings.append(Finding(text, advice=advice))
    return findings
