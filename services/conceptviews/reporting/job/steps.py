"""The step that writes `report.html` and `result.json`."""

from collections.abc import Mapping
from typing import Any

from conceptviews.registry import analysers, page_of
from conceptviews.reporting.job.messages import Analysed, ReportAnalysis
from conceptviews.reporting.page.frame import Presented, analysis_report, analysis_result
from conceptviews_shared.heat import HeatMaps
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.messages.views import Thumbnails
from conceptviews_shared.pages.heat import with_heat_maps
from conceptviews_shared.pages.presentation import Presentation, Subject
from conceptviews_shared.runtime.steps import StepContext, step_table


def report_analysis(step: ReportAnalysis, context: StepContext) -> Outputs:
    store = context.store

    def results(analysed: Analysed) -> dict[str, Any]:
        stored = analysed.results.items()
        return {name: store.get_message(each, analysers()[name].result) for name, each in stored}

    subjects, models = [], []
    for position, model in enumerate(step.models):
        view = context.view(model.view)
        shown = Thumbnails(images={})
        if model.thumbnails:
            shown = store.get_message(model.thumbnails, Thumbnails)
        subject = Subject(
            view, position, len(step.models), results(model), shown.images, shown.texts
        )
        subjects.append(subject)
        models.append(_presented(subject, subject, subject.results, model.lacking))
    joint = _presented(None, subjects, results(step.joint), step.joint.lacking)
    report, result = analysis_report(models, joint), analysis_result(models, joint, step.seed)
    heat = {
        position: store.get_message(model.heat_maps, HeatMaps)
        for position, model in enumerate(step.models)
        if model.heat_maps
    }
    report = with_heat_maps(report, heat)
    return Outputs(
        files={"report.html": store.put_bytes(report), "result.json": store.put_bytes(result)}
    )


def _presented(
    subject: Subject | None, about: object, results: Mapping[str, Any], lacking: Mapping[str, str]
) -> Presented:
    parts, left_out = [], []
    for key, analyser in analysers().items():
        if analyser.page and key in results:
            parts.append(page_of(analyser).present(about, results[key]))
        elif analyser.page and analyser.title and key in lacking:
            parts.append(Presentation([], analyser.absent))
            left_out.append(f"for lack of {lacking[key]}: {analyser.title}")
    return Presented(subject, parts, left_out)


STEPS = step_table(report_analysis)
