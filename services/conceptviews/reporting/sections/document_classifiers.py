"""How well the document classifiers did on held-out documents, and by which concepts."""

from collections.abc import Mapping
from dataclasses import dataclass

from conceptviews.reporting.charts import line_diagram
from conceptviews.reporting.html import counted, listing, percent, render
from conceptviews.reporting.page import Finding, Section
from conceptviews_shared.messages.diagram import Diagram
from conceptviews_shared.messages.document_results import ClassifierResult, Contender, Evaluation

NAMES: dict[Contender, str] = {
    "default": "Default classifier",
    "lazy": "Lazy classifier",
    "edge": "Edge network",
    "containment": "Containment score",
    "tfidf": "TF-IDF and a linear SVM",
}
ASSETS = ("documents.css",)
MOST_CLASSES_IN_MATRIX = 30
MOST_CONFUSIONS = 200


@dataclass(frozen=True)
class Confusion:
    actual: str
    predicted: str
    documents: int


def accuracy_section(evaluation: Evaluation) -> Section:
    accuracy = {name: evaluation.accuracy[name] or 0.0 for name in evaluation.classifiers}
    findings = [Finding(notice.message, warning=True) for notice in evaluation.notices]
    if conceptual := [name for name in accuracy if name != "tfidf"]:
        best = max(conceptual, key=accuracy.__getitem__)
        text = f"The {NAMES[best].lower()} gets {percent(accuracy[best])} of unseen documents right"
        if "tfidf" in accuracy:
            text += f", and TF-IDF with a linear SVM {percent(accuracy['tfidf'])}"
        findings.append(Finding(f"{text}."))
    body = render("documents/accuracy.html", evaluation=evaluation, names=NAMES)
    return Section("accuracy", "Accuracy", body, findings, ASSETS)


def classifier_sections(
    name: Contender, result: ClassifierResult, diagrams: Mapping[str, Diagram]
) -> list[Section]:
    confusions = _confusions(result)
    body = render(
        "documents/classes.html",
        name=name,
        result=result,
        confusions=confusions[:MOST_CONFUSIONS],
        as_matrix=len(result.classes) <= MOST_CLASSES_IN_MATRIX,
    )
    sections = [Section(f"{name}-classes", "Classes", body, _findings(result, confusions), ASSETS)]
    if result.training:
        drawn = {
            label: line_diagram.line_diagram(diagram, objects="Documents", attributes="Keywords")
            for label, diagram in diagrams.items()
        }
        assets = ASSETS + line_diagram.ASSETS
        body = render("documents/concepts.html", name=name, result=result, diagrams=drawn)
        sections.append(Section(f"{name}-concepts", "Top concepts", body, (), assets))
    return sections


def _confusions(result: ClassifierResult) -> list[Confusion]:
    names = [each.class_ for each in result.classes]
    found = (
        Confusion(actual, predicted, documents)
        for actual, row in zip(names, result.confusion, strict=True)
        for predicted, documents in zip(names, row, strict=False)
        if documents and actual != predicted
    )
    return sorted(found, key=lambda confusion: -confusion.documents)


def _findings(result: ClassifierResult, confusions: list[Confusion]) -> list[Finding]:
    texts = []
    lowest = min(each.recall for each in result.classes)
    if lowest < 1:
        hardest = [f"“{each.class_}”" for each in result.classes if each.recall == lowest]
        texts.append(f"Recall is lowest for {listing(hardest)}, at {percent(lowest)}.")
    if confusions:
        worst = confusions[0]
        texts.append(
            f"The commonest mistake is to take “{worst.actual}” for “{worst.predicted}” "
            f"({counted(worst.documents, 'document')})."
        )
    if result.no_evidence:
        texts.append(f"It finds no evidence in {counted(result.no_evidence, 'document')}.")
    return [Finding(text) for text in texts]
