"""Comparing the held-out predictions of the three heads, and choosing one of them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from conceptviews.auditing.repair.results import (
    HEADS,
    Accuracies,
    ClassRecalls,
    GroupAccuracies,
    RepairSummary,
    RepairVerdict,
    SliceAccuracies,
    TriggerAccuracies,
    WorstClass,
    in_points,
)
from conceptviews.extraction.triggers.results import Trigger
from conceptviews_shared.records import notice_of
from conceptviews_shared.stats.arrays import Flags, Indices
from conceptviews_shared.stats.paired import PairedTest
from conceptviews_shared.stats.rates import LEVEL
from conceptviews_shared.stats.units import Units
from conceptviews_shared.views.view import UNLABELLED

# The worst of many tiny classes is always at 0.
_FEWEST_IN_A_CLASS = 10


class Answers(NamedTuple):
    """A class for each row. The last two come from heads that were fitted without that row."""

    labels: Indices
    before: Indices
    retrained: Indices
    repaired: Indices

    def right(self, head: str, among: Flags) -> Flags:
        return (getattr(self, head) == self.labels)[among]


class ListedSlice(NamedTuple):
    """One of the audit's slices, which gets a row in the table and has no part in the verdict."""

    id: str
    conditions: list[str]
    members: Flags
    avoidable: bool | None
    picked: bool


def judge(
    answers: Answers,
    units: Units,
    classes: Sequence[str],
    slices: Sequence[ListedSlice],
    held_out_members: Flags,
    tolerance: float,
    final_predictions: Callable[[str], Indices],
    changed: tuple[Trigger, Answers] | None = None,
) -> RepairSummary:
    """Choose the first of the repaired and the retrained head that gains, and is not refused.

    `held_out_members` are the rows in a slice that was found, and repaired, without their fold.
    `final_predictions` gives those of a head that is fitted to all rows.
    `changed` has a trigger, and the answers to the rows that it was added to or hidden in.
    """
    labelled = answers.labels != UNLABELLED
    heads: list[RepairVerdict] = ["retrained"]
    heads = ["repaired", *heads] if changed or any(each.picked for each in slices) else heads
    tested = [labelled, held_out_members] if held_out_members.any() else [labelled]
    figures = [GroupAccuracies(**_figures(answers, units, rows)) for rows in tested]
    tests, of_trigger = [(answers, rows) for rows in tested], None
    if changed:
        tests.append((changed[1], changed[1].labels != UNLABELLED))
        of_trigger = _of_trigger(*changed, units, classes)
    recalls = _recalls(answers, labelled, classes)

    def p_value(head: str) -> float:
        lowest = min(_p_of_gain(given, units, "before", head, rows) for given, rows in tests)
        return min(1, lowest * len(tests) * len(heads))

    p_values = {head: p_value(head) for head in heads}
    gaining = [head for head in heads if p_values[head] <= LEVEL]

    def refusal(head: str) -> str | None:
        if reason := _harm(answers, head, classes, tolerance):
            return reason
        # Plain retraining does not unlearn a trigger, so there it is no substitute.
        if head == "repaired" and "retrained" in gaining and not (changed or refusal("retrained")):
            behind = _paired_test(answers, units, "retrained", head, labelled)
            if behind.p_of_drop(tolerance) <= LEVEL:
                return "it is clearly less accurate than plain retraining"
        # All rows may show other slices than any fold did, and so give quite another head.
        reason = _harm(
            answers._replace(**{head: final_predictions(head)}), head, classes, tolerance
        )
        return reason and f"{reason} (when fitted to all rows)"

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
        repair_gains="repaired" in gaining,
        refusals=refusals,
        tolerance=tolerance,
        unit=units.sentence,
        overall=figures[0],
        balanced=_mean(recalls),
        worst_class=_worst_class(recalls),
        classes=recalls,
        held_out_slices=figures[1] if figures[1:] else None,
        slices=[
            SliceAccuracies(
                id=each.id,
                conditions=each.conditions,
                avoidable=each.avoidable,
                picked=each.picked,
                **_figures(answers, units, each.members),
            )
            for each in slices
        ],
        trigger=of_trigger,
        warnings=notice_of(
            "absent_classes",
            "No object has these classes, so nothing shows what a new head does to them",
            (classes[at] for at in np.setdiff1d(np.arange(len(classes)), answers.labels)),
        ),
    )


def _of_trigger(
    trigger: Trigger, answers: Answers, units: Units, classes: Sequence[str]
) -> TriggerAccuracies:
    target, changed = classes.index(trigger.draws_to), answers.labels != UNLABELLED
    others = changed & (answers.labels != target)
    return TriggerAccuracies(
        **trigger.model_dump(include={"id", "change", "draws_to"}),
        draws=Accuracies(**{h: np.mean(getattr(answers, h)[others] == target) for h in HEADS}),
        **_figures(answers, units, changed),
    )


def _harm(answers: Answers, head: str, classes: Sequence[str], tolerance: float) -> str | None:
    """Why this head may not replace the old one, whatever it gains."""
    recalls = _recalls(answers, answers.labels != UNLABELLED, classes)
    worst, overall = _worst_class(recalls), _mean(recalls, [each.objects for each in recalls])
    if (lowest := getattr(worst, head)) < worst.before:
        return (
            f"it makes the worst class worse: the lowest recall falls from {worst.before:.1%} to "
            f"{lowest:.1%}, in “{worst.classes[head]}”"
        )
    for name, figures in (("accuracy overall", overall), ("balanced accuracy", _mean(recalls))):
        if (lost := figures.before - getattr(figures, head)) > tolerance:
            allowed = f"the tolerance allows {100 * tolerance:g}"
            return f"it loses {in_points(lost)} of {name}, and {allowed}"
    return None


def _mean(recalls: list[ClassRecalls], weights: list[int] | None = None) -> Accuracies:
    means = np.average([[getattr(each, head) for head in HEADS] for each in recalls], 0, weights)
    return Accuracies(**dict(zip(HEADS, means, strict=True)))


def _paired_test(answers: Answers, units: Units, old: str, new: str, rows: Flags) -> PairedTest:
    losses = answers.right(old, rows).astype(int) - answers.right(new, rows)
    return PairedTest.of(losses, units.ids[rows])


def _p_of_gain(answers: Answers, units: Units, old: str, new: str, rows: Flags) -> float:
    return _paired_test(answers, units, old, new, rows).backwards().p_of_drop()


def _figures(answers: Answers, units: Units, rows: Flags) -> dict[str, Any]:
    right = {head: answers.right(head, rows) for head in HEADS}
    return {head: each.mean() for head, each in right.items()} | {
        "objects": rows.sum(),
        "fixed": np.sum(right["repaired"] & ~right["before"]),
        "broken": np.sum(right["before"] & ~right["repaired"]),
        "p_value": _p_of_gain(answers, units, "before", "repaired", rows),
        "p_value_over_retraining": _p_of_gain(answers, units, "retrained", "repaired", rows),
    }


def _recalls(answers: Answers, labelled: Flags, classes: Sequence[str]) -> list[ClassRecalls]:
    sizes = np.bincount(labels := answers.labels[labelled])
    right = {head: np.bincount(labels, answers.right(head, labelled)) for head in HEADS}
    return [
        ClassRecalls(
            name=classes[at], objects=sizes[at], **{h: right[h][at] / sizes[at] for h in HEADS}
        )
        for at in np.flatnonzero(sizes).tolist()
    ]


def _worst_class(recalls: list[ClassRecalls]) -> WorstClass:
    fewest = min(_FEWEST_IN_A_CLASS, max(each.objects for each in recalls))
    counted = [each for each in recalls if each.objects >= fewest]
    lowest = {head: min((getattr(each, head), each.name) for each in counted) for head in HEADS}
    return WorstClass(
        **{head: recall for head, (recall, _) in lowest.items()},
        classes={head: name for head, (_, name) in lowest.items()},
    )
