"""What a repair takes and reports. Every accuracy is of heads that never saw those rows."""

import math
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from conceptviews.extraction.triggers.results import Trigger
from conceptviews_shared.records import Notice, Record, Seed, printable

RepairVerdict = Literal["repaired", "retrained", "kept"]
Ground = Literal["all rows", "the slices", "the inputs that the trigger changed"]
HEADS = ("before", "retrained", "repaired")
_NAMES = {"repaired": "The repaired head", "retrained": "Plain retraining"}


class RepairOptions(Record):
    slices: list[Annotated[str, Field(max_length=20)]] = Field(default_factory=list, max_length=100)
    """Such as s1, as `analyze` numbers them with the same seed. By default, all avoidable ones,
    and none beside a trigger."""
    tolerance: float = Field(default=0.01, ge=0, lt=1)
    """How much accuracy and balanced accuracy a new head may lose, as a share."""
    seed: Seed = 0


class ChangedRows(NamedTuple):
    """Labelled rows of a view with a trigger added, or hidden if they are of its class."""

    trigger: Trigger
    rows: np.ndarray
    activations: np.ndarray


class Accuracies(Record):
    before: float
    retrained: float
    """After plain retraining, which knows of no slice."""
    repaired: float


class GroupAccuracies(Accuracies):
    """The accuracies on all rows, or on those of a slice."""

    objects: int
    fixed: int
    """How many the repaired head gets right and the old one wrong. `broken` is the reverse."""
    broken: int
    p_value: float
    """The chance of such a gain over the old head, were the two equally good."""
    p_value_over_retraining: float


class ClassRecalls(Accuracies):
    name: str
    objects: int


class WorstClass(Accuracies):
    """Each head's lowest recall."""

    classes: dict[str, str]
    """Which class that is, for each of the three."""


class SliceAccuracies(GroupAccuracies):
    id: str
    conditions: list[str]
    avoidable: bool | None
    picked: bool
    """Whether the repair was aimed at it."""


class TriggerAccuracies(GroupAccuracies):
    """On rows with the trigger added or hidden, by heads that saw them neither way."""

    id: str
    change: str
    draws_to: str
    imitates: bool = False
    """Whether it is a learned edit, which may be a weak copy of the real mark."""
    draws: Accuracies
    """The share of other classes' rows that each head takes for `draws_to`, with it added."""
    tolerance_to_halve: float | None = None
    """The least with which some head halves that share. None if no head does."""

    @property
    def is_halved(self) -> bool:
        return 2 * self.draws.repaired <= self.draws.before

    def effect(self, is_given: bool) -> str:
        """What the repaired head does to the trigger's draw."""
        text = (
            f"With the trigger {self.id}, it {'takes' if is_given else 'would take'} "
            f"{self.draws.repaired:.0%} of other inputs for “{self.draws_to}”, against "
            f"{self.draws.before:.0%} for the old head."
        )
        if self.tolerance_to_halve is None:
            text += " No head was found that halves this."
        elif not self.is_halved:
            needed = math.ceil(1000 * self.tolerance_to_halve) / 1000
            text += f" To halve this takes a tolerance of {needed:g}."
        if self.imitates and is_given:
            text += " This trigger only imitates that class's look, so the real mark may draw more."
        return text


class RepairSummary(Record):
    verdict: RepairVerdict
    """Which head is given: the repaired one, that of plain retraining, or the old one."""
    p_value: float
    """Of the given head's gain, or else the lowest of any, corrected for all that were tested."""
    gains_on: Ground | None = None
    """The rows on which the given head has that p-value."""
    repair_gains: bool
    """Whether the repaired head beats the old one beyond chance, overall or on the slices."""
    refusals: dict[RepairVerdict, str]
    """For each head that gains beyond chance and is not given all the same, the reason."""
    tolerance: float
    unit: str
    """A sentence on what the folds and tests took as independent."""
    overall: GroupAccuracies
    balanced: Accuracies
    """The mean recall of the classes."""
    worst_class: WorstClass
    classes: list[ClassRecalls]
    held_out_slices: GroupAccuracies | None
    """On each fold's rows in the slices that were found and repaired without that fold."""
    slices: list[SliceAccuracies]
    """The audit's. They were chosen on these same rows, and so have no part in the verdict."""
    trigger: TriggerAccuracies | None = None
    warnings: list[Notice]

    @property
    def conclusion(self) -> str:
        """The verdict, its reasons, and every class whose recall falls."""
        if self.trigger:
            sentences = [self._outcome("repaired"), self.trigger.effect(self.verdict == "repaired")]
        elif any(each.picked for each in self.slices):
            sentences = [self._outcome("repaired")]
        elif self.slices:
            sentences = ["No slice was shown to be avoidable, so none was repaired."]
        else:
            sentences = ["No slice was confirmed, so there is none to repair."]
        if self.verdict != "repaired":
            sentences.append(self._outcome("retrained"))
        ending = "The old head is kept." if self.verdict == "kept" else self._losses()
        return " ".join([*sentences, ending])

    def _outcome(self, head: RepairVerdict) -> str:
        if head == self.verdict:
            chance = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
            where = f" on {self.gains_on}" if self.gains_on else ""
            return f"{_NAMES[head]} beats the old head{where} ({chance}), and replaces it."
        if head in self.refusals:
            return f"{_NAMES[head]} gains, but is refused because {self.refusals[head]}."
        return f"{_NAMES[head]} is no better than the old head beyond chance."

    def _losses(self) -> str:
        """What is lower with the given head: the accuracy, and recalls by the size of the loss."""
        pairs = [(each, getattr(each, self.verdict)) for each in self.classes]
        losses = [
            f"“{each.name}” ({each.before:.1%} to {after:.1%})"
            for each, after in sorted(pairs, key=lambda pair: pair[1] - pair[0].before)
            if after < each.before
        ]
        text = f"Recall falls for {', '.join(losses)}." if losses else "No class loses recall."
        if (after := getattr(self.overall, self.verdict)) < self.overall.before:
            return f"Overall accuracy falls from {self.overall.before:.1%} to {after:.1%}. {text}"
        return text

    def rows(self) -> dict[str, Accuracies]:
        """The figures by the heading of their row in a table."""
        rows = {"overall": self.overall, "worst class": self.worst_class, "balanced": self.balanced}
        if self.trigger:
            rows[f"inputs changed by {self.trigger.id}"] = self.trigger
        if self.held_out_slices:
            rows["slices found without these rows"] = self.held_out_slices
        for each in self.slices:
            note = "" if each.picked else " (not picked)" if each.avoidable else " (not avoidable)"
            rows[f"{each.id}: {' and '.join(each.conditions)}{note}"] = each
        return rows

    def in_text(self) -> str:
        """The conclusion and the table, for a terminal."""
        lines = [self.conclusion, self.unit, "Held-out accuracy:", " before  retrained  repaired"]
        for heading, row in self.rows().items():
            size = f" ({row.objects:,} objects)" if isinstance(row, GroupAccuracies) else ""
            lines.append(
                f"{row.before:7.1%}{row.retrained:11.1%}{row.repaired:10.1%}  {heading}{size}"
            )
        return "\n".join(map(printable, lines))
