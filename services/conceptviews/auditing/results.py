"""What an audit finds. Objects are given by their row in the view."""

from typing import Literal

from pydantic import Field

from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.records import Record
from conceptviews_shared.stats.units import UnitKind

MOST_SLICES = 20
"""Of those on readable conditions. As many weak classes are listed."""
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


class LabelScore(ClassScore):
    """One label of a multi-label view. Its `objects` are those that carry it."""

    false_positives: int
    false_negatives: int
    f1: float | None
    """None if it is neither carried nor predicted."""
    auc: float | None
    average_precision: float | None


class ValueScore(Record):
    """The objects with one value of a metadata column, or with one range of its values."""

    column: str
    value: str
    objects: int
    accuracy: float
    precision: float | None
    """Of two classes the second's, and of more the mean over those that occur, as is `recall`."""
    recall: float | None
    false_positive_rate: float | None
    """Only for two classes. None also stands for 0 of 0, in these three."""


class Metrics(Record):
    """The standard figures, on the objects that have a label."""

    accuracy: float
    classes: list[ClassScore]
    metadata: list[ValueScore]
    confusion: list[list[int]] | None = Field(repr=False)
    """Labels × predictions. None above 1,000 classes."""
    calibration_error: float | None = None
    """The mean gap between confidence and accuracy, over ten bins. It needs probabilities."""
    calibration: Curve | None = Field(None, repr=False)
    """Each bin's mean confidence, and its accuracy."""
    auc: float | None = None
    """Only for two classes with scores, as are the next three. The second class is positive."""
    average_precision: float | None = None
    roc: Curve | None = Field(None, repr=False)
    precision_recall: Curve | None = Field(None, repr=False)
    micro_f1: float | None = None
    """Only for a multi-label view, as is the next."""
    macro_f1: float | None = None


class SliceExamples(Record):
    failing: list[int]
    """Members that the model gets wrong, the most typical first."""
    look_alikes: list[int]
    """For each of them, the nearest object of its class outside the slice that it gets right."""
    in_target: list[int]
    """Objects of the class that the slice pulls towards, in which its feature is strongest."""


class FoldedSlice(Record):
    """A slice that is beyond chance too, but adds little to the one that lists it."""

    conditions: list[str]
    objects: int
    error_rate: float


class Slice(Record):
    """A group of objects with more errors than their classes explain."""

    id: str
    label: str | None = None
    """In a multi-label view, the label that it is about."""
    conditions: list[str]
    implied: list[str]
    """What else holds for all its members: with `conditions`, its closed intent."""
    mistaken_for: str | None
    """If set, the test and the figures count only the errors into this class."""
    objects: int
    errors: int
    error_rate: float
    expected_error_rate: float
    """Of all objects of the same classes."""
    other_error_rate: float
    """Of the objects of the same classes that lie outside it."""
    interval: tuple[float, float]
    """95% for the error rate, allowing for the slice having been chosen among many."""
    p_value: float
    """Corrected for all the slices that were tested."""
    significant: bool = True
    accuracy_gain: float
    """The accuracy on all other objects, less that on all."""
    classes: dict[str, int]
    """Its commonest classes, with their members."""
    taken_for: dict[str, int]
    """The classes that most of its errors go to."""
    avoidable: bool | None
    """Whether the model could do better here with what it has. None where that cannot be told."""
    pulls_towards: str | None
    """If it is avoidable: the class that its trait is common in, and draws its errors to."""
    feature: str | None
    """The learned feature among its conditions."""
    folded: list[FoldedSlice] = Field(repr=False)
    """The first few."""
    suspect_labels: int
    """How many of its errors are flagged as suspect labels."""
    mostly_suspect_labels: bool
    examples: SliceExamples = Field(repr=False)
    members: list[int] = Field(default_factory=list, exclude=True, repr=False)
    """The rows of all its members. Results leave them to `slices.csv`."""


class UnsureGroup(Record):
    """Without labels: a group in which low confidence is commoner than its classes explain."""

    id: str
    label: str | None = None
    """In a multi-label view, the label that it is about."""
    conditions: list[str]
    objects: int
    unsure_rate: float
    expected_unsure_rate: float
    p_value: float
    feature: str | None
    examples: SliceExamples = Field(repr=False)
    members: list[int] = Field(default_factory=list, exclude=True, repr=False)


class WeakClass(Record):
    """A class with a very low recall."""

    name: str
    objects: int
    recall: float
    interval: tuple[float, float]
    other_recall: float
    """The accuracy on all other classes."""
    p_value: float
    taken_for: dict[str, int]
    explained_by: str | None
    """A slice outside of which the class has under half of its error rate."""
    errors: list[int] = Field(repr=False)


class ConfusionCell(Record):
    """Errors that look alike to the model, but share nothing that was found except its answer."""

    label: str | None
    """None if they are of several classes."""
    predicted: str
    errors: list[int] = Field(repr=False)


class IndependentUnit(Record):
    """What the tests and intervals count."""

    kind: UnitKind
    name: str | None
    count: int
    sentence: str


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
    unit: IndependentUnit
    left_out: dict[str, str]
    """The columns that gave no conditions, each with the reason."""
    slices: list[Slice]
    errors_in: dict[str, list[int]]
    """Of each slice."""
    weak_classes: list[WeakClass]
    confusion_cells: list[ConfusionCell]
    sink: Sink | None
    unsure_groups: list[UnsureGroup]
    lattice: Diagram | None
    metrics: Metrics | None
    suspects: SuspectLabels | None
    labels: list[LabelScore] = Field(default_factory=list)
    """Of a multi-label view, the lowest F1 first."""


class ObjectContext(Record):
    """Labelled objects and what holds for each, from which the report works out any concept."""

    attributes: dict[str, list[str]]
    """By their kind. They are numbered through all kinds."""
    rows: list[int]
    intents: list[list[int]]
    labelled: int
    """Of which `rows` may be a random sample."""
