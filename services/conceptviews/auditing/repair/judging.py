"""Three heads' answers in figures, and the choice among the heads."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binom

from conceptviews.auditing.repair.results import (
    Accuracies,
    GroupAccuracies,
    RepairSummary,
    RepairVerdict,
    SliceAccuracies,
    WorstClass,
)
from conceptviews.auditing.slices.confirmation import LEVEL
from conceptviews.auditing.slices.outcomes import Flags, Indices
from conceptviews_shared.records import Notice

NOT_JUDGED = -1
# The worst of many tiny classes is always at 0.
_FEWEST_IN_A_CLASS = 10


class Answers(NamedTuple):
    """For each object, a class. The last two are from heads that were fitted without it."""

    labels: Indices
    before: Indices
    retrained: Indices
    repaired: Indices

    def right(self, head: str, among: Flags) -> Flags:
        return (getattr(self, head) == self.labels)[among]


def chance_of_gain(old: Flags, new: Flags) -> float:
    """McNemar's exact test, one-sided: each answer that changes is as likely fixed as broken."""
    return float(binom.sf(np.sum(new & ~old) - 1, np.sum(new != old), 0.5))


def judge(
    answers: Answers,
    classes: Sequence[str],
    slices: Mapping[str, tuple[list[str], Flags, bool]],
    tolerance: float,
    warnings: list[Notice],
) -> RepairSummary:
    """`slices` has each one's conditions, its members, and whether the repair was aimed at it."""
    judged = answers.repaired != NOT_JUDGED
    aimed = [members & judged for _, members, picked in slices.values() if picked]
    gains, overall = _gains(answers, judged, aimed), GroupAccuracies(**_figures(answers, judged))
    sure = [head for head, chance in gains.items() if chance <= LEVEL]
    fit = (head for head in sure if overall.before - getattr(overall, head) <= tolerance)
    verdict: RepairVerdict = next(fit, "kept")
    return RepairSummary(
        verdict=verdict,
        p_value=gains.get(verdict, min(gains.values())),
        repair_gains="repaired" in sure,
        tolerance=tolerance,
        overall=overall,
        worst_class=_worst_class(answers, judged, classes),
        slices=[
            SliceAccuracies(id=name, conditions=words, picked=picked, **_figures(answers, among))
            for name, (words, members, picked) in slices.items()
            if (among := members & judged).any()
        ],
        warnings=warnings,
    )


def _gains(answers: Answers, judged: Flags, aimed: list[Flags]) -> dict[RepairVerdict, float]:
    """For each new head, the preferred first: the chance of its gain, overall or on the slices."""
    heads: list[RepairVerdict] = ["repaired", "retrained"] if aimed else ["retrained"]
    tests = [judged, np.logical_or.reduce(aimed)] if aimed else [judged]

    def chance(head: str) -> float:
        lowest = min(
            chance_of_gain(answers.right("before", t), answers.right(head, t)) for t in tests
        )
        return min(1, lowest * len(tests) * len(heads))

    return {head: chance(head) for head in heads}


def _figures(answers: Answers, among: Flags) -> dict[str, Any]:
    right = {head: answers.right(head, among) for head in Accuracies.model_fields}
    before, retrained, repaired = right.values()
    return {head: each.mean() for head, each in right.items()} | {
        "objects": among.sum(),
        "fixed": np.sum(repaired & ~before),
        "broken": np.sum(before & ~repaired),
        "p_value": chance_of_gain(before, repaired),
        "p_value_over_retraining": chance_of_gain(retrained, repaired),
    }


def _worst_class(answers: Answers, judged: Flags, classes: Sequence[str]) -> WorstClass:
    sizes = np.bincount(labels := answers.labels[judged])
    counted = np.flatnonzero(sizes >= min(_FEWEST_IN_A_CLASS, sizes.max()))
    lowest, names = {}, {}
    for head in Accuracies.model_fields:
        recalls = np.bincount(labels, answers.right(head, judged))[counted] / sizes[counted]
        lowest[head], names[head] = recalls.min(), classes[counted[recalls.argmin()]]
    return WorstClass(**lowest, classes=names)
