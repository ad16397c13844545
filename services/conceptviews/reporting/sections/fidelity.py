"""How well the views stand in for the model (the paper's Table 4), on each scale."""

from markupsafe import Markup

from conceptviews.reporting.charts.curves import curves
from conceptviews.reporting.html import counted, listing, mention, percent, render
from conceptviews.reporting.page import Finding, Section
from conceptviews.reporting.subject import Subject
from conceptviews_shared.messages.comparison import Assessment
from conceptviews_shared.messages.scaling import ScalingSummary

FAITHFUL = 0.85


def fidelity_section(subject: Subject, assessment: Assessment, scaling: ScalingSummary) -> Section:
    views = {"many-valued": assessment.many_valued, "dichotomic": assessment.dichotomic.surrogates}
    views[assessment.symbolic.scale] = assessment.symbolic.surrogates
    body = render(
        "fidelity.html",
        subject=subject,
        assessment=assessment,
        scaling=scaling,
        views=views,
        chart=_scales_chart(scaling) if scaling.trials else None,
    )
    findings = [_faithfulness(assessment, scaling), *_separation(subject, assessment)]
    return Section(subject.anchor("fidelity"), "Fidelity", body, findings)


def _scales_chart(scaling: ScalingSummary) -> Markup:
    series: dict[str, list[tuple[float, float]]] = {}
    for trial in scaling.trials:
        series.setdefault(trial.scale, []).append((trial.attributes, trial.fidelity))
    return curves(series, x_title="attributes", y_title="held-out fidelity", goal=FAITHFUL)


def _faithfulness(assessment: Assessment, scaling: ScalingSummary) -> Finding:
    symbolic = assessment.symbolic
    objects = "held-out objects" if symbolic.held_out else "objects"
    text = (
        f"Its symbols alone ({counted(scaling.attributes, 'attribute')}, {symbolic.scale} scale) "
        f"give the model's prediction for {percent(symbolic.fidelity)} of {objects}."
    )
    if symbolic.scale != "dichotomic":
        text += f" The paper's dichotomic scale reaches {percent(assessment.dichotomic.fidelity)}."
    return Finding(text)


def _separation(subject: Subject, assessment: Assessment) -> list[Finding]:
    if not (groups := assessment.symbolic.inseparable):
        return []
    others = f", nor the classes of {counted(len(groups) - 1, 'other group')}" if groups[1:] else ""
    text = f"The symbols cannot tell {listing([*map(mention, groups[0])])} apart{others}."
    return [Finding(text, subject.anchor("inseparable"))]
