"""The whole reports of `documents evaluate` and `documents predict`."""

from collections import Counter
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from conceptviews.documents.corpus import Corpus
from conceptviews.documents.page import ASSETS, here
from conceptviews.documents.page.excerpts import excerpt
from conceptviews.documents.results import (
    MARKED_CONCEPTS,
    ClassifierResult,
    Contender,
    Evaluation,
    FailingGroup,
    Misclassified,
    Prediction,
    Predictions,
)
from conceptviews.documents.top_concepts import class_diagrams
from conceptviews_shared.pages.charts import line_diagram
from conceptviews_shared.pages.html import counted, listing, mention, p_value, percent
from conceptviews_shared.pages.page import Chapter, page
from conceptviews_shared.pages.presentation import Finding, Section, warnings_of

NAMES: dict[Contender, str] = {
    "default": "Default classifier",
    "lazy": "Lazy classifier",
    "edge": "Edge network",
    "containment": "Containment score",
    "tfidf": "TF-IDF and a linear SVM",
}
NO_GROUPS = {
    "too few errors to tell": "There are too few mistakes to tell whether they form groups.",
    "no group beyond chance": "Its mistakes form no group beyond chance, by words or by length.",
}
LISTED_DOCUMENTS, EXPLAINED_DOCUMENTS = 5000, 200
EXAMPLES_OF_GROUP = 4
MOST_CLASSES_IN_MATRIX = 30
MOST_CONFUSIONS = 200


def prediction_report(subject: str, result: Predictions, texts: Sequence[str]) -> bytes:
    predictions, findings = result.predictions, warnings_of(result.notices)
    tally = Counter(each.class_ for each in predictions if each.class_ is not None)
    if given := [f"{mention(name)} ({size:,})" for name, size in tally.most_common()]:
        findings.append(Finding(f"The documents went to {listing(given, 6)}."))
    if bare := sum(not prediction.concepts for prediction in predictions):
        findings.append(Finding(f"There is no evidence in {counted(bare, 'document')}."))
    table, reasons = _decisions("decision", predictions, texts)
    sections = [
        Section("predictions", "Predictions", table, findings, ASSETS, "reliance"),
        Section("decisions", "The concepts behind them", reasons, topic="reliance"),
    ]
    subtitle = f"{counted(len(predictions), 'document')}, by the {result.classifier} classifier"
    return page(f"Decisions of {subject}", subtitle, [Chapter(None, sections)])


def evaluation_report(subject: str, corpus: Corpus, evaluation: Evaluation) -> bytes:
    results, findings = evaluation.classifiers, warnings_of(evaluation.notices)
    subtitle = (
        f"{counted(evaluation.documents, 'document')} in {len(evaluation.classes)} classes, "
        f"cross-validated over {evaluation.folds} folds"
    )
    with_concepts = (name for name in results if name != "tfidf")
    if best := max(with_concepts, key=lambda name: results[name].accuracy, default=None):
        gets = f"The {NAMES[best].lower()} gets {percent(results[best].accuracy)}"
        subtitle += f". {gets} right."
        svm = results.get("tfidf")
        baseline = f", and TF-IDF with a linear SVM {percent(svm.accuracy)}" if svm else ""
        findings.append(Finding(f"{gets} of unseen documents right{baseline}."))
    body = here.render("accuracy.html", evaluation=evaluation, names=NAMES)
    overall = Chapter(None, [Section("accuracy", "Accuracy", body, findings, ASSETS, "failures")])
    chapters = [
        Chapter(NAMES[name], list(_sections(name, result, corpus)), leading=name == best)
        for name, result in results.items()
    ]
    return page(f"Classifying {subject}", subtitle, [overall, *chapters])


def _sections(name: str, result: ClassifierResult, corpus: Corpus) -> Iterator[Section]:
    """Yield the sections on one classifier. TF-IDF has only the one on its classes."""
    if result.audit:
        groups, mistakes = result.audit.slices, {each.document: each for each in result.mistakes}
        examples = [
            [(mistakes[row], excerpt(corpus.texts[row], mistakes[row])) for row in rows]
            for rows in (group.examples[:EXAMPLES_OF_GROUP] for group in groups)
        ]
        body = here.render(
            "groups.html", name=name, groups=groups, examples=examples, listed=MARKED_CONCEPTS
        )
        findings = [_group_finding(name, group) for group in groups]
        findings = findings or [Finding(NO_GROUPS[result.audit.verdict])]
        yield Section(f"{name}-groups", "Groups that it fails on", body, findings, topic="failures")

    yield _classes_section(name, result)

    if result.training:
        drawn = {
            label: line_diagram.line_diagram(diagram, objects="Documents", attributes="Keywords")
            for label, diagram in class_diagrams(corpus, result).items()
        }
        body = here.render("concepts.html", name=name, result=result, diagrams=drawn)
        yield Section(f"{name}-concepts", "Top concepts", body, (), line_diagram.ASSETS, "reliance")

    if result.mistakes:
        texts = [corpus.texts[mistake.document] for mistake in result.mistakes]
        table, reasons = _decisions(f"{name}-mistake", result.mistakes, texts)
        yield Section(f"{name}-mistakes", "Mistakes", table, topic="failures")
        yield Section(f"{name}-reasons", "Their reasons", reasons, topic="failures")


def _decisions(
    anchor: str, predictions: Sequence[Prediction], texts: Sequence[str]
) -> list[Markup]:
    """Render a table of the predictions, and the first of them in full."""
    values = {
        "anchor": anchor,
        "predictions": predictions[:LISTED_DOCUMENTS],
        "total": len(predictions),
        "excerpts": list(map(excerpt, texts[:EXPLAINED_DOCUMENTS], predictions)),
        "labelled": isinstance(predictions[0], Misclassified),
        "listed": MARKED_CONCEPTS,
    }
    return [here.render(template, **values) for template in ("predictions.html", "decisions.html")]


def _group_finding(name: str, group: FailingGroup) -> Finding:
    target = group.mistaken_for
    fault = "is wrong on" if target is None else f"wrongly answers {mention(target)} for"
    return Finding(
        f"The classifier {fault} {percent(group.error_rate)} of "
        f"{counted(group.objects, 'document')} where {listing(group.conditions)}, "
        f"against {percent(group.expected_error_rate)} for their classes.",
        f"{name}-{group.id}",
        stake=group.errors - group.expected_error_rate * group.objects,
        sureness=f"Beyond chance, allowing for all groups tried ({p_value(group.p_value)}).",
        advice="Read the reasons for these mistakes. Mend the labels that are wrong, and add "
        "documents like the others to the training data.",
    )


def _classes_section(name: str, result: ClassifierResult) -> Section:
    names = [each.class_ for each in result.classes]
    confusions = Counter(
        {
            (actual, predicted): documents
            for actual, row in zip(names, result.confusion, strict=True)
            for predicted, documents in zip(names, row, strict=False)
            if documents and actual != predicted
        }
    )
    findings = []
    if (lowest := min(each.recall for each in result.classes)) < 1:
        hardest = [mention(each.class_) for each in result.classes if each.recall == lowest]
        findings.append(Finding(f"Recall is lowest for {listing(hardest)}, at {percent(lowest)}."))
    for (actual, predicted), documents in confusions.most_common(1):
        text = (
            f"The commonest mistake is to take {mention(actual)} for {mention(predicted)} "
            f"({documents:,} of {counted(confusions.total(), 'wrong answer')})."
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
    body = here.render(
        "classes.html",
        name=name,
        result=result,
        confusions=confusions.most_common(MOST_CONFUSIONS),
        as_matrix=len(result.classes) <= MOST_CLASSES_IN_MATRIX,
    )
    return Section(f"{name}-classes", "Classes", body, findings, topic="failures")
