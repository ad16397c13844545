"""How well the document classifiers did on held-out documents, and by which concepts."""

from collections.abc import Mapping
from dataclasses import dataclass

from conceptviews.documents.page import ASSETS, here
from conceptviews.documents.results import ClassifierResult, Contender, Evaluation
from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.pages.charts import line_diagram
from conceptviews_shared.pages.html import counted, listing, percent
from conceptviews_shared.pages.presentation import Finding, Section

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
