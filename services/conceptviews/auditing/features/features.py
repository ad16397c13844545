"""A view of learned features, and how well it stands in for the view of neurons."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from conceptviews.auditing.features.dictionary import Dictionary, dictionary_sizes
from conceptviews.auditing.features.results import (
    FeatureFigures,
    FeatureProfile,
    FeatureSummary,
    LeadingFeatures,
)
from conceptviews.auditing.slices.whitening import unit_rows
from conceptviews_shared.errors import BadInput
from conceptviews_shared.stats.arrays import Indices
from conceptviews_shared.views.soundness import warn_about
from conceptviews_shared.views.view import View

_FITTED_OBJECTS, _HELD_OUT_OBJECTS = 8000, 4000
_LISTED_CLASSES, _LEADING, _STRONGEST = 200, 3, 6


def learn_features(view: View, *, seed: int = 0) -> "FeatureView":
    """Describe each object by a few features, where a layer's neurons each mix many things.

    It learns a dictionary D with activations ≈ Z @ D + mean, where Z (objects × features) is not
    negative and has at most 16 entries a row above 0. The new view has the activations Z and the
    weights W @ D.T. Its `figures` give its fidelity, probability distance and stability, on a fifth
    of the objects that is held out, and its `dictionary` has `atoms` (D), `encode` and `decode`.

    Args:
        view: Any view. One without a head keeps its logits.
        seed: Chooses the objects that are held out.

    >>> view = View([[1, 0], [0, 1]] * 50, [[1, 0], [0, 1]])
    >>> learn_features(view).figures.one_bit_fidelity
    1.0
    """
    view.require_one_label("learn_features")
    if not view.neurons:
        raise BadInput(f"{view.name}: features are learned from activations, and the view has none")
    warn_about(view)
    return fit_features(view, seed, np.empty)


class FeatureView(View):
    """What `learn_features` gives."""

    dictionary: Dictionary
    figures: FeatureFigures


def fit_features(view: View, seed: int, allocate: Callable[..., np.ndarray]) -> FeatureView:
    """`allocate(shape, dtype)` makes room for the features' values, perhaps on disk."""
    (dictionary, held_out), (other, _) = fit_dictionary(view, seed), fit_dictionary(view, seed + 1)
    codes = allocate((len(view), len(dictionary.atoms)), np.float32)
    for block in view.blocks():
        codes[block] = dictionary.encode(view.activations[block])
    changes: dict[str, Any] = {
        "activations": codes,
        "features": tuple(f"f{at}" for at in range(codes.shape[1])),
    }
    if view.weights is not None:
        changes["weights"] = view.weights @ dictionary.atoms.T
        changes["bias"] = view.head.bias + view.weights @ dictionary.mean
    features = FeatureView.unchecked(**vars(view.replace(**changes)), dictionary=dictionary)
    vars(features)["figures"] = _figures(
        view.take(held_out), features.take(held_out), dictionary, other
    )
    return features


def fit_dictionary(view: View, seed: int) -> tuple[Dictionary, Indices]:
    order = np.random.default_rng(seed).permutation(len(view))
    held_out = order[: min(len(view) // 5, _HELD_OUT_OBJECTS)]
    fitted = order[len(held_out) :][:_FITTED_OBJECTS]
    rows = view.take(np.sort(fitted)).activations[np.argsort(np.argsort(fitted))]
    return Dictionary.fit(rows, *dictionary_sizes(view)), np.sort(
        held_out if len(held_out) else fitted
    )


def _figures(
    view: View, features: View, dictionary: Dictionary, other: Dictionary
) -> FeatureFigures:
    active = features.activations > 0
    left = np.square(view.activations - dictionary.decode(features.activations), dtype=float).sum()
    whole = np.square(view.activations - dictionary.mean, dtype=float).sum()
    cosines = unit_rows(dictionary.atoms) @ unit_rows(other.atoms).T
    of_head: dict[str, Any] = dict.fromkeys(
        ["fidelity", "one_bit_fidelity", "probability_distance"]
    )
    if view.weights is not None:
        bits = features.replace(activations=active.astype(np.float32))
        gaps = np.abs(softmax(view.logits, axis=1) - softmax(features.logits, axis=1))
        of_head = {
            "fidelity": np.mean(features.predictions == view.predictions),
            "one_bit_fidelity": np.mean(bits.predictions == view.predictions),
            "probability_distance": gaps.sum(axis=1).mean() / 2,
        }
    return FeatureFigures(
        features=features.neurons,
        active=active.sum(axis=1).mean(),
        held_out_objects=len(view),
        explained_variance=1 - left / whole if whole else 1,
        stability=cosines[linear_sum_assignment(cosines, maximize=True)].mean(),
        **of_head,
    )


def summarise_features(view: View, features: FeatureView) -> FeatureSummary:
    """Each feature's strongest objects, and each predicted class's most typical features."""
    predicted, count = view.predictions, features.neurons
    active, strongest = np.zeros((len(view.classes), count)), np.zeros((0, count), np.int64)
    values = np.zeros((0, count), np.float32)
    for block in features.blocks():
        codes = features.activations[block]
        rows, columns = np.nonzero(codes)
        np.add.at(active, (predicted[block][rows], columns), 1)
        best = np.argsort(-codes, axis=0, kind="stable")[:_STRONGEST]
        values = np.vstack([values, np.take_along_axis(codes, best, axis=0)])
        strongest = np.vstack([strongest, best + block.start])
    order = np.argsort(-values, axis=0, kind="stable")[:_STRONGEST]
    values, strongest = (
        np.take_along_axis(values, order, 0).T,
        np.take_along_axis(strongest, order, 0).T,
    )
    sizes, overall = np.bincount(predicted, minlength=len(view.classes)), active.sum(axis=0)
    leading = []
    for at in np.argsort(-sizes, kind="stable")[: min(_LISTED_CLASSES, np.count_nonzero(sizes))]:
        inside, outside = (
            active[at] / sizes[at],
            (overall - active[at]) / max(1, len(view) - sizes[at]),
        )
        typical = np.argsort(outside - inside, kind="stable")[:_LEADING]
        shares = {
            features.features[f]: (inside[f], outside[f]) for f in typical if inside[f] > outside[f]
        }
        leading.append(LeadingFeatures(name=view.classes[at], objects=sizes[at], features=shares))
    profiles = [
        FeatureProfile(
            name=name,
            share=overall[at] / len(view),
            strongest=strongest[at][values[at] > 0].tolist(),
        )
        for at, name in enumerate(features.features)
    ]
    return FeatureSummary(figures=features.figures, profiles=profiles, leading=leading)
