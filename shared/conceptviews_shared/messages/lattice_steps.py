"""The steps of a `lattice` job."""

from typing import Literal

from pydantic import Field

from conceptviews_shared.messages.base import Artifact, Message, Outputs, Step
from conceptviews_shared.messages.lattice import (
    BasisFormat,
    Budget,
    ContextFormat,
    LatticeFormat,
    NodeLimit,
    Support,
)
from conceptviews_shared.messages.sources import Upload


class StoredContext(Message):
    objects: list[str]
    attributes: list[str]
    rows: Artifact
    """The incidence, as rows of 64-bit words."""


class ReadContext(Step[StoredContext]):
    service = "lattice"
    title = "reading the context"

    file: Upload
    simplify: Literal["clarify", "reduce"] | None


class Found(Message):
    """What one step adds to the outputs of a `lattice` job."""

    counts: dict[str, int] = Field(default_factory=dict)
    files: dict[str, Artifact] = Field(default_factory=dict)


class ContextStep(Step[Found]):
    service = "lattice"

    file: Upload
    """For messages only."""
    context: Artifact
    """A StoredContext."""
    min_support: Support
    budget: Budget


class CountConcepts(ContextStep):
    title = "counting concepts"


class CountCovers(ContextStep):
    title = "counting covers"

    concepts: int


class FindBasis(ContextStep):
    title = "finding the canonical basis"

    format: BasisFormat | None


class DrawLattice(ContextStep):
    title = "drawing the lattice"

    concepts: int
    max_nodes: NodeLimit


class WriteLattice(ContextStep):
    title = "writing the lattice"

    concepts: int
    format: LatticeFormat
    stability: bool


class WriteContext(ContextStep):
    title = "writing the context"

    format: ContextFormat


class GatherFindings(Step[Outputs]):
    service = "lattice"
    title = "writing the result"

    findings: list[Found]
