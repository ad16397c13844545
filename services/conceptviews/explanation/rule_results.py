"""Background knowledge about classes, and the rules that tie it to neurons."""

from typing import Literal

from pydantic import ConfigDict, Field

from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.records import Record

Direction = Literal["neurons_to_attribute", "attributes_to_neuron"]
Similarity = Literal["rule", "jaccard"]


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
