"""Each neuron's values, the classes that lean on it, and what it takes with it when set to 0."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.messages.neurons import NeuronProfile, Switch
from conceptviews_shared.views.view import UNLABELLED, View, row_blocks

BINS = 20
LEANING_CLASSES = 5
STRONGEST_OBJECTS = 6
LISTED_SWITCHES = 3

Indices = NDArray[np.intp]


def profile_neurons(
    view: View,
    object_view: NDArray[np.uint8],
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> list[NeuronProfile]:
    values, objects = view.activations, len(view.activations)
    low, high, mean = values.min(axis=0), values.max(axis=0), values.mean(axis=0, dtype=np.float64)
    span = np.where(high > low, high.astype(np.float64) - low, 1)
    histograms = np.zeros(view.neurons * BINS, np.int64)
    strongest = np.zeros((0, view.neurons), np.intp)
    gained = np.zeros(view.neurons, np.int64)
    switches: list[Counter[tuple[int, int]]] = [Counter() for _ in range(view.neurons)]

    for block in row_blocks(objects, max(view.weights.shape)):
        bins = ((values[block] - low) * (BINS / span)).clip(0, BINS - 1).astype(np.intp)
        bins += BINS * np.arange(view.neurons)
        histograms += np.bincount(bins.ravel(), minlength=len(histograms))
        strongest = _strongest(values, strongest, block)
        rows, neurons, before, after = switched_off(view, block)
        changes = np.unique([neurons, before, after], axis=1, return_counts=True)
        for neuron, old, new, count in np.vstack(changes).T.tolist():
            switches[neuron][old, new] += count
        if view.labels is not None:
            labels = view.labels[block][rows]
            np.add.at(gained, neurons, (after == labels).astype(np.int64) - (before == labels))
        progress(block.stop, objects)

    labelled = 0 if view.labels is None else int((view.labels != UNLABELLED).sum())
    on = object_view.mean(axis=0)
    return [
        NeuronProfile(
            low=low[neuron],
            high=high[neuron],
            mean=mean[neuron],
            histogram=histograms[neuron * BINS :][:BINS].tolist(),
            on=on[neuron],
            weights=_leaning(view.weights[:, neuron]),
            strongest=[at for at in strongest[:, neuron] if values[at, neuron] > low[neuron]],
            changed=changes.total(),
            accuracy_change=gained[neuron] / labelled if labelled else None,
            switches=[
                Switch(before=old, after=new, objects=count)
                for (old, new), count in changes.most_common(LISTED_SWITCHES)
            ],
        )
        for neuron, changes in enumerate(switches)
    ]


def switched_off(view: View, block: slice) -> tuple[Indices, Indices, Indices, Indices]:
    """The row in `block`, neuron, old and new prediction of each change by one neuron set to 0.

    Without neuron j, the logit of class c falls by aⱼ w_cj. The predicted class p can lose at most
    max over c of aⱼ (w_pj - w_cj) of its lead, so only the few neurons for which that reaches the
    lead are tried.
    """
    values, logits = view.activations[block], view.logits(block)
    predicted = logits.argmax(axis=1)
    lead = np.ptp(np.partition(logits, -min(2, logits.shape[1]), axis=1)[:, -2:], axis=1)
    far_end = np.where(values > 0, view.weights.min(axis=0), view.weights.max(axis=0))
    reach = values * (view.weights[predicted] - far_end)
    rounding = 1e-5 * np.abs(logits).max(axis=1)
    rows, neurons = np.nonzero((reach >= (lead - rounding)[:, None]) & (values != 0))

    by_neuron = np.ascontiguousarray(view.weights.T)
    after = np.empty(len(rows), np.intp)
    for part in row_blocks(len(rows), 16 * logits.shape[1]):
        lost = values[rows[part], neurons[part], None] * by_neuron[neurons[part]]
        after[part] = (logits[rows[part]] - lost).argmax(axis=1)
    changed = after != predicted[rows]
    return rows[changed], neurons[changed], predicted[rows[changed]], after[changed]


def _strongest(values: NDArray[np.float32], so_far: Indices, block: slice) -> Indices:
    """The objects with each neuron's largest values, up to the end of `block`: ranks × neurons."""
    keep = min(STRONGEST_OBJECTS, block.stop - block.start)
    fresh = block.start + np.argpartition(values[block], -keep, axis=0)[-keep:]
    candidates = np.vstack([so_far, np.sort(fresh, axis=0)])
    order = np.argsort(-np.take_along_axis(values, candidates, axis=0), axis=0, kind="stable")
    return np.take_along_axis(candidates, order[:STRONGEST_OBJECTS], axis=0)


def _leaning(weights: NDArray[np.float32]) -> dict[int, float]:
    order = np.argsort(-weights, kind="stable")
    towards = order[weights[order] > 0][:LEANING_CLASSES]
    against = order[weights[order] < 0][-LEANING_CLASSES:]
    return {int(at): float(weights[at]) for at in (*towards, *against)}
