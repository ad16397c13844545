"""Why two classes are confused.

For an object with activations a, logit(rival) - logit(own) = Σⱼ aⱼ (w_rival,j - w_own,j) plus the
difference of the biases. So each neuron has an exact share of the gap. The neurons that part two
classes are those on which their rows of the dichotomic class view differ.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.messages.neurons import GapShare, Mistake, Verdict
from conceptviews_shared.views.view import UNLABELLED, View, row_blocks

LISTED_OBJECTS = 12
LISTED_SHARES = 12
LISTED_LACKING = 3
# A close call: the runner-up gets at least half the probability of the prediction.
CLOSE_CALL = math.log(2)

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Each object's class, and the class that it was taken for, or without labels nearly was."""

    own: Indices
    taken_for: Indices
    labelled: bool

    @classmethod
    def of(cls, view: View) -> "Outcomes":
        if view.labels is not None and (view.labels != UNLABELLED).any():
            return cls(view.labels, view.predictions, labelled=True)
        taken_for = view.predictions.copy()
        for block in row_blocks(len(taken_for), max(view.weights.shape)):
            logits = view.logits(block)
            best = logits.max(axis=1)
            logits[np.arange(len(logits)), taken_for[block]] = -np.inf
            close = best - logits.max(axis=1) <= CLOSE_CALL
            taken_for[block][close] = logits.argmax(axis=1)[close]
        return cls(view.predictions, taken_for, labelled=False)

    def confused_pairs(self) -> tuple[list[tuple[int, int]], list[int]]:
        """Pairs of classes and their mistakes in either direction, the most confused first."""
        wrong = (self.own != self.taken_for) & (self.own != UNLABELLED)
        both = np.sort([self.own[wrong], self.taken_for[wrong]], axis=0)
        pairs, counts = np.unique(both, axis=1, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        return [(a, b) for a, b in pairs.T[order].tolist()], counts[order].tolist()


@dataclass(frozen=True, eq=False)
class Gap:
    mistake: Mistake
    shares: NDArray[np.float64]
    """Of every neuron, where `mistake` lists only a few."""
    parting: NDArray[np.bool_]
    objects: Indices


def gaps_of(
    view: View, class_view: NDArray[np.uint8], outcomes: Outcomes, pair: tuple[int, int]
) -> list[Gap]:
    """Both directions of a pair, the more frequent first. A class without objects has none."""
    parting = class_view[pair[0]] != class_view[pair[1]]
    gaps = [
        _gap(view, outcomes, own, rival, parting)
        for own, rival in (pair, pair[::-1])
        if (outcomes.own == own).any()
    ]
    confused = [gap for gap in gaps if gap.mistake.count]
    return sorted(confused or gaps, key=lambda gap: -gap.mistake.count)


def mean_row(rows: NDArray[np.generic], chosen: Indices) -> NDArray[np.float64]:
    blocks = row_blocks(len(chosen), rows.shape[1])
    return np.sum([rows[chosen[at]].sum(axis=0, dtype=float) for at in blocks], axis=0) / len(
        chosen
    )


def _gap(view: View, outcomes: Outcomes, own: int, rival: int, parting: NDArray[np.bool_]) -> Gap:
    members = np.flatnonzero(outcomes.own == own)
    pull = view.weights[rival].astype(float) - view.weights[own]
    blocks = row_blocks(len(members), view.neurons)
    leaning = np.concatenate([view.activations[members[at]] @ pull for at in blocks])
    members = members[np.argsort(-leaning, kind="stable")]
    confused = members[outcomes.taken_for[members] == rival]
    right = members[outcomes.taken_for[members] == own]
    objects = confused if len(confused) else members[:LISTED_OBJECTS]

    shares = mean_row(view.activations, objects) * pull
    usual = mean_row(view.activations, right) * pull if len(right) else None
    shift = shares if usual is None or not len(confused) else shares - usual
    listed = np.argsort(-np.maximum(np.abs(shares), np.abs(shift)), kind="stable")[:LISTED_SHARES]
    short = [at for at in np.argsort(-shift, kind="stable") if parting[at] and shift[at] > 0]
    parting_share = float(shares[parting].sum())
    usual_parting = None if usual is None else float(usual[parting].sum())
    bias_share = float(view.bias[rival]) - float(view.bias[own])
    mistake = Mistake(
        own=own,
        rival=rival,
        count=len(confused),
        members=len(members),
        objects=objects[:LISTED_OBJECTS].tolist(),
        gap=shares.sum() + bias_share,
        parting_share=parting_share,
        shared_share=shares[~parting].sum(),
        bias_share=bias_share,
        usual_parting_share=usual_parting,
        shares=[
            GapShare(
                neuron=at,
                parting=parting[at],
                share=shares[at],
                usual=None if usual is None else usual[at],
            )
            for at in sorted(listed, key=lambda at: -shares[at])
        ],
        lacking=short[:LISTED_LACKING] if len(confused) else [],
        verdict=_verdict(len(confused), bool(parting.any()), parting_share, usual_parting),
    )
    return Gap(mistake, shares, parting, objects)


def _verdict(count: int, parted: bool, parting_share: float, usual: float | None) -> Verdict:
    """Objects lack the parting neurons if these give their class under half the usual lead."""
    if not count:
        return "not_confused"
    if not parted:
        return "same_symbols"
    return "lacks_parting_neurons" if parting_share >= min(usual or 0, 0) / 2 else "outweighed"
