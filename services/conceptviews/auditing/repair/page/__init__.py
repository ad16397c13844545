"""The report of a repair."""

from conceptviews.auditing.diff.page.wording import points
from conceptviews.auditing.repair.results import HEADS, RepairSummary
from conceptviews_shared.pages.html import PageFolder, counted, p_value, percent
from conceptviews_shared.pages.page import Chapter, page
from conceptviews_shared.pages.presentation import Finding, Section, Subject
from conceptviews_shared.stats.rates import LEVEL
from conceptviews_shared.views.view import View

here = PageFolder(__name__)


def repair_report(view: View, summary: RepairSummary) -> bytes:
    noun = Subject(view, 0, 1).noun
    findings = [
        _finding(summary, noun),
        *(Finding(each.message, warning=True) for each in summary.warnings),
    ]
    body = here.render("repair.html", summary=summary, noun=noun, heads=HEADS, points=points)
    section = Section("accuracy", "Accuracy before and after", body, findings, topic="failures")
    return page(f"Repair of {view.name}", summary.conclusion, [Chapter(None, [section])])


def _finding(summary: RepairSummary, noun: str) -> Finding:
    head = "retrained" if summary.verdict == "retrained" else "repaired"
    overall, sliced = summary.overall, summary.held_out_slices
    goes = "would go" if summary.verdict == "kept" else "goes"
    text = f"Accuracy {goes} from {percent(overall.before)} to {percent(getattr(overall, head))}"
    sureness = (
        f"Each of {counted(overall.objects, noun)} was judged by a head that never saw it. "
        f"{summary.unit}"
    )
    if sliced:
        text += (
            f" overall, and from {percent(sliced.before)} to {percent(getattr(sliced, head))} on "
            f"the {counted(sliced.objects, noun)} in slices that were found without them"
        )
    if (trigger := summary.trigger) and head == "repaired":
        text += (
            f", and the share of other {noun}s that {trigger.id} draws from "
            f"{percent(trigger.draws.before)} to {percent(trigger.draws.repaired)}"
        )
    if sliced and head == "repaired":
        better = "better" if sliced.p_value_over_retraining <= LEVEL else "not better"
        sureness += (
            f" Plain retraining reaches {percent(sliced.retrained)} on those slices, and the "
            f"repair is {better} beyond chance ({p_value(sliced.p_value_over_retraining)})."
        )
    advice = (
        f"The new head was fitted to all these {noun}s, so check it on others with "
        "`conceptviews diff`."
    )
    if summary.trigger and not (summary.verdict == "repaired" and summary.trigger.is_halved):
        advice = "The trigger is not unlearned. Take it out of the training data, and train again."
    elif summary.verdict == "kept":
        advice = (
            f"Give more labelled {noun}s, or train the whole model on more of those it fails on."
        )
    return Finding(f"{text}.", sureness=sureness, advice=advice)
