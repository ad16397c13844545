"""Where the model fails: its slices, its standard figures, and the labels to check."""

from collections.abc import Iterator, Sequence

from conceptviews.auditing.page import here, wording
from conceptviews.auditing.results import (
    DRAWN_SLICES,
    MOST_SLICES,
    AuditSummary,
    ConfusionCell,
    Metrics,
    Sink,
    SuspectLabels,
    WeakClass,
)
from conceptviews_shared.pages.charts import line_diagram
from conceptviews_shared.pages.charts.plots import Axis
from conceptviews_shared.pages.html import count, counted, mention, p_value, percent
from conceptviews_shared.pages.presentation import Finding, Presentation, Section, Subject

ASSETS = here.assets("audit.css")
SHOWN = 6
LARGEST_MATRIX = 20
LISTED_CLASSES = 200
_CHART_SIDE = 240


def present(subject: Subject, summary: AuditSummary) -> Presentation:
    if summary.labels:
        sections = [_slices_section(subject, summary), _each_label_section(subject, summary)]
    elif summary.metrics and summary.suspects:
        sections = [
            _slices_section(subject, summary),
            _scores_section(subject, summary.metrics),
            _labels_section(subject, summary, summary.suspects),
        ]
    else:
        sections = [_doubts_section(subject, summary)]

    def with_count(found: WeakClass | ConfusionCell | Sink) -> dict[str, object]:
        return {**dict(found), "errors": len(found.errors)}

    fields: dict[str, object] = {
        "metrics": summary.metrics,
        "slices": [each.model_dump(exclude={"examples"}) for each in summary.slices],
        "unsure_groups": [each.model_dump(exclude={"examples"}) for each in summary.unsure_groups],
        "audit": summary.model_dump(include={"verdict", "tested", "unit", "left_out"}),
        "sink": summary.sink and with_count(summary.sink),
        "weak_classes": list(map(with_count, summary.weak_classes)),
        "confusion_cells": list(map(with_count, summary.confusion_cells)),
        "suspect_labels": summary.suspects
        and summary.suspects.model_dump(exclude={"most_suspect"}),
    }
    if summary.labels:
        fields["labels"] = summary.labels
    return Presentation(sections, fields)


def _for_a_card(subject: Subject, rows: Sequence[int]) -> Sequence[int]:
    """A table's rows say nothing at a glance, so they stay with the evidence."""
    return () if subject.noun == "row" and subject.view.columns else rows[:SHOWN]


def _slices_section(subject: Subject, summary: AuditSummary) -> Section:
    counted_as = "" if summary.unit.kind == "rows" else f" {summary.unit.sentence}"
    findings = [
        Finding(
            wording.what(each, subject.about(each.label)),
            subject.anchor(each.id),
            stake=each.errors - each.expected_error_rate * each.objects,
            rows=_for_a_card(subject, each.examples.failing),
            heat=each.feature,
            covers=summary.errors_in[each.id],
            sureness=wording.sureness(each, subject) + counted_as,
            advice=wording.advice(each, subject),
        )
        for each in summary.slices
    ]
    body = here.render(
        "slices.html",
        subject=subject,
        summary=summary,
        wording=wording,
        most=MOST_SLICES,
        drawn=DRAWN_SLICES,
        draw=line_diagram.line_diagram,
    )
    findings = [*(findings or [_nothing(subject, summary)]), *_on_classes(subject, summary)]
    assets = ASSETS + line_diagram.ASSETS
    return Section(
        subject.anchor("slices"), "Groups that it fails on", body, findings, assets, "failures"
    )


def _on_classes(subject: Subject, summary: AuditSummary) -> Iterator[Finding]:
    nouns, excess = f"{subject.noun}s", {each.id: each for each in summary.slices}
    for number, weak in enumerate(summary.weak_classes):
        stake = (weak.other_recall - weak.recall) * weak.objects
        if cause := excess.get(weak.explained_by or ""):
            # The slice explains it, and so comes first.
            stake = min(stake, cause.errors - cause.expected_error_rate * cause.objects - 1)
        lever = f"check that the training data has enough {nouns} of this class"
        if len(subject.view.classes) == 2 and subject.view.has_scores:
            lever = "move the decision threshold, at the price of more errors on the other class"
        yield Finding(
            wording.low_recall(weak, subject),
            subject.anchor(f"weak-{number}"),
            stake=stake,
            rows=_for_a_card(subject, weak.errors),
            covers=weak.errors,
            sureness=f"Its recall is lower than the others' ({p_value(weak.p_value)}), and lies "
            f"between {percent(weak.interval[0])} and {percent(weak.interval[1])}. That is wider "
            "than a plain 95% interval, since it allows for the number of classes.",
            advice=f"If these misses matter, {lever}.",
        )
    if sink := summary.sink:
        target = mention(sink.name)
        yield Finding(
            wording.drawn(sink, summary),
            subject.anchor("sink"),
            stake=len(sink.errors) - sink.expected,
            rows=_for_a_card(subject, sink.errors),
            covers=sink.errors,
            sureness=f"Beyond chance ({p_value(sink.p_value)}): errors spread over all classes "
            f"would put {sink.expected:,.1f} there. Classes that look alike can do this too.",
            advice=f"Look for something that these {nouns} share with {target}. If there is "
            f"nothing, see whether the training data has too much of {target}.",
        )


def _nothing(subject: Subject, summary: AuditSummary) -> Finding:
    errors, noun = counted(summary.errors, "error"), subject.noun
    if not summary.errors:
        return Finding(f"The model makes no errors on these {noun}s.")
    if summary.verdict == "too few errors to tell":
        return Finding(
            f"These data are too few to search the model's {errors} for groups.",
            sureness="The search needs about ten errors in classes that also have right answers.",
            advice=f"Analyse more labelled {noun}s of each class.",
        )
    if summary.unit.kind == "column" and (name := summary.unit.name):
        return Finding(
            f"Apart from “{name}”, the model's {errors} form no group beyond chance.",
            sureness=f"{summary.unit.sentence} So those values were not tested themselves. A small "
            "group, or a weak one, can escape the search too.",
            advice=f"If “{name}” is a category and the {noun}s are independent, test its values: "
            f"give `--group-column` a column that has another value in each {noun}.",
        )
    more = "as a column" if subject.view.columns else "with `--metadata`"
    return Finding(
        f"The model's {errors} form no group beyond chance.",
        sureness="A small group, or a weak one, can escape the search.",
        advice=f"If you know more about each {noun}, such as where it came from, add that {more}.",
    )


def _scores_section(subject: Subject, metrics: Metrics) -> Section:
    curves = [
        ("Calibration", "confidence", "accuracy", metrics.calibration, True),
        ("ROC curve", "false positive rate", "recall", metrics.roc, True),
        ("Precision and recall", "recall", "precision", metrics.precision_recall, False),
    ]
    present = [each for each in metrics.classes if each.objects]
    is_binary = len(metrics.classes) == 2
    body = here.render(
        "scores.html",
        subject=subject,
        metrics=metrics,
        positive=metrics.classes[1].name if is_binary else None,
        classes=sorted(present, key=lambda each: each.recall or 0)[:LISTED_CLASSES],
        total=len(present),
        as_matrix=len(metrics.classes) <= LARGEST_MATRIX,
        curves=[each for each in curves if each[3]],
        x=Axis(0, 1, 44, _CHART_SIDE + 44),
        y=Axis(0, 1, _CHART_SIDE + 8, 8),
    )
    findings = [Finding(wording.overview(metrics), verdict=True)] if is_binary else []
    return Section(subject.anchor("scores"), "Scores by class", body, findings, ASSETS, "failures")


def _each_label_section(subject: Subject, summary: AuditSummary) -> Section:
    finding = Finding(wording.worst_labels(summary, subject), verdict=True)
    body = here.render("each_label.html", subject=subject, summary=summary)
    return Section(subject.anchor("scores"), "Scores by label", body, [finding], ASSETS, "failures")


def _doubts_section(subject: Subject, summary: AuditSummary) -> Section:
    findings = [
        Finding(
            f"The model is unsure{wording.on_label(each)} of {percent(each.unsure_rate)} of "
            f"{wording.who(each, subject.about(each.label))}, "
            f"against {percent(each.expected_unsure_rate)} for the same predicted classes.",
            subject.anchor(each.id),
            rows=_for_a_card(subject, each.examples.failing),
            heat=each.feature,
            sureness=wording.sureness(each, subject),
            advice=f"Label these {subject.noun}s first, to learn whether it gets them right.",
        )
        for each in summary.unsure_groups
    ]
    nothing = Finding(
        "No group of low confidence stands out beyond chance."
        if subject.view.has_scores
        else "With neither labels nor scores, there is nothing to search.",
        advice="Give labels, to see where the model fails.",
    )
    body = here.render("doubts.html", subject=subject, summary=summary, wording=wording)
    title = "Groups that it is unsure of"
    return Section(subject.anchor("slices"), title, body, findings or [nothing], ASSETS, "failures")


def _labels_section(subject: Subject, summary: AuditSummary, suspects: SuspectLabels) -> Section:
    finding = Finding(
        "Nothing shows clearly that any label is wrong."
        if subject.view.has_scores
        else "The model gives no scores, so its errors cannot be told from wrong labels."
    )
    if suspects.flagged:
        finding = Finding(
            f"{counted(suspects.flagged, 'label')} may be wrong, out of the "
            f"{count(summary.errors)} that the model disagrees with.",
            stake=suspects.flagged,
            rows=_for_a_card(subject, [each.row for each in suspects.most_suspect]),
            sureness=f"Errors do not die out where the model is surest, and {subject.noun}s with "
            f"such scores nearly always carry another class. But a rare kind of {subject.noun} "
            "that fools the model looks the same, so check each before you change it.",
            advice=f"Check the labels from the top of `{subject.view.name}/suspect_labels.csv`.",
        )
    body = here.render("labels.html", subject=subject, suspects=suspects)
    return Section(subject.anchor("labels"), "Suspect labels", body, [finding], ASSETS, "labels")
