"""What `diff` finds. Rows are numbered as in the new view."""

from collections import Counter
from typing import Any, Literal

from pydantic import Field

from conceptviews_shared.records import Notice, Record, Seed

Direction = Literal["broke", "fixed", "disagree"]
# A smaller drop that fails no test is too common to be worth naming.
LARGE_DROP = 0.1


class DiffOptions(Record):
    tolerance: float = Field(default=0, ge=0, lt=1)
    """The drop in accuracy that is acceptable, as a share: 0.01 is one point."""
    seed: Seed = 0


class ChangedObject(Record):
    row: int
    label: str | None
    old: str
    new: str


class Accuracies(Record):
    """How the two models do on some labelled objects."""

    objects: int
    old_accuracy: float
    new_accuracy: float

    @property
    def change(self) -> float:
        return self.new_accuracy - self.old_accuracy


class PairedCounts(Accuracies):
    fixed: int
    """Those that only the new model gets right."""
    broken: int
    """Those that only the old model gets right."""
    interval: tuple[float, float]
    """95% for the new accuracy less the old."""
    p_value: float
    """Of the paired test of equal accuracy. It is two-sided, and not corrected."""


class Check(PairedCounts):
    """One of the verdict's tests: overall, of a class's recall or precision, or of a value.

    For precision, `objects` are the rows that either model gives the class, `broken` and `fixed`
    are the false positives that came and went, and the two accuracies are the precisions.
    """

    by: Literal["overall", "class", "precision", "metadata"]
    column: str | None = None
    """The metadata column."""
    name: str | None = None
    """The class, or the column's value."""
    regression_p_value: float
    """Of a drop beyond the tolerance, corrected for all the verdict's tests."""
    regressed: bool
    detectable_drop: float | None
    """The smallest drop that would have counted, with as many objects fixed. None if none would."""
    examples: list[ChangedObject] = Field(repr=False)
    """Broken objects, those that both models are surest of first."""

    @property
    def condition(self) -> str | None:
        subject = {"class": "class", "precision": "predicted class"}.get(self.by, self.column)
        return None if self.name is None else f"{subject} is {self.name}"


class UntestedValue(Accuracies):
    name: str


class LeftOut(Record):
    """The values of a metadata column that have no test of their own."""

    column: str
    is_unit: bool
    """Whether each value is one independent unit. Otherwise they are too rare."""
    values: int
    objects: int
    worst: list[UntestedValue]
    """A few of them, starting with those that lost the most rows."""


class ChangedSlice(Record):
    """A slice whose rows changed more often than the others of their classes."""

    id: str
    change: Direction
    conditions: list[str]
    objects: int
    changed: int
    """On how many of them the two predictions differ."""
    p_value: float
    """Corrected for the search and for all the other tests."""
    significant: bool = True
    regressed: bool
    """Whether it broke by more than the tolerance, beyond chance."""
    tally: PairedCounts | None
    """Of all its members, so including those that found it. None without labels."""
    mistaken_for: dict[str, int]
    """The classes that most of its changed objects go to or, if it was fixed, used to go to."""
    examples: list[ChangedObject] = Field(repr=False)
    look_alikes: list[int] = Field(repr=False)
    """Objects of the examples' classes outside the slice, which did not change."""
    members: list[int] = Field(repr=False)


class Move(Record):
    """The objects with one prediction of the old model and another of the new."""

    old: str
    new: str
    objects: int
    fixed: int
    broken: int


class MatchedFeature(Record):
    """One model's feature, and how much of it the other model has."""

    model: Literal["old", "new"]
    name: str
    share: float
    """Of the objects that have it."""
    from_own: float
    """The share of it that a regression on its own model's activations recovers, held out."""
    from_other: float
    """The same from the other model's. Chance gives 0."""
    status: Literal["shared", "only here", "unclear"]
    counterpart: str | None
    """The other model's feature that has mostly the same objects, if there is one."""
    examples: list[int] = Field(repr=False)
    """The objects that have it most strongly."""


class FeatureMatches(Record):
    features: list[MatchedFeature]
    """Those that the other model knows least of come first."""

    def counts(self) -> dict[str, int]:
        kinds = Counter(
            f"only_{each.model}" if each.status == "only here" else each.status
            for each in self.features
        )
        return {kind: kinds[kind] for kind in ("shared", "only_old", "only_new", "unclear")}


class ChangeCounts(Record):
    """The counts, and the objects to show first."""

    old: str
    new: str
    objects: int
    changed: int
    """On how many the two predictions differ."""
    overall: PairedCounts | None
    """None without labels."""
    unit: str
    """A sentence on what the tests took as independent."""
    moves: list[Move]
    """The ten commonest."""
    examples: dict[Literal["broken", "fixed", "changed"], list[ChangedObject]]
    """`changed` are the others: wrong in both models, or without a label."""


class ChangesFromFirst(Record):
    """For `analyze`: each later model that has the first one's objects and classes, against it."""

    pairs: list[ChangeCounts]


class ChangeSummary(ChangeCounts):
    verdict: Literal["regressed", "no regression", "no labels"]
    tolerance: float
    overall: Check | None
    classes: list[Check]
    """The recall of each class."""
    precision: list[Check]
    metadata: list[Check]
    left_out: list[LeftOut]
    like_labels: list[str]
    """The columns that restate the label, and so get no tests of their own."""
    slices: list[ChangedSlice]
    """Those that broke, the worst first, and then those that were fixed."""
    tested_slices: int
    notices: list[Notice]

    @property
    def checks(self) -> list[Check]:
        if not self.overall:
            return []
        return [self.overall, *self.classes, *self.metadata, *self.precision]

    @property
    def untested_drops(self) -> list[Check]:
        """The large drops that have too few rows to be told from chance, the largest first."""
        least = max(self.tolerance, LARGE_DROP)
        drops = (each for each in self.checks if not each.regressed and -each.change > least)
        return sorted(drops, key=lambda each: (each.change, each.regression_p_value))

    @property
    def failed(self) -> list[Check | ChangedSlice]:
        """What makes the verdict a regression. A slice that repeats a failed check is left out."""
        checked = [[each.condition] for each in self.checks if each.regressed]
        slices = [each for each in self.slices if each.conditions not in checked]
        tests: list[Check | ChangedSlice] = [*self.checks[:1], *slices, *self.checks[1:]]
        return [each for each in tests if each.regressed]

    def flat(self) -> dict[str, Any]:
        """The fields of `changes` in `result.json`. The overall figures need labels."""
        names = "fixed", "broken", "p_value", "interval", "old_accuracy", "new_accuracy"
        figures = {name: getattr(self.overall, name, None) for name in (*names, "detectable_drop")}
        others = {name: value for name, value in self if name not in ("examples", "notices")}
        drops = {"untested_drops": self.untested_drops}
        return {"regressed": self.verdict == "regressed", **figures, **others, **drops}
