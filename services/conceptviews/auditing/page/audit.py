"""Where the model fails: its slices, its standard figures, and the labels to check."""

from conceptviews.auditing.page import here, wording
from conceptviews.auditing.page.scores import scores_section
from conceptviews.auditing.results import DRAWN_SLICES, AuditSummary, Sink, SuspectLabels
from conceptviews_shared.pages.charts import line_diagram
from conceptviews_shared.pages.html import count, counted, mention, p_value, percent
from conceptviews_shared.pages.page import Finding, Section
from conceptviews_shared.pages.presentation import Presentation, Subject

ASSETS = here.assets("audit.css")
SHOWN = 6


def present(subject: Subject, summary: AuditSummary) -> Presentation:
    sections = (
        [_slices_section(subject, summary)]
        if summary.metrics
        else [_doubts_section(subject, summary)]
    )
    if summary.metrics and summary.suspects:
        sections += [
            scores_section(subject, summary.metrics),
            _labels_section(subject, summary, summary.suspects),
        ]
    fields = {
        "metrics": summary.metrics,
        "slices": [each.model_dump(exclude={"examples"}) for each in summary.slices],
        "unsure_groups": [each.model_dump(exclude={"examples"}) for each in summary.unsure_groups],
        "audit": {"verdict": summary.verdict, "tested": summary.tested},
        "sink": summary.sink and {**dict(summary.sink), "errors": len(summary.sink.errors)},
        "suspect_labels": summary.suspects
        and summary.suspects.model_dump(exclude={"most_suspect"}),
    }
    return Presentation(sections, fields)


def _slices_section(subject: Subject, summary: AuditSummary) -> Section:
    findings = [
        Finding(
            wording.what(each, subject),
            subject.anchor(each.id),
            stake=each.errors - each.expected_error_rate * each.objects,
            rows=each.examples.failing[:SHOWN],
            heat=each.feature,
            covers=summary.errors_in[each.id],
            sureness=wording.sureness(each, subject),
            advice=wording.advice(each, subject),
        )
        for each in summary.slices
    ]
    body = here.render(
        "slices.html",
        subject=subject,
        summary=summary,
        wording=wording,
        drawn=DRAWN_SLICES,
        draw=line_diagram.line_diagram,
    )
    assets = ASSETS + line_diagram.ASSETS
    findings = findings or [_nothing(subject, summary)]
    findings += [_sink(subject, summary, summary.sink)] if summary.sink else []
    return Section(
        subject.anchor("slices"), "Groups that it fails on", body, findings, assets, "failures"
    )


def _sink(subject: Subject, summary: AuditSummary, sink: Sink) -> Finding:
    target = mention(sink.name)
    return Finding(
        wording.drawn(sink, summary),
        subject.anchor("sink"),
        stake=len(sink.errors) - sink.expected,
        rows=sink.errors[:SHOWN],
        covers=sink.errors,
        sureness=f"Beyond chance ({p_value(sink.p_value)}): errors spread over all classes would "
        f"put {sink.expected:,.1f} there. Classes that simply look alike can do this too.",
        advice=f"Look for something that these {subject.noun}s share with {target}. If it should "
        f"not matter, it may be a shortcut. If there is nothing, see whether the training data "
        f"has too much of {target}.",
    )


def _nothing(subject: Subject, summary: AuditSummary) -> Finding:
    errors, noun = counted(summary.errors, "error"), subject.noun
    if summary.verdict == "too few errors to tell":
        return Finding(
            f"These data are too few to search the model's {errors} for groups.",
            sureness="The search needs about ten errors in classes that also have right answers.",
            advice=f"Analyse more labelled {noun}s of each class.",
        )
    return Finding(
        f"There is no group beyond chance among the model's {errors}.",
        sureness="A small group, or a weak one, can escape the search.",
        advice=f"If you know where each {noun} came from, add that with `--metadata`.",
    )


def _doubts_section(subject: Subject, summary: AuditSummary) -> Section:
    findings = [
        Finding(
            f"The model is unsure of {percent(each.unsure_rate)} of {wording.who(each, subject)}, "
            f"against {percent(each.expected_unsure_rate)} for the same predicted classes.",
            subject.anchor(each.id),
            rows=each.examples.failing[:SHOWN],
            heat=each.feature,
            sureness=wording.sureness(each, subject),
            advice=f"Label these {subject.noun}s first, to learn whether it gets them right.",
        )
        for each in summary.unsure_groups
    ]
    nothing = Finding(
        "No group of low confidence stands out beyond chance.",
        advice="Give labels, to see where the model fails.",
    )
    body = here.render("doubts.html", subject=subject, summary=summary, wording=wording)
    title = "Groups that it is unsure of"
    return Section(subject.anchor("slices"), title, body, findings or [nothing], ASSETS, "failures")


def _labels_section(subject: Subject, summary: AuditSummary, suspects: SuspectLabels) -> Section:
    finding = Finding("No label looks more likely to be wrong than the model is.")
    if suspects.flagged:
        explained = set().union(*summary.errors_in.values())
        rows = sorted((each.row for each in suspects.most_suspect), key=explained.__contains__)
        finding = Finding(
            f"The model firmly disputes {counted(suspects.flagged, 'label')}, out of the "
            f"{count(summary.errors)} that it disagrees with.",
            # An error that a slice accounts for is at stake there.
            stake=max(0, suspects.flagged - sum(each.suspect_labels for each in summary.slices)),
            rows=rows[:SHOWN],
            sureness="This is an estimate and no test: a model can be firmly wrong, too.",
            advice=f"Check the labels from the top of `{subject.view.name}/suspect_labels.csv`.",
        )
    body = here.render("labels.html", subject=subject, suspects=suspects, slices=summary.slices)
    return Section(subject.anchor("labels"), "Suspect labels", body, [finding], ASSETS, "labels")
