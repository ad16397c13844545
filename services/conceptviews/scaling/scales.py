"""Trying every scale on a view, and taking the one that was asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from conceptviews.scaling.auto import Choice, simplest_faithful
from conceptviews.scaling.dichotomic import dichotomic
from conceptviews.scaling.graded import fit_graded
from conceptviews.scaling.relative import fit_relative
from conceptviews.scaling.results import FAITHFUL, ScaleTrial, ScalingOptions, ScalingSummary
from conceptviews.scaling.scale import Scale, halves
from conceptviews.scaling.top_k import best_counts, fit_top_k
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
