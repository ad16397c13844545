"""The steps that `analyze` takes on the lattice of a view."""

from conceptviews_shared.fca.limits import Budget
from conceptviews_shared.messages.base import Artifact, Checked, Part, Step
from conceptviews_shared.records import Record, Seed


class CheckZoom(Step[Checked]):
    title = "finding the classes to zoom on"

    views: list[Artifact]
    zoom: list[str]


class ViewStep(Record):
    view: Artifact
    symbolic: Artifact
    dichotomic: Artifact
    budget: Budget
    seed: Seed


class SurveyLattice(ViewStep, Step[Part]):
    """Gives a Survey and `classes.cxt`."""

    title = "counting concepts"
    version = 2


class ZoomIn(ViewStep, Step[Part]):
    """Adds the zoom to a stored Survey. The part's summary is a ViewLattice."""

    title = "zooming into the lattice"
    version = 2

    survey: Part
    zoom: list[str]
