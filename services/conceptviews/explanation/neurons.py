"""Each neuron's values, the classes that lean on it, and what it takes with it when set to 0."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from conceptviews.explanation.results import NeuronProfile, Switch
from conceptviews_shared.files.tables import spreadsheet_csv
from conceptviews_shared.stats.arrays import Indices
from conceptviews_shared.views.assessment import share_on
from conceptviews_shared.views.view import UNLABELLED, View, row_blocks

BINS = 20
LEANING_CLASSES = 5
STRONGEST_OBJECTS = 6
LISTED_SWITCHES = 3


def profile_neurons(
    view: View,
    object_view: NDArray[np.uint8],
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> list[NeuronProfile]:
    values, objects = view.activations, len(view.activations)
    low, high, mean = _extremes_and_mean(view)
    span = np.where(high > low, high.astype(np.float64) - low, 1)
    histograms = np.zeros(view.neurons * BINS, np.int64)
    strongest = _Strongest(view.neurons)
    gained = np.zeros(view.neurons, np.int64)
    switches: list[Counter[tuple[int, int]]] = [Counter() for _ in range(view.neurons)]

    for block in view.blocks():
        bins = ((values[block] - low) * (BINS / span)).clip(0, BINS - 1).astype(np.intp)
        bins += BINS * np.arange(view.neurons)
        histograms += np.bincount(bins.ravel(), minlength=len(histograms))
        strongest.meet(values[block], block.start)
        rows, neurons, before, after = switched_off(view, block)
        changes = np.unique([neurons, before, after], axis=1, return_counts=True)
        for neuron, old, new, count in np.vstack(changes).T.tolist():
            switches[neuron][old, new] += count
        if view.labels is not None:
            labels = view.labels[block][rows]
            np.add.at(gained, neurons, (after == labels).astype(np.int64) - (before == labels))
        progress(block.stop, objects)

    labelled = 0 if view.labels is None else int((view.labels != UNLABELLED).sum())
    on = share_on(object_view)
    return [
        NeuronProfile(
            low=low[neuron],
            high=high[neuron],
            mean=mean[neuron],
            histogram=histograms[neuron * BINS :][:BINS].tolist(),
            on=on[neuron],
            weights=_leaning(view.head.weights[:, neuron]),
            strongest=strongest.above(neuron, low[neuron]),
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
    values, logits = view.activations[block], view.logits_of(block)
    predicted = logits.argmax(axis=1)
    lead = np.ptp(np.partition(logits, -min(2, logits.shape[1]), axis=1)[:, -2:], axis=1)
    far_end = np.where(values > 0, view.head.weights.min(axis=0), view.head.weights.max(axis=0))
    reach = values * (view.head.weights[predicted] - far_end)
    rounding = 1e-5 * np.abs(logits).max(axis=1)
    rows, neurons = np.nonzero((reach >= (lead - rounding)[:, None]) & (values != 0))

    by_neuron = np.ascontiguousarray(view.head.weights.T)
    after = np.empty(len(rows), np.intp)
    for part in row_blocks(len(rows), 16 * logits.shape[1]):
        lost = values[rows[part], neurons[part], None] * by_neuron[neurons[part]]
        after[part] = (logits[rows[part]] - lost).argmax(axis=1)
    changed = after != predicted[rows]
    return rows[changed], neurons[changed], predicted[rows[changed]], after[changed]


def _extremes_and_mean(view: View) -> tuple[NDArray, NDArray, NDArray]:
    parts = (view.activations[block] for block in view.blocks())
    lows, highs, sums = zip(
        *((part.min(axis=0), part.max(axis=0), part.sum(axis=0, dtype=float)) for part in parts),
        strict=True,
    )
    return np.min(lows, axis=0), np.max(highs, axis=0), np.sum(sums, axis=0) / len(view)


class _Strongest:
    """Each neuron's largest values so far, and their objects: ranks × neurons."""

    def __init__(self, neurons: int) -> None:
        self._objects = np.zeros((STRONGEST_OBJECTS, neurons), np.intp)
        self._values = np.full((STRONGEST_OBJECTS, neurons), -np.inf, np.float32)

    def meet(self, values: NDArray[np.float32], start: int) -> None:
        """The next objects, from `start` on. Most blocks hold a record for few neurons."""
        beaten = np.flatnonzero(values.max(axis=0) > self._values[-1])
        keep, values = min(STRONGEST_OBJECTS, len(values)), values[:, beaten]
        fresh = np.sort(np.argpartition(values, -keep, axis=0)[-keep:], axis=0)
        objects = np.vstack([self._objects[:, beaten], start + fresh])
        values = np.vstack([self._values[:, beaten], np.take_along_axis(values, fresh, axis=0)])
        best = np.argsort(-values, axis=0, kind="stable")[:STRONGEST_OBJECTS]
        self._objects[:, beaten] = np.take_along_axis(objects, best, axis=0)
        self._values[:, beaten] = np.take_along_axis(values, best, axis=0)

    def above(self, neuron: int, value: float) -> list[int]:
        return self._objects[self._values[:, neuron] > value, neuron].tolist()


def _leaning(weights: NDArray[np.float32]) -> dict[int, float]:
    order = np.argsort(-weights, kind="stable")
    towards = order[weights[order] > 0][:LEANING_CLASSES]
    against = order[weights[order] < 0][-LEANING_CLASSES:]
    return {int(at): float(weights[at]) for at in (*towards, *against)}


def neurons_csv(neurons: Sequence[NeuronProfile], view: View) -> bytes:
    figures = ["low", "high", "mean", "on", "changed", "accuracy_change"]
    rows = (
        [
            view.features[neuron],
            *(getattr(profile, figure) for figure in figures),
            "; ".join(view.classes[at] for at, weight in profile.weights.items() if weight > 0),
            "; ".join(view.object_name(at) for at in profile.strongest),
        ]
        for neuron, profile in enumerate(neurons)
    )
    return spreadsheet_csv([["neuron", *figures, "leaning_classes", "strongest_objects"], *rows])
