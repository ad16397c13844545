"""What an explanation is asked for, and what it finds.

Neurons and confusions give classes, neurons and rows by their index in the view.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.files.columns import MODEL_LABELLED
from conceptviews_shared.records import Notice, Record

Direction = Literal["neurons_to_attribute", "attributes_to_neuron"]
Similarity = Literal["rule", "jaccard"]
Verdict = Literal["narrow", "like_rival", "like_own", "confident", "not_confused"]


class Rule(Record):
    """Classes of which all of `if` is true tend to have `then`.

    A literal is the name of a neuron or of an attribute, or "not " and such a name.
    """

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    premise: list[str] = Field(alias="if")
    then: str
    covered: int
    """The classes of which `if` is true."""
    correct: int
    """Those of them that have `then`."""
    p_value: float
    """At most this is the chance that the same search does as well on a shuffled target."""
    significant: bool
    direction: Direction
    support: float
    """`covered`, as a share of the classes that were searched."""
    confidence: float
    lift: float
    """`confidence`, over the share of `then` among the classes that were searched."""
    quality: float
    """What the search maximises: supportᵃ × (confidence - the share of `then`)."""
    chance_quality: float
    """The mean quality of the best rule for a shuffled target."""
    counterexamples: list[str]
    """The first few covered classes that lack `then`."""
    objects_covered: int
    """As `covered`, for objects with their own neurons and their class's attributes."""
    objects_correct: int
    objects_lift: float | None
    """As `lift`, on the objects. None if no object is covered."""
    objects_p_value: float = 1
    """The chance that as many objects, drawn at random, have `then` as often (Fisher's test)."""
    holds_on_objects: bool = False
    """Whether that beats chance, at a false discovery rate of 5% over all rules."""


class UnmatchedName(Record):
    name: str
    nearest: str | None


class KnowledgeTable(Record):
    """What became of one table's rows and columns."""

    name: str
    classes: int
    """How many of the model's classes have a row."""
    attributes: int
    unmatched_rows: int
    unmatched: list[UnmatchedName]
    """The first few rows that name no class."""
    missing: list[str]
    """The first few classes without a row. Nothing is assumed about them."""
    left_out: dict[str, list[str]]
    """Columns that give no attribute, by the reason."""
    duplicates: dict[str, str]
    """Attributes that hold for the same classes as an earlier one, which stands for them."""


class Interpretation(Record):
    """A symbolic interpretation (Definition 3 of Hirth and Hanika): neurons × attributes."""

    similarity: Similarity
    neurons: dict[str, list[int]]
    """For each attribute that any neuron has, those neurons."""
    diagram: Diagram | None
    """None if no neuron has an attribute, or the lattice is too large to count."""


class Switch(Record):
    """Objects whose prediction goes from one class to another."""

    before: int
    after: int
    objects: int


class NeuronProfile(Record):
    low: float
    high: float
    mean: float
    histogram: list[int]
    """Objects in equal bins from `low` to `high`."""
    on: float
    """The share of objects above the dichotomic threshold."""
    weights: dict[int, float]
    """The classes with its largest positive and negative weights, in descending order."""
    strongest: list[int]
    """The objects with its largest values."""
    changed: int
    """How many predictions change when it is set to 0."""
    accuracy_change: float | None
    switches: list[Switch]
    """The most frequent of those changes."""


class GapShare(Record):
    """One neuron's part of logit(rival) - logit(own class), as a mean over objects."""

    neuron: int
    value: float
    share: float
    usual_value: float | None
    """The same two for the objects of the class that are predicted right."""
    usual_share: float | None


class Mistake(Record):
    """Objects of the class `own` that are predicted as `rival`.

    Without labels, these are the objects predicted as `own` for which `rival` comes close.
    """

    own: int
    rival: int
    count: int
    members: int
    objects: list[int]
    """The worst cases first. With a `count` of 0, the closest calls, and the gap is theirs."""
    expected: float
    """The count if the model's errors fell on objects and wrong classes at random."""
    p_value: float
    """Of so high a count by that chance, times the number of directions that there are."""
    narrow: int
    """How many are close calls."""
    like_rival: int | None
    """How many lie nearer to the mean of the rival's rightly predicted objects than to that of
    their own class's. None unless both classes have such objects."""
    gap: float
    """logit(rival) - logit(own): the sum of every neuron's share and that of the biases."""
    bias_share: float
    shares: list[GapShare]
    """The neurons that add most to the gap, or differ most from the usual."""
    moved: list[GapShare]
    """The neurons whose share has risen most above the usual."""
    moved_part: float
    """Their part of all such rises."""

    @property
    def verdict(self) -> Verdict:
        """What is true of most of the confused objects, or of half."""
        if not self.count:
            return "not_confused"
        if self.narrow > self.count / 2:
            return "narrow"
        if self.like_rival is None:
            return "confident"
        return "like_rival" if self.like_rival >= self.count / 2 else "like_own"


class Confusion(Record):
    classes: tuple[int, int]
    only_first: list[int]
    """The neurons that the first class has in the dichotomic class view and the second has not."""
    only_second: list[int]
    both: list[int]
    mistakes: list[Mistake]
    """The directions in which they are confused, the more frequent first; or else both."""
    lattice: Diagram
    """Of the two classes, the confused objects and the nearest other classes."""


def _two_names(pair: Any) -> Any:
    if not isinstance(pair, str):
        return pair
    if len(names := re.split(r"\s+vs\.?\s+", pair.strip(), flags=re.IGNORECASE)) != 2:
        raise ValueError(f'write a pair of classes as "A vs B", not "{pair}"')
    return names


ClassPair = Annotated[tuple[str, str], BeforeValidator(_two_names)]


class RuleOptions(Record):
    search: Literal["bitset", "pysubgroup"] = "bitset"
    """Which beam search finds the rules. Shuffled targets always get the compiled one."""
    depth: int = Field(default=3, ge=1, le=10)
    """The most literals in a rule's premise."""
    beam_width: int = Field(default=50, ge=1, le=500)
    rules_per_target: int = Field(default=3, ge=1, le=20)
    jaccard: float = Field(default=0.5, ge=0, lt=1)
    """Above this, a neuron has an attribute in the symbolic interpretation by overlap."""


class ExplanationOptions(Record):
    rules: RuleOptions = RuleOptions()
    confusions: int = Field(default=10, ge=0, le=100)
    """How many of the most confused pairs of classes get a page."""
    pairs: list[ClassPair] = Field(default_factory=list, max_length=100)
    """Further pairs that get one."""


class RuleStudy(Record):
    rules: list[Rule]
    """Each target's significant rules, or else its best. Significant and short ones come first."""
    attributes: list[str]
    tables: list[KnowledgeTable]
    interpretations: list[Interpretation]
    largest_overlap: float
    """Of any neuron and attribute, to choose `options.jaccard` by."""
    options: RuleOptions
    notices: list[Notice]

    @property
    def model_labelled(self) -> str | None:
        """The name of the table that an image-text model filled in, if that is among them."""
        return next((each.name for each in self.tables if each.name == MODEL_LABELLED), None)

    @property
    def source(self) -> str:
        return "the model-labelled knowledge" if self.model_labelled else "the knowledge"


class ConfusionStudy(Record):
    labelled: bool
    """If not, the mistakes are close calls."""
    mistakes: int
    confused_pairs: int
    confusions: list[Confusion]
    """The pairs that were asked for, then the most confused."""
    asked: int
    notices: list[Notice]


class Explanation(Record):
    knowledge: RuleStudy | None
    """None without a knowledge table."""
    neurons: list[NeuronProfile]
    confusion: ConfusionStudy

    @property
    def notices(self) -> list[Notice]:
        return (self.knowledge.notices if self.knowledge else []) + self.confusion.notices

    @property
    def rules(self) -> list[Rule]:
        return self.knowledge.rules if self.knowledge else []

    @property
    def ranked_neurons(self) -> list[tuple[int, NeuronProfile]]:
        """Each with its place. Those that change most predictions come first."""
        return sorted(enumerate(self.neurons), key=lambda each: -each[1].changed)
