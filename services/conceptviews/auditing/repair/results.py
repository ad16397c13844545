"""What a repair takes and reports. Every accuracy is of heads that never saw those objects."""

from typing import Annotated, Literal

from pydantic import Field

from conceptviews_shared.records import Notice, Record, Seed, printable

RepairVerdict = Literal["repaired", "retrained", "kept"]


class RepairOptions(Record):
    slices: list[Annotated[str, Field(max_length=20)]] = Field(default_factory=list, max_length=100)
    """Such as s1, as `analyze` numbers them with the same seed. Unless given, all of them."""
    tolerance: float = Field(default=0.01, ge=0, lt=1)
    """The share of accuracy that a new head may lose overall, as a shortcut mostly helps."""
    seed: Seed = 0


class Accuracies(Record):
    before: float
    retrained: float
    """After plain retraining, which knows of no slice."""
    repaired: float


class GroupAccuracies(Accuracies):
    """Of all objects, or of a slice's members."""

    objects: int
    fixed: int
    """How many the repaired head gets right and the old one wrong. `broken` is the reverse."""
    broken: int
    p_value: float
    """The chance of such a gain over the old head, were the two equally good."""
    p_value_over_retraining: float


class WorstClass(Accuracies):
    """Each head's lowest accuracy on a class."""

    classes: dict[str, str]
    """Which class that is, for each of the three."""


class SliceAccuracies(GroupAccuracies):
    id: str
    conditions: list[str]
    picked: bool
    """Whether the repair was aimed at it."""


class RepairSummary(Record):
    verdict: RepairVerdict
    """Which head is given: the repaired one, that of plain retraining, or the old one."""
    p_value: float
    """Of the given head's gain, or else the lowest of any, corrected for all that were tested."""
    repair_gains: bool
    """Whether the repaired head beats the old one beyond chance, overall or on the slices."""
    tolerance: float
    """The share of accuracy that a new head was allowed to lose overall."""
    overall: GroupAccuracies
    worst_class: WorstClass
    slices: list[SliceAccuracies]
    warnings: list[Notice]

    @property
    def conclusion(self) -> str:
        """The verdict in a sentence or two."""
        aimed = any(each.picked for each in self.slices)
        chance = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.2g}"
        if self.verdict == "repaired":
            return f"The repaired head beats the old one ({chance}), and replaces it."
        lost = self.overall.before - self.overall.repaired
        if not aimed:
            opening = "No slice was confirmed, so there is none to repair. "
        elif self.repair_gains:
            opening = (
                f"The repaired head loses {100 * lost:.2f} points of accuracy overall, and the "
                f"tolerance allows {100 * self.tolerance:g}. Raise it to accept that. "
            )
        else:
            opening = "The repaired head is no better than the old one beyond chance. "
        if self.verdict == "retrained":
            return f"{opening}Plain retraining beats the old head ({chance}), and replaces it."
        return f"{opening}Plain retraining is no sure gain overall. The old head is kept."

    def rows(self) -> dict[str, Accuracies]:
        """The figures by the heading of their row in a table."""
        slices = {
            f"{s.id}: {' and '.join(s.conditions)}{'' if s.picked else ' (not picked)'}": s
            for s in self.slices
        }
        return {"overall": self.overall, "worst class": self.worst_class, **slices}

    def in_text(self) -> str:
        """The conclusion and the table, for a terminal."""
        lines = [self.conclusion, "Held-out accuracy:", " before  retrained  repaired"]
        for heading, row in self.rows().items():
            safe = printable(heading)
            size = f" ({row.objects:,} objects)" if isinstance(row, GroupAccuracies) else ""
            lines.append(
                f"{row.before:7.1%}{row.retrained:11.1%}{row.repaired:10.1%}  {safe}{size}"
            )
        return "\n".join(lines)
