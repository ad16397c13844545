"""What an audit finds. Objects are given by their row in the view."""

from typing import Literal

from pydantic import Field

from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.records import Record

DRAWN_SLICES = 8
Curve = list[tuple[float, float]]
Verdict = Literal["confirmed", "no group beyond chance", "too few errors to tell"]


class ClassScore(Record):
    name: str
    objects: int
    precision: float | None
    """None if the class is never predicted."""
    recall: float | None
    """None if it has no objects."""


class ValueScore(Record):
    """The objects with one value of a metadata column, or with one range of its values."""

    column: str
    value: str
    objects: int
    accuracy: float
    precision: float
    """Of two classes the second's, and of more the mean over those that occur, as is `recall`."""
    recall: float


class Metrics(Record):
    """The standard figures, on the objects that have a label."""

    accuracy: float
    classes: list[ClassScore]
    metadata: list[ValueScore]
    confusion: list[list[int]] | None = Field(repr=False)
    """Labels × predictions. None above 1,000 classes."""
    calibration_error: float
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    calibration: Curve = Field(repr=False)
    """Each bin's mean confidence, and its accuracy."""
    auc: float | None = None
    """Only for two classes, as are the next three. The second class is the positive one."""
    average_precision: float | None = None
    roc: Curve | None = Field(None, repr=False)
    precision_recall: Curve | None = Field(None, repr=False)


class SliceExamples(Record):
    failing: list[int]
    """Members that the model gets wrong, the most typical first."""
    look_alikes: list[int]
    """For each of them, the nearest object of its class outside the slice that it gets right."""
    in_target: list[int]
    """Objects of the class that the slice pulls towards, in which its feature is strongest."""


class Slice(Record):
    """A group of objects with more errors than their classes explain."""

    id: str
    conditions: list[str]
    implied: list[str]
    """What else holds for all its members: with `conditions`, its closed intent."""
    objects: int
    errors: int
    error_rate: float
    expected_error_rate: float
    """Of objects of the same classes, in general."""
    interval: tuple[float, float]
    """95% for the error rate, from the half of the objects that did not find the slice."""
    p_value: float
    """From that half too, and corrected for all the slices that were tested."""
    significant: bool = True
    accuracy_gain: float
    """The accuracy on all other objects, less that on all."""
    classes: dict[str, int]
    """Its commonest classes, with their members."""
    taken_for: dict[str, int]
    """The classes that most of its errors go to."""
    pulls_towards: str | None
    """The class that its feature is common in, and draws its errors to."""
    feature: str | None
    """The learned feature among its conditions."""
    suspect_labels: int
    """How many of its errors are flagged as suspect labels."""
    mostly_suspect_labels: bool
    examples: SliceExamples = Field(repr=False)
    members: list[int] = Field(default_factory=list, exclude=True, repr=False)
    """The rows of all its members. Results leave them to `slices.csv`."""


class UnsureGroup(Record):
    """Without labels: a group in which low confidence is commoner than its classes explain."""

    id: str
    conditions: list[str]
    objects: int
    unsure_rate: float
    expected_unsure_rate: float
    p_value: float
    feature: str | None
    examples: SliceExamples = Field(repr=False)
    members: list[int] = Field(default_factory=list, exclude=True, repr=False)


class Sink(Record):
    """A class that draws the errors of many others, among the errors that lie in no slice."""

    name: str
    errors: list[int] = Field(repr=False)
    """The most confident first."""
    among: int
    from_classes: int
    expected: float
    p_value: float


class SuspectLabel(Record):
    row: int
    suggested: str
    score: float


class SuspectLabels(Record):
    flagged: int
    cut_off: float | None
    """The lowest score that is flagged."""
    most_suspect: list[SuspectLabel]


class AuditSummary(Record):
    verdict: Verdict
    tested: int
    errors: int
    """Or, without labels, unsure predictions."""
    slices: list[Slice]
    errors_in: dict[str, list[int]]
    """Of each slice."""
    sink: Sink | None
    unsure_groups: list[UnsureGroup]
    lattice: Diagram | None
    metrics: Metrics | None
    suspects: SuspectLabels | None


class ObjectContext(Record):
    """Labelled objects and what holds for each, from which the report works out any concept."""

    attributes: dict[str, list[str]]
    """By their kind. They are numbered through all kinds."""
    rows: list[int]
    intents: list[list[int]]
    wrong: list[int]
    """1 for an error, and else 0."""
    labelled: int
    """Of which `rows` may be a random sample."""
