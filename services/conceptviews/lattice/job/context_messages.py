"""The `lattice` job and its steps."""

from typing import Literal, Self

from pydantic import Field, model_validator

from conceptviews_shared.fca.limits import Budget, NodeLimit, Support
from conceptviews_shared.messages.base import Artifact, Job, Outputs, Step
from conceptviews_shared.messages.sources import File, Upload
from conceptviews_shared.records import Notice, Record

ContextFormat = Literal["cxt", "csv", "json"]
LatticeFormat = Literal["csv", "json", "dot"]
BasisFormat = Literal["csv", "json"]


class LatticeJob(Job):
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
    all_names: bool = False
    """Write every name in the diagram in full, and none as "+N"."""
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


class StoredContext(Record):
    objects: list[str]
    attributes: list[str]
    rows: Artifact
    """The incidence, as rows of 64-bit words. With `starts`, each row's columns, in 32 bits."""
    starts: Artifact | None = None
    """Where each row of a sparse context starts, and the last one ends."""
    warnings: list[Notice] = Field(default_factory=list)


class ReadContext(Step[StoredContext]):
    title = "reading the context"
    version = 2

    file: Upload
    simplify: Literal["clarify", "reduce"] | None


class Found(Record):
    """What one step adds to the outputs of a `lattice` job."""

    counts: dict[str, int] = Field(default_factory=dict)
    files: dict[str, Artifact] = Field(default_factory=dict)


class ContextStep(Step[Found]):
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
    version = 2

    concepts: int
    max_nodes: NodeLimit
    all_names: bool


class WriteLattice(ContextStep):
    title = "writing the lattice"
    version = 2

    concepts: int
    format: LatticeFormat
    stability: bool


class WriteContext(ContextStep):
    title = "writing the context"

    format: ContextFormat


class GatherFindings(Step[Outputs]):
    title = "writing the result"

    findings: list[Found]
    context: Artifact
