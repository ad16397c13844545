"""The steps that write the reports of the `documents` commands."""

from conceptviews.reporting.html import counted
from conceptviews.reporting.page import Chapter, page
from conceptviews.reporting.sections.document_classifiers import (
    NAMES,
    accuracy_section,
    classifier_sections,
)
from conceptviews.reporting.sections.document_predictions import prediction_sections
from conceptviews_shared.messages.document_results import Evaluation, Excerpts, Predictions
from conceptviews_shared.messages.documents import (
    ClassDiagrams,
    ReportEvaluation,
    ReportPredictions,
    Written,
)
from conceptviews_shared.runtime.steps import StepContext, StepTable


def report_evaluation(step: ReportEvaluation, context: StepContext) -> Written:
    evaluation = context.store.get_message(step.evaluation, Evaluation)
    drawn = context.store.get_message(step.diagrams, ClassDiagrams).of_classifiers
    chapters = [Chapter(None, [accuracy_section(evaluation)])] + [
        Chapter(NAMES[name], classifier_sections(name, result, drawn.get(name, {})))
        for name, result in evaluation.classifiers.items()
    ]
    subtitle = (
        f"{counted(evaluation.documents, 'document')} in {len(evaluation.classes)} classes, "
        f"cross-validated over {evaluation.folds} folds"
    )
    report = page(f"Classifying {step.name}", subtitle, chapters)
    return Written(files={"report.html": context.store.put_bytes(report)})


def report_predictions(step: ReportPredictions, context: StepContext) -> Written:
    result = context.store.get_message(step.classified.result, Predictions)
    excerpts = context.store.get_message(step.classified.texts, Excerpts)
    report = page(
        f"Decisions of {step.name}",
        f"{counted(len(result.predictions), 'document')}, by the {result.classifier} classifier",
        [Chapter(None, prediction_sections(result, excerpts))],
    )
    return Written(files={"report.html": context.store.put_bytes(report)})


STEPS: StepTable = {ReportEvaluation: report_evaluation, ReportPredictions: report_predictions}
