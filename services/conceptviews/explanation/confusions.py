"""Why two classes are confused.

For an object with activations a, logit(rival) - logit(own) = Σⱼ aⱼ (w_rival,j - w_own,j) plus the
difference of the biases. So each neuron has an exact share of the gap. The neurons that separate
two classes are those on which their rows of the dichotomic class view differ.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from conceptviews.explanation.results import Confusion, ConfusionStudy, GapShare, Mistake
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import line_diagram
from conceptviews_shared.records import Notice
from conceptviews_shared.stats.arrays import Indices
from conceptviews_shared.views.class_names import ClassNames, nearest
from conceptviews_shared.views.mapped import take_rows
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import UNLABELLED, View, row_blocks

COLUMNS = ("class", "taken_for", "objects", "neuron", "parting", "share")
LISTED_OBJECTS = 12
LISTED_SHARES = 10
LISTED_MOVED = 3
# A close call: the runner-up gets at least half the probability of the prediction.
CLOSE_CALL = math.log(2)

# At most 16 concepts, which can still be read.
LOCAL_ROWS = 4
_NAMESAKES = 2


@dataclass(frozen=True, eq=False)
class PairOutcomes:
    """Each object's class, and the class that it was taken for, or without labels nearly was."""

    labels: Indices
    predicted: Indices
    labelled: bool

    @classmethod
    def of(cls, view: View) -> "PairOutcomes":
        if view.labels is not None and (view.labels != UNLABELLED).any():
            return cls(view.labels, view.predictions, labelled=True)
        predicted = view.predictions.copy()
        for block in view.blocks():
            logits = view.logits_of(block)
            best = logits.max(axis=1)
            logits[np.arange(len(logits)), predicted[block]] = -np.inf
            close = best - logits.max(axis=1) <= CLOSE_CALL
            predicted[block][close] = logits.argmax(axis=1)[close]
        return cls(view.predictions, predicted, labelled=False)

    @cached_property
    def wrong(self) -> NDArray[np.bool_]:
        return (self.labels != self.predicted) & (self.labels != UNLABELLED)

    def rows(self, own: int, predicted: int) -> Indices:
        return np.flatnonzero((self.labels == own) & (self.predicted == predicted))

    def chance(self, own: int, rival: int, count: int, classes: int) -> tuple[float, float]:
        """The expected count of one direction, and the corrected p-value of `count`.

        A class that draws the other classes' errors is expected to draw as many of these.
        """
        known, errors = self.labels[self.labels != UNLABELLED], int(self.wrong.sum())
        others = self.predicted[self.wrong & ~np.isin(self.labels, (own, rival))]
        drawn = np.sum(others == rival) / (np.sum(others != own) + 1)
        odds = np.mean(known == own) * max(drawn, 1 / (classes - 1))
        directions = len(np.unique(known)) * (classes - 1)
        return errors * odds, min(1.0, directions * bdtrc(count - 1, errors, odds))

    def confused_pairs(self) -> tuple[list[tuple[int, int]], list[int]]:
        """Return the confused pairs of classes, and their errors in both directions together.

        The pairs are in the order of their worse direction, which the report and its CSV file keep.
        """
        own, predicted = self.labels[self.wrong], self.predicted[self.wrong]
        both = np.sort([own, predicted], axis=0)
        pairs, of_pair, counts = np.unique(both, axis=1, return_inverse=True, return_counts=True)
        upwards = np.bincount(of_pair.ravel(), own < predicted)
        order = np.lexsort((-counts, -np.maximum(upwards, counts - upwards)))
        return [(a, b) for a, b in pairs.T[order].tolist()], counts[order].tolist()


class Gap(NamedTuple):
    mistake: Mistake
    shares: NDArray[np.float64]
    """Of every neuron, where `mistake` lists only a few."""
    objects: Indices


def gaps_of(view: View, outcomes: PairOutcomes, pair: tuple[int, int]) -> list[Gap]:
    """Both directions of a pair, the more frequent first. A class without objects has none."""
    typical = {
        each: mean_row(view.activations, right) if len(right := outcomes.rows(each, each)) else None
        for each in pair
    }
    gaps = [
        _gap(view, outcomes, own, rival, typical)
        for own, rival in (pair, pair[::-1])
        if (outcomes.labels == own).any()
    ]
    confused = [gap for gap in gaps if gap.mistake.count]
    return sorted(confused or gaps, key=lambda gap: -gap.mistake.count)


def mean_row(rows: NDArray[np.generic], chosen: Indices) -> NDArray[np.float64]:
    blocks = row_blocks(len(chosen), rows.shape[1])
    sums = [take_rows(rows, chosen[at]).sum(axis=0, dtype=float) for at in blocks]
    return np.sum(sums, axis=0) / len(chosen)


def _along(view: View, chosen: Indices, direction: NDArray[np.float64]) -> NDArray[np.float64]:
    blocks = row_blocks(len(chosen), view.neurons)
    return np.concatenate([take_rows(view.activations, chosen[at]) @ direction for at in blocks])


def _gap(
    view: View,
    outcomes: PairOutcomes,
    own: int,
    rival: int,
    typical: dict[int, NDArray[np.float64] | None],
) -> Gap:
    """`typical` has the mean of each class's rightly predicted objects."""
    members = np.flatnonzero(outcomes.labels == own)
    pull = view.head.weights[rival].astype(float) - view.head.weights[own]
    bias_share = float(view.head.bias[rival]) - float(view.head.bias[own])
    gaps = _along(view, members, pull) + bias_share
    order = np.argsort(-gaps, kind="stable")
    confused = order[outcomes.predicted[members[order]] == rival]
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
    expected, p_value = outcomes.chance(own, rival, count, len(view.classes))
    mistake = Mistake(
        own=own,
        rival=rival,
        count=count,
        members=len(members),
        objects=objects[:LISTED_OBJECTS].tolist(),
        expected=expected,
        p_value=p_value,
        narrow=0 if view.raw_scores else np.sum(np.abs(gaps[confused]) <= CLOSE_CALL),
        like_rival=like_rival,
        gap=shares.sum() + bias_share,
        bias_share=bias_share,
        shares=[share_of(at) for at in sorted(listed, key=lambda at: -shares[at])],
        moved=[share_of(at) for at in moved],
        moved_part=rises[moved].sum() / rises[rises > 0].sum() if moved else 0,
    )
    return Gap(mistake, shares, objects)


def confusion_of(
    view: View, dichotomic: SymbolicView, pair: tuple[int, int], gaps: Sequence[Gap]
) -> Confusion:
    if gaps:
        pair = gaps[0].mistake.own, gaps[0].mistake.rival
    first, second = dichotomic.classes[list(pair)] > 0
    return Confusion(
        classes=pair,
        only_first=np.flatnonzero(first & ~second).tolist(),
        only_second=np.flatnonzero(second & ~first).tolist(),
        both=np.flatnonzero(first & second).tolist(),
        mistakes=[gap.mistake for gap in gaps],
        lattice=line_diagram(local_context(view, dichotomic, pair, gaps)),
    )


def local_context(
    view: View, dichotomic: SymbolicView, pair: tuple[int, int], gaps: Sequence[Gap]
) -> FormalContext:
    """The pair, what most of its confused objects have, and the classes nearest to the pair."""
    confused = [gap for gap in gaps if gap.mistake.count]
    distances = sum((dichotomic.classes != dichotomic.classes[at]).sum(axis=1) for at in pair)
    nearest = [at for at in np.argsort(distances, kind="stable") if at not in pair]
    classes = [*pair, *nearest][: LOCAL_ROWS - len(confused)]
    typical = [mean_row(dichotomic.objects, gap.objects) > 0.5 for gap in confused]
    names = [view.classes[at] for at in classes]
    names += [f"[mistakes on {view.classes[gap.mistake.own]}]" for gap in confused]
    rows = np.vstack([dichotomic.classes[classes], *typical])
    context = FormalContext(names, dichotomic.attribute_names(), dichotomic.incidence(rows))
    return context.subcontext(attributes=np.flatnonzero(context.incidence.any(axis=0)))


def find_pairs(names: tuple[str, str], classes: ClassNames) -> list[tuple[int, int]]:
    """No pair if a name is unknown, and several where classes share a name."""
    first, second = (classes.find(name)[:_NAMESAKES] for name in names)
    return sorted({(min(a, b), max(a, b)) for a, b in product(first, second) if a != b})


def check_pair(names: tuple[str, str], models: Sequence[ClassNames]) -> None:
    """Refuse a pair that none of the models has."""
    if not models or any(find_pairs(names, classes) for classes in models):
        return
    cause = "these are one class"
    for name in names:
        if not models[0].find(name):
            cause = f"no class is called “{name}”"
            if close := nearest(name, models[0].names):
                cause += f"; the nearest is “{close}”"
    raise BadInput(f"the pair “{' vs '.join(names)}”: {cause}")


def study_confusions(
    view: View, dichotomic: SymbolicView, named: Sequence[tuple[str, str]], count: int
) -> tuple[ConfusionStudy, list[Sequence[object]]]:
    """Explain the `named` pairs of classes, and then the `count` most confused.

    The table has, for each direction of each pair, rows whose `share` adds up to the logit gap.
    """
    outcomes = PairOutcomes.of(view)
    confused, counts = outcomes.confused_pairs()
    classes = ClassNames.of(view)
    asked = {names: find_pairs(names, classes) for names in named}
    wanted = [pair for found in asked.values() for pair in found]
    pairs = wanted + confused[:count]
    gaps = {pair: gaps_of(view, outcomes, pair) for pair in pairs}
    study = ConfusionStudy(
        labelled=outcomes.labelled,
        mistakes=sum(counts),
        confused_pairs=len(confused),
        confusions=[confusion_of(view, dichotomic, *each) for each in gaps.items()],
        asked=len(set(wanted)),
        notices=[
            Notice(code="unknown_pair", message=f"This model has no pair “{a} vs {b}”.")
            for (a, b), found in asked.items()
            if not found
        ],
    )
    table: list[Sequence[object]] = [COLUMNS]
    for mistake, shares, _ in chain(*gaps.values()):
        about = view.classes[mistake.own], view.classes[mistake.rival], mistake.count
        parting = dichotomic.classes[mistake.own] != dichotomic.classes[mistake.rival]
        neurons = zip(view.features, parting.tolist(), shares.tolist(), strict=True)
        table += [(*about, *each) for each in (*neurons, ("bias", None, mistake.bias_share))]
    return study, table
