"""The report of an analysis: all models side by side, then a chapter for each."""

from collections.abc import Sequence
from dataclasses import replace

from conceptviews.reporting.analysis_result import analysis_result
from conceptviews.reporting.html import counted, listing
from conceptviews.reporting.page import Chapter, Finding, Section, page
from conceptviews.reporting.sections.comparison import comparison_sections
from conceptviews.reporting.sections.explanation import explanation_sections
from conceptviews.reporting.sections.fidelity import fidelity_section
from conceptviews.reporting.sections.lattice import lattice_sections
from conceptviews.reporting.sections.margins import margins_section
from conceptviews.reporting.sections.overview import overview_section
from conceptviews.reporting.sections.view import view_section
from conceptviews.reporting.subject import Subject
from conceptviews.reporting.summaries import Summaries
from conceptviews_shared.messages.analysis import ReportAnalysis
from conceptviews_shared.messages.base import Notice, Outputs
from conceptviews_shared.messages.comparison import Comparison
from conceptviews_shared.runtime.steps import StepContext, StepTable


def report_analysis(step: ReportAnalysis, context: StepContext) -> Outputs:
    store = context.store
    models = [Summaries.load(store, model) for model in step.models]
    comparison = store.get_message(step.comparison, Comparison) if step.comparison else None
    return Outputs(
        files={
            "report.html": store.put_bytes(analysis_report(models, comparison)),
            "result.json": store.put_bytes(analysis_result(models, comparison, step.seed)),
        }
    )


def analysis_report(models: Sequence[Summaries], comparison: Comparison | None) -> bytes:
    subjects = [Subject(model.view, at, len(models)) for at, model in enumerate(models)]
    opening = [overview_section(subjects, models)]
    if comparison:
        opening += _warning_of(comparison.notices, comparison_sections(comparison))
    names = [model.view.name for model in models]
    who = listing(names) if len(names) <= 3 else counted(len(names), "model")
    return page(
        f"What {who} {'has' if len(models) == 1 else 'have'} learned",
        "The conceptual view: the last hidden layer's activations, and the output weights.",
        [Chapter(None, opening), *map(_chapter, subjects, models)],
    )


def _chapter(subject: Subject, model: Summaries) -> Chapter:
    fidelity = fidelity_section(subject, model.assessment, model.scaling)
    view = view_section(subject, model.extraction, model.assessment, model.scaling)
    margins = margins_section(subject, model.lifted_space)
    lattice = lattice_sections(subject, model.lattice)
    explanation = explanation_sections(subject, model.explanation, model.thumbnails)
    sections = [
        *_warning_of(model.extraction.notices, [view]),
        *_warning_of([*model.scaling.notices, *model.assessment.notices], [fidelity]),
        *_warning_of(model.explanation.notices, explanation),
        *_warning_of(model.lattice.notices, lattice),
        *_warning_of(model.lifted_space.notices, [margins]),
    ]
    return Chapter(model.view.name, sections)


def _warning_of(notices: Sequence[Notice], sections: Sequence[Section]) -> list[Section]:
    """A service's notices become warnings that lead to the first of its sections."""
    first, *rest = sections
    warnings = [Finding(notice.message, warning=True) for notice in notices]
    return [replace(first, findings=[*warnings, *first.findings]), *rest]


STEPS: StepTable = {ReportAnalysis: report_analysis}
