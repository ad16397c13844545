"""The lattice service's messages: for a model's view, and for any formal context."""

from collections.abc import Collection
from pathlib import PurePath
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact, Message, Notice, Part, Seed, Step
from conceptviews_shared.messages.diagram import Diagram
from conceptviews_shared.messages.scaling import ScaleName
from conceptviews_shared.messages.sources import File

MAX_ZOOM = 12
MAX_NODES = 300
MAX_BUDGET = 10**15
MAX_SUPPORT = 10**12

Budget = Annotated[int, Field(ge=1, le=MAX_BUDGET)]
Support = Annotated[int, Field(ge=0, le=MAX_SUPPORT)]
NodeLimit = Annotated[int, Field(ge=2, le=MAX_NODES)]
ContextFormat = Literal["cxt", "csv", "json"]
LatticeFormat = Literal["csv", "json", "dot"]
BasisFormat = Literal["csv", "json"]


def format_of(path: PurePath, formats: Collection[str]) -> str:
    """Which of `formats` the name of an output asks for."""
    if (suffix := path.suffix[1:].lower()) not in formats:
        raise BadInput(f"{path}: this file's name must end in one of .{', .'.join(formats)}")
    return suffix


class LatticeOptions(Message):
    zoom: list[Annotated[str, Field(max_length=1000)]] = Field(
        default_factory=list, max_length=MAX_ZOOM
    )
    """Classes to zoom on. With none, those that the view separates worst."""
    budget: Budget = 20_000_000
    """The work that one count may take."""


class Tally(Message):
    value: int
    complete: bool = True
    """If not, the budget stopped the count, and `value` is a lower bound."""


class Compared(Message):
    """A count in the view, and in the same view with each neuron shuffled among the classes."""

    view: Tally
    random: Tally


class IcebergLevel(Message):
    min_support: int
    concepts: Compared


class Survey(Message):
    """The lattice of a symbolic class view as a whole."""

    scale: ScaleName
    attributes: int
    concepts: Compared
    positive_concepts: Compared
    meet_irreducibles: Compared
    drawn_scale: ScaleName
    """The one-bit scale whose positive attributes give the icebergs, the diagram and the zoom."""
    icebergs: list[IcebergLevel]
    diagram: Diagram
    context: Artifact
    """The symbolic class view as a `.cxt` file."""


class Zoom(Message):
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


class ViewLattice(Message):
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


class Checked(Message):
    """The output of a step that can only fail."""


class CheckZoom(Step[Checked]):
    service = "lattice"
    title = "finding the classes to zoom on"

    views: list[Artifact]
    zoom: list[str]


class ViewStep(Message):
    view: Artifact
    symbolic: Artifact
    dichotomic: Artifact
    budget: Budget
    seed: Seed


class SurveyLattice(ViewStep, Step[Survey]):
    service = "lattice"
    title = "counting concepts"


class ZoomIn(ViewStep, Step[Part]):
    """Adds the zoom to a stored Survey. The part's summary is a ViewLattice."""

    service = "lattice"
    title = "zooming into the lattice"

    survey: Artifact
    zoom: list[str]


class LatticeJob(Message):
    """Count the concepts of any formal context, and what else is asked for."""

    kind: Literal["lattice"] = "lattice"
    context: File
    simplify: Literal["clarify", "reduce"] | None = None
    min_support: Support = 0
    budget: Budget = 200_000_000
    covers: bool = False
    basis: bool = False
    svg: bool = False
    """Write `lattice.svg`."""
    max_nodes: NodeLimit = 80
    write_context: ContextFormat | None = None
    """Write `context.FORMAT`, and likewise `lattice.FORMAT` and `basis.FORMAT`."""
    write_lattice: LatticeFormat | None = None
    write_basis: BasisFormat | None = None
    stability: bool = False
    """Give each concept in `lattice.FORMAT` its stability."""

    @model_validator(mode="after")
    def _stability_has_a_place(self) -> Self:
        if self.stability and self.write_lattice not in ("csv", "json"):
            raise ValueError("stability goes into the lattice's file, so write it as CSV or JSON")
        return self
