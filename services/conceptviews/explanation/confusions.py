"""Why two classes are confused.

For an object with activations a, logit(rival) - logit(own) = Σⱼ aⱼ (w_rival,j - w_own,j) plus the
difference of the biases. So each neuron has an exact share of the gap. The neurons that separate
two classes are those on which their rows of the dichotomic class view differ.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from conceptviews.explanation.neuron_results import GapShare, Mistake, Verdict
from conceptviews_shared.views.mapped import take_rows
from conceptviews_shared.views.view import UNLABELLED, View, row_blocks

LISTED_OBJECTS = 12
LISTED_SHARES = 10
LISTED_MOVED = 3
# A close call: the runner-up gets at least half the probability of the prediction.
CLOSE_CALL = math.log(2)

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class PairOutcomes:
    """Each object's class, and the class that it was taken for, or without labels nearly was."""

    own: Indices
    taken_for: Indices
    labelled: bool

    @classmethod
    def of(cls, view: View) -> "PairOutcomes":
        if view.labels is not None and (view.labels != UNLABELLED).any():
            return cls(view.labels, view.predictions, labelled=True)
        taken_for = view.predictions.copy()
        for block in view.blocks():
            logits = view.logits_of(block)
            best = logits.max(axis=1)
            logits[np.arange(len(logits)), taken_for[block]] = -np.inf
            close = best - logits.max(axis=1) <= CLOSE_CALL
            taken_for[block][close] = logits.argmax(axis=1)[close]
        return cls(view.predictions, taken_for, labelled=False)

    @property
    def wrong(self) -> NDArray[np.bool_]:
        return (self.own != self.taken_for) & (self.own != UNLABELLED)

    def rows(self, own: int, taken_for: int) -> Indices:
        return np.flatnonzero((self.own == own) & (self.taken_for == taken_for))

    def chance(self, own: int, count: int, classes: int) -> tuple[float, float]:
        """The expected count of one direction, and the corrected p-value of `count`."""
        known, errors = self.own[self.own != UNLABELLED], int(self.wrong.sum())
        odds = np.mean(known == own) / (classes - 1)
        directions = len(np.unique(known)) * (classes - 1)
        return errors * odds, min(1.0, directions * bdtrc(count - 1, errors, odds))

    def confused_pairs(self) -> tuple[list[tuple[int, int]], list[int]]:
        """Pairs of classes and their mistakes in either direction.

        The most confused come first, and among equals the most one-sided.
        """
        own, taken_for = self.own[self.wrong], self.taken_for[self.wrong]
        both = np.sort([own, taken_for], axis=0)
        pairs, of_pair, counts = np.unique(both, axis=1, return_inverse=True, return_counts=True)
        upwards = np.bincount(of_pair.ravel(), own < taken_for)
        order = np.lexsort((-np.maximum(upwards, counts - upwards), -counts))
        return [(a, b) for a, b in pairs.T[order].tolist()], counts[order].tolist()


@dataclass(frozen=True, eq=False)
class Gap:
    mistake: Mistake
    shares: NDArray[np.float64]
    """Of every neuron, where `mistake` lists only a few."""
    separating: NDArray[np.bool_]
    objects: Indices


def gaps_of(
    view: View, class_view: NDArray[np.uint8], outcomes: PairOutcomes, pair: tuple[int, int]
) -> list[Gap]:
    """Both directions of a pair, the more frequent first. A class without objects has none."""
    separating = class_view[pair[0]] != class_view[pair[1]]
    typical = {
        each: mean_row(view.activations, right) if len(right := outcomes.rows(each, each)) else None
        for each in pair
    }
    gaps = [
        _gap(view, outcomes, own, rival, separating, typical)
        for own, rival in (pair, pair[::-1])
        if (outcomes.own == own).any()
    ]
    confused = [gap for gap in gaps if gap.mistake.count]
    return sorted(confused or gaps, key=lambda gap: -gap.mistake.count)


def mean_row(rows: NDArray[np.generic], chosen: Indices) -> NDArray[np.float64]:
    blocks = row_blocks(len(chosen), rows.shape[1])
    return np.sum(
        [take_rows(rows, chosen[at]).sum(axis=0, dtype=float) for at in blocks], axis=0
    ) / len(chosen)


def _along(view: View, chosen: Indices, direction: NDArray[np.float64]) -> NDArray[np.float64]:
    blocks = row_blocks(len(chosen), view.neurons)
    return np.concatenate([take_rows(view.activations, chosen[at]) @ direction for at in blocks])


def _gap(
    view: View,
    outcomes: PairOutcomes,
    own: int,
    rival: int,
    separating: NDArray[np.bool_],
    typical: dict[int, NDArray[np.float64] | None],
) -> Gap:
    """`typical` has the mean of each class's rightly predicted objects."""
    members = np.flatnonzero(outcomes.own == own)
    pull = view.head.weights[rival].astype(float) - view.head.weights[own]
    bias_share = float(view.head.bias[rival]) - float(view.head.bias[own])
    gaps = _along(view, members, pull) + bias_share
    order = np.argsort(-gaps, kind="stable")
    confused = order[outcomes.taken_for[members[order]] == rival]
    count = len(confused)
    objects = members[confused if count else order[:LISTED_OBJECTS]]

    values = mean_row(view.activations, objects)
    usual, rivals = typical[own], typical[rival]
    shares = values * pull
    rises = np.zeros_like(pull) if usual is None or not count else shares - usual * pull
    moved = [at for at in np.argsort(-rises, kind="stable")[:LISTED_MOVED] if rises[at] > 0]
    listed = np.argsort(-np.maximum(np.abs(shares), np.abs(rises)), kind="stable")[:LISTED_SHARES]

    def share_of(neuron: int) -> GapShare:
        return GapShare(
            neuron=neuron,
            value=values[neuron],
            share=shares[neuron],
            usual_value=None if usual is None else usual[neuron],
            usual_share=None if usual is None else usual[neuron] * pull[neuron],
        )

    like_rival = None
    if count and usual is not None and rivals is not None:
        halfway = (rivals + usual) @ (rivals - usual) / 2
        like_rival = int(np.sum(_along(view, objects, rivals - usual) > halfway))
    narrow = int(np.sum(np.abs(gaps[confused]) <= CLOSE_CALL))
    expected, p_value = outcomes.chance(own, count, len(view.classes))
    mistake = Mistake(
        own=own,
        rival=rival,
        count=count,
        members=len(members),
        objects=objects[:LISTED_OBJECTS].tolist(),
        expected=expected,
        p_value=p_value,
        narrow=narrow,
        like_rival=like_rival,
        gap=shares.sum() + bias_share,
        bias_share=bias_share,
        shares=[share_of(at) for at in sorted(listed, key=lambda at: -shares[at])],
        moved=[share_of(at) for at in moved],
        moved_part=rises[moved].sum() / rises[rises > 0].sum() if moved else 0,
        verdict=_verdict(count, narrow, like_rival, bool(separating.any())),
    )
    return Gap(mistake, shares, separating, objects)


def _verdict(count: int, narrow: int, like_rival: int | None, separated: bool) -> Verdict:
    """What is true of most of the confused objects, or of half."""
    if not count:
        return "not_confused"
    if narrow > count / 2:
        return "narrow" if separated else "same_code"
    if like_rival is None:
        return "confident"
    return "like_rival" if like_rival >= count / 2 else "like_own"
