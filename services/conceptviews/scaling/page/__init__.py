"""How well the views stand in for the model (the paper's Table 4), on each scale."""

from markupsafe import Markup

from conceptviews.scaling.results import ScalingSummary, fidelity_goal
from conceptviews_shared.pages.charts.plots import curves, histogram
from conceptviews_shared.pages.html import PageFolder, counted, listing, mention, number, percent
from conceptviews_shared.pages.presentation import Figure, Finding, Presentation, Section, Subject
from conceptviews_shared.stats.arrays import commonest_share
from conceptviews_shared.views.assessment import Assessment, SymbolicAssessment, Values

here = PageFolder(__name__)

_FIDELITY = (
    "Fidelity is how often an object's nearest class row is the model's own prediction; symbolic "
    "fidelity is the same once the values are reduced to symbols. The higher it is, the more the "
    "lattices and rules say about the model."
)
_SEPARATION = "Class separation is 1 when no two classes have the same symbols."


def present(subject: Subject, assessment: Assessment) -> Presentation:
    scaling, symbolic = subject.results["symbols"], assessment.symbolic
    values = {name: getattr(assessment, name) for name in ("activations", "weights", "bias")}
    cuts = {name: getattr(scaling, name) for name in ("object_threshold", "class_threshold")}
    splits = {"object_split": assessment.object_split, "class_split": assessment.class_split}
    fields = {
        "fidelity": {name: surrogate.fidelity for name, surrogate in assessment.many_valued},
        "surrogates": assessment.many_valued,
        "symbolic": _symbolic(symbolic)
        | {"setting": scaling.setting, "attributes": scaling.attributes},
        "dichotomic": _symbolic(assessment.dichotomic) | cuts | splits,
        "scales": scaling.trials,
        "statistics": {
            name: {"mean": v.mean, "deviation": v.deviation} for name, v in values.items()
        },
    }
    figures = [
        Figure("Euclidean fidelity", assessment.many_valued.euclidean.fidelity, _FIDELITY),
        Figure("Cosine fidelity", assessment.many_valued.cosine.fidelity),
        Figure("Scale", symbolic.scale),
        Figure("Symbolic fidelity", symbolic.fidelity),
        Figure("Class separation", symbolic.class_separation, _SEPARATION),
    ]
    if subject.among > 1:
        figures += [
            Figure(n.title(), f"{number(v.mean)} ± {number(v.deviation)}")
            for n, v in values.items()
        ]
    sections = [_section(subject, assessment, scaling)]
    return Presentation(sections, fields, figures, [*scaling.notices, *assessment.notices])


def present_features(_subject: Subject, symbols: SymbolicAssessment) -> Presentation:
    """Give the fidelity of the learned features' symbols, which each section on them states."""
    fields = symbols.model_dump(include={"scale", "fidelity", "held_out", "class_separation"})
    figure = Figure("Fidelity of the features' symbols", symbols.fidelity)
    return Presentation([], {"feature_symbols": fields}, [figure])


def _section(subject: Subject, assessment: Assessment, scaling: ScalingSummary) -> Section:
    views = {"many-valued": assessment.many_valued, "dichotomic": assessment.dichotomic.surrogates}
    views[assessment.symbolic.scale] = assessment.symbolic.surrogates
    body = here.render(
        "fidelity.html",
        subject=subject,
        assessment=assessment,
        scaling=scaling,
        views=views,
        activations=_values("Activations", assessment.activations, scaling.object_threshold),
        weights=_values("Weights", assessment.weights, scaling.class_threshold),
        chart=_scales_chart(scaling, fidelity_goal(subject.view.predictions)),
    )
    findings = [_faithfulness(subject, assessment, scaling), *_separation(subject, assessment)]
    return Section(subject.anchor("fidelity"), "Fidelity", body, findings)


def _scales_chart(scaling: ScalingSummary, goal: float) -> Markup:
    series: dict[str, list[tuple[float, float]]] = {}
    for trial in scaling.trials:
        series.setdefault(trial.scale, []).append((trial.attributes, trial.fidelity))
    return curves(series, x_title="attributes", y_title="held-out fidelity", goal=goal)


def _faithfulness(subject: Subject, assessment: Assessment, scaling: ScalingSummary) -> Finding:
    symbolic = assessment.symbolic
    objects = "held-out objects" if symbolic.held_out else "objects"
    text = (
        f"Its symbols alone ({counted(scaling.attributes, 'attribute')}, {symbolic.scale} scale) "
        f"give the model's prediction for {percent(symbolic.fidelity)} of {objects}."
    )
    if symbolic.scale != "dichotomic":
        text += f" The paper's dichotomic scale reaches {percent(assessment.dichotomic.fidelity)}."
    chance = percent(commonest_share(subject.view.predictions))
    return Finding(f"{text} Always giving its commonest prediction would reach {chance}.")


def _separation(subject: Subject, assessment: Assessment) -> list[Finding]:
    if not (groups := assessment.symbolic.inseparable):
        return []
    others = f", nor the classes of {counted(len(groups) - 1, 'other group')}" if groups[1:] else ""
    text = f"The symbols cannot tell {listing([*map(mention, groups[0])])} apart{others}."
    return [Finding(text, subject.anchor("inseparable"))]


def _symbolic(symbolic: SymbolicAssessment) -> dict[str, object]:
    return {
        "scale": symbolic.scale,
        "fidelity": symbolic.fidelity,
        "held_out": symbolic.held_out,
        "class_separation": symbolic.class_separation,
        "tree_fidelity": symbolic.surrogates.tree.fidelity,
        "surrogates": symbolic.surrogates,
        "inseparable": symbolic.inseparable,
    }


def _values(title: str, values: Values, threshold: float | None) -> Markup:
    bins = values.histogram
    return histogram(bins.counts, bins.low, bins.high, title=title, threshold=threshold)
