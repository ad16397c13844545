"""What is asked of the lattice of a view, and what is found."""

from typing import Annotated

from pydantic import Field

from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.fca.effort import Budget
from conceptviews_shared.records import Notice, Record

MAX_ZOOM = 12


class LatticeOptions(Record):
    zoom: list[Annotated[str, Field(max_length=1000)]] = Field(
        default_factory=list, max_length=MAX_ZOOM
    )
    """Classes to zoom on. With none, those that the view separates worst."""
    budget: Budget = 20_000_000
    """The work that one count may take."""


class Tally(Record):
    value: int
    complete: bool = True
    """If not, the budget stopped the count, and `value` is a lower bound."""


class Compared(Record):
    """A count in the view, and in the same view with each neuron shuffled among the classes."""

    view: Tally
    random: Tally


class IcebergLevel(Record):
    min_support: int
    concepts: Compared


class Survey(Record):
    """The lattice of a symbolic class view as a whole."""

    scale: str
    attributes: int
    concepts: Compared
    positive_concepts: Compared
    meet_irreducibles: Compared
    drawn_scale: str
    """The one-bit scale whose positive attributes give the icebergs, the diagram and the zoom."""
    icebergs: list[IcebergLevel]
    diagram: Diagram


class Zoom(Record):
    """The concepts that hold chosen classes (Figure 4 of Hirth and Hanika)."""

    classes: list[str]
    requested: bool
    """If not, these are the classes that the view separates worst."""
    neighbors: list[str] | None
    """The other classes of the subcontext. None where the zoom is on the whole view."""
    shared: list[list[int]]
    """How many concepts hold both of two classes; on the diagonal, the one class."""
    random: list[list[Tally]]
    """The same counts, with the neurons of the other classes shuffled among them."""
    differences: list[list[int]]
    """On how many attributes two classes differ."""
    diagram: Diagram


class ViewLattice(Record):
    survey: Survey
    zoom: Zoom
    notices: list[Notice]

    def figures(self) -> dict[str, int | bool]:
        """A model's `lattice` in `result.json`."""
        survey = self.survey
        return {
            "concepts": survey.concepts.view.value,
            "positive_concepts": survey.positive_concepts.view.value,
            "meet_irreducibles": survey.meet_irreducibles.view.value,
            "complete": survey.concepts.view.complete and survey.positive_concepts.view.complete,
            "random_concepts": survey.concepts.random.value,
            "random_positive_concepts": survey.positive_concepts.random.value,
            "random_meet_irreducibles": survey.meet_irreducibles.random.value,
            "random_complete": survey.concepts.random.complete
            and survey.positive_concepts.random.complete,
        }
