"""The steps that write the reports of the `documents` commands."""

from conceptviews.documents.corpus import read_corpus
from conceptviews.documents.excerpts import EXPLAINED_DOCUMENTS, excerpt
from conceptviews.documents.job.messages import ClassDiagrams, ReportEvaluation, ReportPredictions
from conceptviews.documents.page.classifiers import (
    NAMES,
    accuracy_section,
    best_of,
    classifier_sections,
)
from conceptviews.documents.page.groups import group_sections
from conceptviews.documents.page.predictions import mistake_sections, prediction_sections
from conceptviews.documents.results import Evaluation, Excerpts, Predictions
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.pages.html import counted, percent
from conceptviews_shared.pages.page import Chapter, page
from conceptviews_shared.runtime.steps import StepContext


def report_evaluation(step: ReportEvaluation, context: StepContext) -> Outputs:
    evaluation = context.store.get_message(step.evaluation, Evaluation)
    drawn = context.store.get_message(step.diagrams, ClassDiagrams).of_classifiers
    texts = read_corpus(context.store.path(step.corpus)).texts
    chapters, best = [Chapter(None, [accuracy_section(evaluation)])], best_of(evaluation)
    for name, result in evaluation.classifiers.items():
        sections = group_sections(name, result, texts)
        sections += classifier_sections(name, result, drawn.get(name, {}))
        if explained := result.mistakes[:EXPLAINED_DOCUMENTS]:
            excerpts = [excerpt(texts[mistake.document], mistake) for mistake in explained]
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
    report = page(f"Classifying {step.name}", subtitle, chapters)
    return Outputs(files={"report.html": context.store.put_bytes(report)})


def report_predictions(step: ReportPredictions, context: StepContext) -> Outputs:
    result = context.store.get_message(step.classified.result, Predictions)
    excerpts = context.store.get_message(step.classified.texts, Excerpts)
    report = page(
        f"Decisions of {step.name}",
        f"{counted(len(result.predictions), 'document')}, by the {result.classifier} classifier",
        [Chapter(None, prediction_sections(result, excerpts))],
    )
    return Outputs(files={"report.html": context.store.put_bytes(report)})
