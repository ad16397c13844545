"""A view of learned features, and how well it stands in for the view of neurons."""

from collections.abc import Callable
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from scipy import sparse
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
from conceptviews_shared.views.mapped import take_rows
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
    names = tuple(f"f{at}" for at in range(codes.shape[1]))
    changes: dict[str, Any] = {"activations": codes, "features": names}
    if view.weights is not None:
        changes["weights"] = view.weights @ dictionary.atoms.T
        changes["bias"] = view.head.bias + view.weights @ dictionary.mean
    features = FeatureView.unchecked(**vars(view.replace(**changes)), dictionary=dictionary)
    judged = view.take(held_out), features.take(held_out)
    vars(features)["figures"] = _figures(*judged, dictionary, other)
    return features


def fit_dictionary(view: View, seed: int) -> tuple[Dictionary, Indices]:
    order = np.random.default_rng(seed).permutation(len(view))
    held_out = order[: min(len(view) // 5, _HELD_OUT_OBJECTS)]
    fitted = order[len(held_out) :][:_FITTED_OBJECTS]
    dictionary = Dictionary.fit(take_rows(view.activations, fitted), *dictionary_sizes(view))
    return dictionary, np.sort(held_out if len(held_out) else fitted)


def _figures(
    view: View, features: View, dictionary: Dictionary, other: Dictionary
) -> FeatureFigures:
    active = features.activations > 0
    left = np.square(view.activations - dictionary.decode(features.activations), dtype=float).sum()
    whole = np.square(view.activations - dictionary.mean, dtype=float).sum()
    cosines = unit_rows(dictionary.atoms) @ unit_rows(other.atoms).T
    of_head: dict[str, Any] = {}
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
    blocks = [sparse.csr_array(features.activations[block]) for block in features.blocks()]
    codes, predicted = sparse.vstack(blocks, format="csc"), view.predictions
    sizes, profiles, counts = np.bincount(predicted), [], []
    for name, span in zip(features.features, starmap(slice, pairwise(codes.indptr)), strict=True):
        rows = codes.indices[span]
        strongest = rows[np.lexsort([rows, -codes.data[span]])[:_STRONGEST]].tolist()
        profiles.append(FeatureProfile(name=name, share=len(rows) / len(view), strongest=strongest))
        counts.append(np.bincount(predicted[rows], minlength=len(sizes)))
    active, overall, leading = np.transpose(counts), np.diff(codes.indptr), []
    for at in np.argsort(-sizes, kind="stable")[: min(_LISTED_CLASSES, np.count_nonzero(sizes))]:
        inside = active[at] / sizes[at]
        outside = (overall - active[at]) / max(1, len(view) - sizes[at])
        typical = np.argsort(outside - inside, kind="stable")[:_LEADING]
        shares = {
            features.features[f]: (inside[f], outside[f]) for f in typical if inside[f] > outside[f]
        }
        leading.append(LeadingFeatures(name=view.classes[at], objects=sizes[at], features=shares))
    return FeatureSummary(figures=features.figures, profiles=profiles, leading=leading)
