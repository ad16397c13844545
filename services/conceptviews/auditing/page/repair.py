"""The report of a repair."""

from conceptviews.auditing.page import here
from conceptviews.auditing.repair.results import RepairSummary
from conceptviews_shared.pages.html import counted, p_value, percent
from conceptviews_shared.pages.page import Chapter, Finding, Section, page
from conceptviews_shared.pages.presentation import Subject
from conceptviews_shared.views.view import View


def repair_report(view: View, summary: RepairSummary) -> bytes:
    noun = Subject(view, 0, 1).noun
    findings = [
        _finding(summary, noun),
        *(Finding(each.message, warning=True) for each in summary.warnings),
    ]
    body = here.render("repair.html", summary=summary, noun=noun)
    section = Section("accuracy", "Accuracy before and after", body, findings, topic="failures")
    return page(f"Repair of {view.name}", summary.conclusion, [Chapter(None, [section])])


def _finding(summary: RepairSummary, noun: str) -> Finding:
    head = "retrained" if summary.verdict == "retrained" else "repaired"
    overall, first = summary.overall, next((s for s in summary.slices if s.picked), None)
    goes = "would go" if summary.verdict == "kept" else "goes"
    text = f"Accuracy {goes} from {percent(overall.before)} to {percent(getattr(overall, head))}"
    sureness = f"Each of {counted(overall.objects, noun)} was judged by a head that never saw it."
    if first:
        text += (
            f" overall, and from {percent(first.before)} to {percent(getattr(first, head))} "
            f"on the {counted(first.objects, noun)} of {first.id}"
        )
    if first and head == "repaired":
        sureness += (
            f" Plain retraining reaches {percent(first.retrained)} on {first.id}, and the repair "
            f"is {'' if first.p_value_over_retraining <= 0.05 else 'not '}better than that beyond "
            f"chance ({p_value(first.p_value_over_retraining)})."
        )
    advice = (
        f"The new head was fitted to all these {noun}s, so check it on others with "
        "`conceptviews diff`."
    )
    if summary.verdict == "kept":
        advice = (
            f"Give more labelled {noun}s, or train the whole model on more of those it fails on."
        )
    return Finding(f"{text}.", sureness=sureness, advice=advice)
