"""What comparison is asked for, and what it finds."""

from itertools import combinations
from typing import Literal, NamedTuple

from pydantic import Field

from conceptviews_shared.records import Notice, Record
from conceptviews_shared.views.assessment import Histogram

Solver = Literal["auto", "pot"]
# How many of the classes that changed most are listed for a pair of models.
LISTED_CLASSES = 5


class ComparisonOptions(Record):
    solver: Solver = "auto"
    """For Gromov-Wasserstein. `auto` is ours, and `pot` is that of the POT library."""
    sample: int = Field(default=10_000, ge=2, le=20_000)
    """The most objects, and the most classes, whose distances are compared."""


class CloseCall(NamedTuple):
    """An object near the border between two classes."""

    name: str
    predicted: str
    runner_up: str
    label: str | None
    margin: float


class ClassNeighbours(Record):
    name: str
    nearest: list[str]
    distances: list[float]


class LiftedSpace(Record):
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


class Figures(Record):
    """How alike two models are. A figure is None where it makes no sense for them."""

    agreement: float | None
    gw_classes: float | None
    """The paper's Gromov-Wasserstein loss, of distances divided by their largest."""
    gw_objects: float
    gw_classes_mean_scaled: float | None
    """The same, of distances divided by their mean."""
    gw_objects_mean_scaled: float
    cka: float | None
    neighbour_overlap: float | None


class Disagreement(Record):
    """An object, and the class that each of two models gives it."""

    name: str
    first: str
    second: str


class ClassChange(Record):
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


class Pair(Record):
    figures: Figures
    shared_objects: int
    changed_predictions: list[ClassChange]
    """The 5 classes with the most changed predictions."""
    changed_neighbours: list[ClassChange]
    """The 5 classes that keep the fewest of their nearest classes."""
    notices: list[Notice]


class NamedPair(Pair):
    first: str
    second: str

    def __str__(self) -> str:
        return f"{self.first} and {self.second}"


class Comparison(Record):
    names: list[str]
    pairs: list[NamedPair]
    """Each pair once, in the order of the names."""
    unrelated: list[Figures]
    """Each model against its own view with every neuron shuffled separately."""
    notices: list[Notice]
    """The pairs' notices, each once, with the models it is about."""

    def baselines(self, figure: str) -> list[float | None]:
        return [getattr(each, figure) for each in self.unrelated]

    def matrix(self, figure: str) -> list[list[float | None]]:
        """One of the Figures for all models: square and symmetric, in the order of the names."""
        identical, size = 0.0 if figure.startswith("gw_") else 1.0, len(self.names)
        # A figure that a model lacks against its own shuffled view is undefined against itself too.
        values = [[None if each is None else identical] * size for each in self.baselines(figure)]
        for (row, column), pair in zip(combinations(range(size), 2), self.pairs, strict=True):
            values[row][column] = values[column][row] = getattr(pair.figures, figure)
        return values
