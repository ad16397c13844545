"""Trying every scale on a view, and taking the one asked for or the simplest that is faithful."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from pathlib import Path

from conceptviews.scaling.dichotomic import dichotomic
from conceptviews.scaling.fitted import best_counts, fit_graded, fit_relative, fit_top_k
from conceptviews.scaling.results import FAITHFUL, ScaleTrial, ScalingOptions, ScalingSummary
from conceptviews.scaling.scale import Scale, halves
from conceptviews_shared.records import Notice
from conceptviews_shared.views.symbolic import SymbolicView, attribute_count
from conceptviews_shared.views.view import View

# The scales that follow the paper's, simplest first. Each gives its variants, simplest first, and
# the last of them is what its name asks for.
FITTED: list[Callable[[View, ScalingOptions], Sequence[Scale]]] = [
    fit_top_k,
    fit_relative,
    fit_graded,
]

_UNFAITHFUL = Notice(
    code="unfaithful",
    message=f"No scale keeps {FAITHFUL:.0%} of the model's predictions, so the lattice says more "
    "about the symbols than about the model.",
)


@dataclass(frozen=True)
class Choice:
    scale: Scale
    reason: str
    faithful: bool = True


def simplest_faithful(scales: Sequence[Scale], fitting: View) -> Choice:
    """The first scale that reaches FAITHFUL, or else the best.

    It must do so by a standard error: of many scales, the first to pass often passes by luck.
    """
    needed = FAITHFUL + sqrt(FAITHFUL * (1 - FAITHFUL) / len(fitting.activations))
    fidelities = []
    for scale in scales:
        fidelities.append(scale.fidelity(fitting))
        if fidelities[-1] >= needed:
            return Choice(scale, f"It is the simplest whose fidelity clearly reaches {FAITHFUL}.")
    return Choice(
        scales[fidelities.index(max(fidelities))],
        f"No scale's fidelity clearly reaches {FAITHFUL}, and this one's is the highest.",
        faithful=max(fidelities) >= FAITHFUL,
    )


@dataclass(frozen=True)
class Scaling:
    symbolic: SymbolicView
    dichotomic: SymbolicView
    summary: ScalingSummary


def scale_view(
    view: View, options: ScalingOptions, seed: int, scratch: Path | None = None
) -> Scaling:
    split = halves(view, seed)
    paper = dichotomic(view, options)
    scales = [paper, *(scale for fit in FITTED for scale in fit(split.fitting, options))]
    if options.scale == "auto":
        choice = simplest_faithful(scales, split.fitting)
    else:
        choice = Choice([s for s in scales if s.name == options.scale][-1], "It was asked for.")
    chosen = choice.scale

    trials = [
        ScaleTrial(
            scale=scale.name,
            setting=scale.setting,
            attributes=attribute_count(scale.name, scale.levels, view.neurons),
            fidelity=scale.fidelity(split.held_out),
            from_paper=scale is paper,
            chosen=scale is chosen,
        )
        for scale in scales
    ]
    symbolic = paper_view = paper.apply(view, scratch)
    if chosen is not paper:
        symbolic = replace(chosen.apply(view, scratch), fitted_on=split.fitted_on)
    summary = ScalingSummary(
        scale=chosen.name,
        setting=chosen.setting,
        attributes=symbolic.attribute_count,
        reason=choice.reason,
        fitted_objects=len(split.fitted_on),
        held_out_objects=len(split.held_out.activations),
        trials=trials,
        object_threshold=paper.objects.value,
        class_threshold=paper.classes.value,
        notices=paper.notices() + ([] if choice.faithful else [_UNFAITHFUL]),
    )
    return Scaling(symbolic, paper_view, summary)


def scale_features(view: View, features: View, seed: int, scratch: Path) -> SymbolicView:
    """Sparse features on the top-k scale, fitted to the answers of the model that they describe."""
    split = halves(features, seed)
    answers = view.predictions[split.fitted_on if len(view) > 1 else slice(None)]
    scale = best_counts(split.fitting.activations, features.head.weights, answers)
    return replace(scale.apply(features, scratch), fitted_on=split.fitted_on)
