"""Trying every scale on a view, and taking the one asked for or the simplest that is faithful."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from pathlib import Path

import numpy as np

from conceptviews.scaling.dichotomic import dichotomic
from conceptviews.scaling.fitted import Graded, fit_relative, fit_top_k
from conceptviews.scaling.results import ScaleTrial, ScalingOptions, ScalingSummary, fidelity_goal
from conceptviews.scaling.scale import Scale
from conceptviews_shared.records import Notice
from conceptviews_shared.stats.arrays import Indices
from conceptviews_shared.views.symbolic import SymbolicView, attribute_count
from conceptviews_shared.views.view import View

MAX_HALF = 5_000
LADDER = (2, 3, 4, 6, 8, 12, 16)


def fitted_scales(fitting: View, options: ScalingOptions) -> Iterator[Scale]:
    """The scales that follow the paper's, simplest first. A name asks for the last that has it."""
    yield fit_top_k(fitting.activations, fitting.head.weights, fitting.predictions)
    yield fit_relative(fitting.activations, fitting.head.weights, fitting.predictions)
    yield from map(Graded, [options.levels] if options.levels else LADDER)


def halves(view: View, seed: int) -> tuple[Indices, View, View]:
    """Random rows to fit scales on, their view, and that of as many others to judge the scales.

    A lone object has to serve as both.
    """
    order = np.random.default_rng(seed).permutation(len(view))[: 2 * MAX_HALF]
    fitted_on, held_out = map(np.sort, np.split(order, [len(order) // 2]))
    return fitted_on, view.take(fitted_on if len(fitted_on) else held_out), view.take(held_out)


def simplest_faithful(scales: Sequence[Scale], fitting: View) -> tuple[Scale, str, list[Notice]]:
    """The first scale that reaches the goal, or else the best, with the reason and any warning.

    It must do so by a standard error: of many scales, the first to pass often passes by luck.
    """
    goal = fidelity_goal(fitting.predictions)
    needed = min(1, goal + sqrt(goal * (1 - goal) / len(fitting)))
    fidelities = []
    for scale in scales:
        fidelities.append(scale.fidelity(fitting))
        if fidelities[-1] >= needed:
            return scale, f"It is the simplest whose fidelity clearly reaches {goal}.", []
    reason = f"No scale's fidelity clearly reaches {goal}, and this one's is the highest."
    message = (
        f"No scale keeps {100 * goal:g}% of the model's predictions, so the lattice says more "
        "about the symbols than about the model."
    )
    doubts = (
        [] if (best := max(fidelities)) >= goal else [Notice(code="unfaithful", message=message)]
    )
    return scales[fidelities.index(best)], reason, doubts


@dataclass(frozen=True)
class Scaling:
    symbolic: SymbolicView
    dichotomic: SymbolicView
    summary: ScalingSummary


def scale_view(
    view: View, options: ScalingOptions, seed: int, scratch: Path | None = None
) -> Scaling:
    fitted_on, fitting, held_out = halves(view, seed)
    scales = [paper := dichotomic(view, options), *fitted_scales(fitting, options)]
    asked = [scale for scale in scales if scale.name == options.scale]
    chosen, reason, doubts = (
        (asked[-1], "It was asked for.", []) if asked else simplest_faithful(scales, fitting)
    )
    trials = [
        ScaleTrial(
            scale=scale.name,
            setting=scale.setting,
            attributes=attribute_count(scale.name, scale.levels, view.neurons),
            fidelity=scale.fidelity(held_out),
            from_paper=scale is paper,
            chosen=scale is chosen,
        )
        for scale in scales
    ]
    symbolic = paper_view = paper.apply(view, scratch)
    if chosen is not paper:
        symbolic = replace(chosen.apply(view, scratch), fitted_on=fitted_on)
    summary = ScalingSummary(
        scale=chosen.name,
        setting=chosen.setting,
        attributes=symbolic.attribute_count,
        reason=reason,
        fitted_objects=len(fitted_on),
        held_out_objects=len(held_out),
        trials=trials,
        object_threshold=paper.objects.value,
        class_threshold=paper.classes.value,
        notices=paper.notices() + doubts,
    )
    return Scaling(symbolic, paper_view, summary)


def scale_features(view: View, features: View, seed: int, scratch: Path) -> SymbolicView:
    """Sparse features on the top-k scale, fitted to the answers of the model that they describe."""
    fitted_on, fitting, _ = halves(features, seed)
    answers = view.predictions[fitted_on if len(view) > 1 else slice(None)]
    scale = fit_top_k(fitting.activations, features.head.weights, answers)
    return replace(scale.apply(features, scratch), fitted_on=fitted_on)
