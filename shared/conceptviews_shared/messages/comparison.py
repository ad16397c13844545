"""The comparison service's messages: one model's figures, then those between models."""

from typing import Literal

from pydantic import Field

from conceptviews_shared.messages.base import Artifact, Message, Notice, Part, Seed, Step
from conceptviews_shared.messages.scaling import ScaleName

Solver = Literal["auto", "pot"]


class ComparisonOptions(Message):
    solver: Solver = "auto"
    """For Gromov-Wasserstein. `auto` is ours where sizes are equal, and POT elsewhere."""
    sample: int = Field(default=10_000, ge=2, le=20_000)
    """The most objects, and the most classes, whose distances are compared."""


class Histogram(Message):
    """Bins of equal width from `low` to `high`."""

    low: float
    high: float
    counts: list[int]


class Values(Message):
    """The cells of one matrix (Table 6 of the paper)."""

    mean: float
    deviation: float
    histogram: Histogram


class Surrogate(Message):
    fidelity: float
    """The share of objects on which it gives the model's prediction."""
    accuracy: float | None
    """None without labels."""
    ties: float
    """The share of objects with several best classes, of which the lowest index is taken."""


class Surrogates(Message):
    """A row of the paper's Table 4."""

    euclidean: Surrogate
    cosine: Surrogate
    tree: Surrogate | None
    """None, with a notice, for a model with very many classes."""


class SymbolicAssessment(Message):
    scale: ScaleName
    fidelity: float
    """By the scale's own match: `euclidean` (Hamming) on one bit, `cosine` on the graded scale."""
    surrogates: Surrogates
    objects: int
    """How many objects these figures count."""
    held_out: bool
    """Whether the objects that chose the scale's parameters are left out."""
    class_separation: float
    inseparable: list[list[str]]
    """Groups of classes that share all their symbols, largest first, cut to 50 groups of 20."""


class Assessment(Message):
    """How well one model's views stand in for it."""

    objects: int
    neurons: int
    classes: int
    accuracy: float | None
    many_valued: Surrogates
    symbolic: SymbolicAssessment
    dichotomic: SymbolicAssessment
    """The same on the paper's scale. It equals `symbolic` where that scale was chosen."""
    object_split: float
    """The share of cells above the dichotomic threshold."""
    class_split: float
    activations: Values
    weights: Values
    bias: Values
    notices: list[Notice]


class AssessView(Step[Assessment]):
    service = "comparison"
    title = "measuring fidelity"

    view: Artifact
    symbolic: Artifact
    dichotomic: Artifact
    seed: Seed


class CloseCall(Message):
    """An object near the border between two classes."""

    index: int
    name: str
    predicted: str
    runner_up: str
    label: str | None
    margin: float


class ClassNeighbours(Message):
    name: str
    nearest: list[str]
    distances: list[float]


class LiftedSpace(Message):
    """Margins and neighbours in the space where the nearest class is the model's prediction.

    An object's margin is its distance to the second nearest class, less that to the nearest.
    """

    median_margin: float
    margins: Histogram
    mistaken_margins: Histogram | None
    """Of the objects that the model gets wrong, in the same bins. None without labels."""
    close_calls: list[CloseCall]
    """The 10 smallest margins. `margins.csv` has every object's."""
    neighbours: list[ClassNeighbours]
    """Up to 200 classes, most crowded first. `nearest_classes.csv` has every class's."""
    notices: list[Notice]


class LiftView(Step[Part]):
    """Gives a LiftedSpace, `margins.csv` and `nearest_classes.csv`."""

    service = "comparison"
    title = "measuring margins"

    view: Artifact


class Sampled(Message):
    sample: Artifact


class SampleView(Step[Sampled]):
    """Keeps what comparing needs of a view, so that no pair loads a whole one."""

    service = "comparison"
    title = "sampling"

    view: Artifact
    size: int
    seed: Seed


class Figures(Message):
    """How alike two models are. A figure is None where it makes no sense for them."""

    agreement: float | None
    gw_classes: float
    """The paper's Gromov-Wasserstein loss, of distances divided by their largest."""
    gw_objects: float
    gw_classes_mean_scaled: float
    """The same, of distances divided by their mean."""
    gw_objects_mean_scaled: float
    cka: float | None
    neighbour_overlap: float | None


class Disagreement(Message):
    """An object, and the class that each of two models gives it."""

    index: int
    """Its row in the first model's view."""
    name: str
    first: str
    second: str


class ClassChange(Message):
    """How two models differ on one class.

    Its objects are those with its label or, without labels, those the first model gives it.
    """

    name: str
    objects: int
    changed: int
    """On how many of them the predictions differ."""
    examples: list[Disagreement]
    first_neighbours: list[str]
    """Its nearest classes in the first model's lifted space."""
    second_neighbours: list[str]


class Pair(Message):
    figures: Figures
    shared_objects: int
    changed_predictions: list[ClassChange]
    """The 5 classes with the most changed predictions."""
    changed_neighbours: list[ClassChange]
    """The 5 classes that keep the fewest of their nearest classes."""
    notices: list[Notice]


class ComparePair(Step[Pair]):
    service = "comparison"
    title = "comparing"

    first: Artifact
    second: Artifact
    solver: Solver


class CompareWithUnrelated(Step[Pair]):
    service = "comparison"
    title = "comparing with an unrelated view"

    sample: Artifact
    solver: Solver
    seed: Seed


class Measure(Message):
    """One of the Figures, for all the models."""

    values: list[list[float | None]]
    """Square and symmetric, in the order of the names."""
    unrelated: list[float | None]
    """Each model against its own view with every neuron shuffled separately."""


class NamedPair(Message):
    first: str
    second: str
    pair: Pair


class Comparison(Message):
    names: list[str]
    agreement: Measure
    gw_classes: Measure
    gw_objects: Measure
    gw_classes_mean_scaled: Measure
    gw_objects_mean_scaled: Measure
    cka: Measure
    neighbour_overlap: Measure
    pairs: list[NamedPair]
    """Each pair once, in the order of the names."""
    notices: list[Notice]
    """The pairs' notices, each once, with the models it is about."""


class GatherPairs(Step[Part]):
    """Gives a Comparison and `comparison.csv`."""

    service = "comparison"
    title = "gathering the pairs"

    names: list[str]
    pairs: list[Artifact]
    """In the order of `itertools.combinations(names, 2)`."""
    unrelated: list[Artifact]
