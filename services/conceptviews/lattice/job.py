"""The `lattice` job: count, list and draw the concepts of any formal context."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca.effort import Budget, Effort, NodeLimit, Support, TooLarge
from conceptviews_shared.messages.base import Artifact, Job, Outputs
from conceptviews_shared.messages.sources import File, Upload, uploaded
from conceptviews_shared.records import Notice, Record
from conceptviews_shared.runtime.artifacts import Stored
from conceptviews_shared.runtime.plan import each
from conceptviews_shared.runtime.steps import StepContext, step
from conceptviews_shared.storage.store import Store

if TYPE_CHECKING:
    from conceptviews_shared.fca.context import FormalContext

RESULT_FORMAT = 1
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


class Search(Record):
    """A context, and the limits of the search for its concepts."""

    file: Upload
    """For messages only."""
    context: Artifact
    """A stored `StoredContext`."""
    min_support: Support
    budget: Budget


class Found(Record):
    """What one step adds to the outputs of the job."""

    counts: dict[str, int] = Field(default_factory=dict)
    files: dict[str, Artifact] = Field(default_factory=dict)


async def lattice_job(job: LatticeJob) -> Outputs:
    file = uploaded(job.context)
    stored = await read_context.stored(file, job.simplify)
    search = Search(file=file, context=stored, min_support=job.min_support, budget=job.budget)
    # Counting is the quickest way to learn that a lattice is too large, so all else waits for it.
    counted = await count_concepts(search)
    count, wanted = counted.counts["concepts"], []
    if job.covers:
        wanted.append(count_covers(search, count))
    if job.basis or job.write_basis:
        wanted.append(find_basis(search, job.write_basis))
    if job.svg:
        wanted.append(draw_lattice(search, count, job.max_nodes, job.all_names))
    if job.write_lattice:
        wanted.append(write_lattice(search, count, job.write_lattice, job.stability))
    if job.write_context:
        wanted.append(write_context(search, job.write_context))
    return await write_result([counted, *await each(wanted)], stored)


@step("reading the context")
def read_context(
    file: Upload, simplify: Literal["clarify", "reduce"] | None, context: StepContext
) -> StoredContext:
    from conceptviews_shared.fca.crosses import DenseCrosses
    from conceptviews_shared.fca.formats import registry
    from conceptviews_shared.fca.reduction import reduced

    if file.folder:
        raise BadInput(f"{file.name}: expected a context's file, but this is a folder")
    said: list[str] = []
    table = registry.read_context(context.store.path(file.artifact), file.name, said.append)
    if simplify == "clarify":
        table = table.clarified()
    elif simplify == "reduce":
        table = reduced(table, Effort(threads=context.settings.threads, progress=context.progress))
    warnings = [Notice(code="context_rows", message=message) for message in said]
    names = {"objects": table.objects, "attributes": table.attributes, "warnings": warnings}
    if isinstance(table.crosses, DenseCrosses):
        return StoredContext(**names, rows=context.keep(table.rows.tobytes()))
    lists = table.crosses.lists
    starts, rows = (part.astype(np.int32).tobytes() for part in (lists.indptr, lists.indices))
    return StoredContext(**names, rows=context.keep(rows), starts=context.keep(starts))


def _load(stored: StoredContext, store: Store) -> "FormalContext":
    from conceptviews_shared.fca.bitsets import unpack, words_for
    from conceptviews_shared.fca.context import FormalContext
    from conceptviews_shared.fca.crosses import SparseCrosses

    width, rows = len(stored.attributes), store.get_bytes(stored.rows)
    if stored.starts is None:
        bits = np.frombuffer(rows, np.int64).reshape(-1, words_for(width))
        return FormalContext(stored.objects, stored.attributes, unpack(bits, width))
    starts = np.frombuffer(store.get_bytes(stored.starts), np.int32)
    crosses = SparseCrosses.of(starts, np.frombuffer(rows, np.int32), width)
    return FormalContext(stored.objects, stored.attributes, crosses)


def _advice(error: TooLarge, table: "FormalContext", min_support: int) -> str:
    """The support to try drops half of the attributes that are left, or more, but never all."""
    supports = table.crosses.transposed.sizes
    left = supports[(supports > min_support) & (supports < len(table.objects))]
    error.by_support &= len(left) > 0
    higher = math.ceil(max(np.median(left), (min_support + left.max()) / 2)) if len(left) else None
    iceberg = f"keep the concepts with many objects, as with --min-support {higher}"
    return error.advice(iceberg, "raise --budget")


@contextmanager
def _opened(search: Search, context: StepContext) -> Iterator[tuple["FormalContext", Effort]]:
    """Load the context, and tell the user what to do about one that is too large."""
    table = _load(context.store.get_message(search.context, StoredContext), context.store)
    try:
        yield table, Effort(search.budget, context.settings.threads, context.progress)
    except TooLarge as error:
        advice = _advice(error, table, search.min_support)
        raise BadInput(f"{search.file.name}: {advice}") from error


@step("counting concepts")
def count_concepts(search: Search, context: StepContext) -> Found:
    from conceptviews_shared.fca import concepts

    with _opened(search, context) as (table, effort):
        count = concepts.count_concepts(table, search.min_support, effort).exactly()
    objects, attributes = table.shape
    return Found(counts={"objects": objects, "attributes": attributes, "concepts": count})


@step("counting covers")
def count_covers(search: Search, count: int, context: StepContext) -> Found:
    from conceptviews_shared.fca import concepts, covers

    with _opened(search, context) as (table, effort):
        batches = concepts.stream_concepts(table, search.min_support, effort.unbounded())
        return Found(counts={"covers": covers.count_covers(batches, count, effort)})


@step("finding the canonical basis")
def find_basis(search: Search, suffix: BasisFormat | None, context: StepContext) -> Found:
    from conceptviews_shared.fca.formats.listings import basis_file
    from conceptviews_shared.fca.implications import canonical_basis

    with _opened(search, context) as (table, effort):
        basis = canonical_basis(table, search.min_support, effort)
        files = {f"basis.{suffix}": _put(basis_file(suffix, basis), context)} if suffix else {}
    return Found(counts={"implications": len(basis)}, files=files)


@step("drawing the lattice")
def draw_lattice(
    search: Search, count: int, max_nodes: NodeLimit, all_names: bool, context: StepContext
) -> Found:
    from conceptviews_shared.fca.diagram import line_diagram
    from conceptviews_shared.fca.svg import to_svg

    with _opened(search, context) as (table, effort):
        diagram = line_diagram(
            table, search.min_support, max_nodes, effort, concepts=count, all_names=all_names
        )
    return Found(files={"lattice.svg": context.keep(to_svg(diagram).encode())})


@step("writing the lattice")
def write_lattice(
    search: Search, count: int, suffix: LatticeFormat, with_stability: bool, context: StepContext
) -> Found:
    from conceptviews_shared.fca import concepts, covers
    from conceptviews_shared.fca.formats import listings
    from conceptviews_shared.fca.stability import stability

    with _opened(search, context) as (table, effort):
        listings.check_listable(table, count)
        covers.check_room_for_covers(table, search.min_support, count)
        found = concepts.find_concepts(table, search.min_support, effort.unbounded())
        sigma = stability(found, effort) if with_stability else None
        pieces = listings.lattice_file(
            suffix, found, covers.covering_pairs(found, effort), sigma, effort
        )
        return Found(files={f"lattice.{suffix}": _put(pieces, context)})


@step("writing the context")
def write_context(search: Search, suffix: ContextFormat, context: StepContext) -> Found:
    from conceptviews_shared.fca.formats.registry import WRITERS

    with _opened(search, context) as (table, _):
        return Found(files={f"context.{suffix}": context.keep(WRITERS[suffix](table))})


@step("writing the result")
def write_result(
    findings: list[Found], stored: Stored[StoredContext], context: StepContext
) -> Outputs:
    result: dict[str, object] = {"format": RESULT_FORMAT}
    files: dict[str, Artifact] = {}
    for found in findings:
        result |= found.counts
        files |= found.files
    if stored.warnings:
        result["warnings"] = [notice.model_dump() for notice in stored.warnings]
    return context.outputs({**files, "result.json": json.dumps(result, indent=2).encode() + b"\n"})


def _put(pieces: Iterable[bytes], context: StepContext) -> Artifact:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(pieces)

    return context.store.put(write)
