"""Comparing the held-out predictions of the three heads, and choosing one of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from conceptviews.auditing.repair.results import (
    HEADS,
    Accuracies,
    ClassRecalls,
    Ground,
    GroupAccuracies,
    RepairSummary,
    RepairVerdict,
    SliceAccuracies,
    TriggerAccuracies,
    WorstClass,
)
from conceptviews.auditing.repair.training_sets import STRENGTHS, Strength
from conceptviews.extraction.triggers.results import Trigger
from conceptviews_shared.records import notice_of
from conceptviews_shared.stats.arrays import Flags, Indices
from conceptviews_shared.stats.paired import PairedTest
from conceptviews_shared.stats.rates import LEVEL
from conceptviews_shared.stats.units import Units
from conceptviews_shared.views.view import UNLABELLED

# The worst of many tiny classes is always at 0.
_FEWEST_IN_A_CLASS = 10
# A trigger that keeps no more than this share of its draw counts as unlearned.
_NEGLIGIBLE = 0.05
_SPARE_ROWS = 2

Head = str | Strength
"""One of the `HEADS`, or a candidate for the repaired one."""


@dataclass(frozen=True, eq=False)
class Answers:
    """The class that each head gives each row. New heads were fitted without it."""

    labels: Indices
    predicted: dict[Head, Indices]
    units: Indices

    def take(self, rows: Flags) -> "Answers":
        predicted = {head: each[rows] for head, each in self.predicted.items()}
        return Answers(self.labels[rows], predicted, self.units[rows])

    def test(self, new: str, old: str = "before") -> PairedTest:
        """The paired test, in which a drop is a gain of the new head."""
        gains = self.is_right(new).astype(int) - self.is_right(old)
        return PairedTest.of(gains, self.units)

    def is_right(self, head: str) -> Flags:
        return self.predicted[head] == self.labels

    def draw(self, head: Head, target: int) -> float:
        """The share of the other classes' rows that the head takes for the target."""
        return float(np.mean(self.predicted[head][self.labels != target] == target))

    def figures(self) -> dict[str, Any]:
        """The fields of `GroupAccuracies`."""
        return {head: self.is_right(head).mean() for head in HEADS} | {
            "objects": len(self.labels),
            "fixed": np.sum(self.is_right("repaired") > self.is_right("before")),
            "broken": np.sum(self.is_right("repaired") < self.is_right("before")),
            "p_value": self.test("repaired").p_of_drop(),
            "p_value_over_retraining": self.test("repaired", "retrained").p_of_drop(),
        }


class _Recalls:
    """How well one head does on each class that has rows."""

    def __init__(self, labels: Indices, predicted: Indices, classes: Sequence[str]) -> None:
        present, codes, self.sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.names = [classes[at] for at in present]
        self.recalls = np.bincount(codes, predicted == labels) / self.sizes
        self.overall, self.balanced = np.mean(predicted == labels), self.recalls.mean()
        counted = self.sizes >= min(_FEWEST_IN_A_CLASS, self.sizes.max())
        worst = np.where(counted, self.recalls, np.inf).argmin()
        self.worst, self.worst_class = self.recalls[worst], self.names[worst]
        self.worst_size = self.sizes[worst]

    def least_tolerance(self, old: "_Recalls") -> float:
        """From which this head does no `harm`, as a trigger's repair."""
        worst = old.worst - self.worst - _SPARE_ROWS / self.worst_size
        return max(worst, old.overall - self.overall, old.balanced - self.balanced, 0)

    def harm(self, old: "_Recalls", tolerance: float, for_trigger: bool) -> str | None:
        """Why this head may not replace the old one, whatever it gains.

        A shortcut can make every class look perfect, so a head that gives up a trigger may lower
        the worst recall too: by the tolerance, and by a few rows that chance could take.
        """
        if self.worst < old.worst - for_trigger * (tolerance + _SPARE_ROWS / self.worst_size):
            return (
                f"it makes the worst class worse: the lowest recall falls from {old.worst:.1%} to "
                f"{self.worst:.1%}, in “{self.worst_class}”"
            )
        for name, lost in (
            ("accuracy overall", old.overall - self.overall),
            ("balanced accuracy", old.balanced - self.balanced),
        ):
            if lost > tolerance:
                allowed = f"the tolerance allows {100 * tolerance:g}"
                return f"it loses {100 * lost:.2f} points of {name}, and {allowed}"
        return None


def best_strength(
    answers: Answers, trigger: Trigger, changed: Answers, classes: Sequence[str], tolerance: float
) -> Strength:
    """The one that unlearns the most of the trigger, among those that would not be refused.

    A shortcut is right on the data as it comes, so unlearning it costs accuracy there. Accuracy is
    given up only until the trigger's draw is halved.
    """
    target = classes.index(trigger.draws_to)
    old = _Recalls(answers.labels, answers.predicted["before"], classes)
    old_draw = changed.draw("before", target)

    def faults(strength: Strength) -> tuple[float, ...]:
        new = _Recalls(answers.labels, answers.predicted[strength], classes)
        draw, lost = changed.draw(strength, target), old.overall - new.overall
        return (
            new.harm(old, tolerance, for_trigger=True) is not None,
            max(draw, old_draw / 2),
            max(lost, old.worst - new.worst, 0),
            max(draw, _NEGLIGIBLE * old_draw),
            lost,
        )

    return min(STRENGTHS, key=faults)


def judge(
    answers: Answers,
    units: Units,
    classes: Sequence[str],
    slices: list[SliceAccuracies],
    held_out_members: Flags,
    tolerance: float,
    final_predictions: Callable[[str], Indices],
    changed: tuple[Trigger, Answers] | None = None,
) -> RepairSummary:
    """Choose the first of the repaired and the retrained head that gains, and is not refused.

    `slices` are the audit's, which are listed and have no part in the verdict.
    `held_out_members` are the rows in a slice that was found, and repaired, without their fold.
    `final_predictions` gives those of a head that is fitted to all rows.
    `changed` has a trigger, and the answers to the rows that it was added to or hidden in.
    """
    known = answers.take(labelled := answers.labels != UNLABELLED)
    sliced = answers.take(held_out_members) if held_out_members.any() else None
    grounds = zip(get_args(Ground), (known, sliced, changed and changed[1]), strict=True)
    tested = {ground: each for ground, each in grounds if each}
    heads: list[RepairVerdict] = ["retrained"]
    heads = ["repaired", *heads] if changed or any(each.picked for each in slices) else heads
    tests = len(tested) * (1 + len(STRENGTHS) if changed else len(heads))
    clearest = {h: min((t.test(h).p_of_drop(), on) for on, t in tested.items()) for h in heads}
    p_values = {head: min(1, tests * p_value) for head, (p_value, _) in clearest.items()}
    gaining = [head for head in heads if p_values[head] <= LEVEL]
    of = {head: _Recalls(known.labels, each, classes) for head, each in known.predicted.items()}
    old = of["before"]

    def refusal(head: str) -> str | None:
        limits = old, tolerance, changed is not None and head == "repaired"
        if reason := of[head].harm(*limits):
            return reason
        # Plain retraining does not unlearn a trigger, so there it is no substitute.
        has_rival = head == "repaired" and "retrained" in gaining and not changed
        trails = has_rival and known.test("retrained", head).p_of_drop(tolerance) <= LEVEL
        if trails and not refusal("retrained"):
            return "it is clearly less accurate than plain retraining"
        # All rows may show other slices than any fold did, and so give quite another head.
        final = _Recalls(known.labels, final_predictions(head)[labelled], classes)
        return (reason := final.harm(*limits)) and f"{reason} (when fitted to all rows)"

    refusals: dict[RepairVerdict, str] = {}
    verdict: RepairVerdict = "kept"
    for head in gaining:
        if not (reason := refusal(head)):
            verdict = head
            break
        refusals[head] = reason
    return RepairSummary(
        verdict=verdict,
        p_value=p_values.get(verdict, min(p_values.values())),
        gains_on=clearest[verdict][1] if verdict in clearest else None,
        repair_gains="repaired" in gaining,
        refusals=refusals,
        tolerance=tolerance,
        unit=units.sentence,
        overall=GroupAccuracies(**known.figures()),
        balanced=Accuracies(**{head: of[head].balanced for head in HEADS}),
        worst_class=WorstClass(
            classes={head: of[head].worst_class for head in HEADS},
            **{head: of[head].worst for head in HEADS},
        ),
        classes=[
            ClassRecalls(name=name, objects=old.sizes[at], **{h: of[h].recalls[at] for h in HEADS})
            for at, name in enumerate(old.names)
        ],
        held_out_slices=sliced and GroupAccuracies(**sliced.figures()),
        slices=slices,
        trigger=changed and _of_trigger(*changed, of, classes),
        warnings=notice_of(
            "absent_classes",
            "No object has these classes, so nothing shows what a new head does to them",
            (classes[at] for at in np.setdiff1d(np.arange(len(classes)), known.labels)),
        ),
    )


def _of_trigger(
    trigger: Trigger, answers: Answers, of: dict[Head, _Recalls], classes: Sequence[str]
) -> TriggerAccuracies:
    """`answers` are to the changed rows, and `of` has each head's recalls on the unchanged ones."""
    target = classes.index(trigger.draws_to)
    half = answers.draw("before", target) / 2
    halving = [of[each] for each in STRENGTHS if answers.draw(each, target) <= half]
    return TriggerAccuracies(
        **trigger.model_dump(include={"id", "change", "draws_to"}),
        imitates=bool(trigger.recipe.others),
        draws=Accuracies(**{head: answers.draw(head, target) for head in HEADS}),
        tolerance_to_halve=min((h.least_tolerance(of["before"]) for h in halving), default=None),
        **answers.figures(),
    )
