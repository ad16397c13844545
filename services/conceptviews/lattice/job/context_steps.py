"""The steps of `conceptviews lattice`."""

import json
import math
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import TypeVar

import numpy as np

from conceptviews.lattice.job import context_messages as messages
from conceptviews.lattice.job.context_messages import Found, StoredContext
from conceptviews_shared.errors import BadInput
from conceptviews_shared.fca import concepts, covers
from conceptviews_shared.fca.bitsets import unpack, words_for
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.crosses import DenseCrosses, SparseCrosses
from conceptviews_shared.fca.diagram import diagram_of_counted
from conceptviews_shared.fca.effort import Effort, TooLarge
from conceptviews_shared.fca.formats import listings, registry
from conceptviews_shared.fca.implications import canonical_basis
from conceptviews_shared.fca.reduction import reduced
from conceptviews_shared.fca.stability import stability
from conceptviews_shared.fca.svg import to_svg
from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.records import Notice
from conceptviews_shared.runtime.steps import StepContext, step_table
from conceptviews_shared.storage.store import Store

RESULT_FORMAT = 1
S = TypeVar("S", bound=messages.ContextStep)


def read_context(step: messages.ReadContext, run: StepContext) -> StoredContext:
    if step.file.folder:
        raise BadInput(f"{step.file.name}: expected a context's file, but this is a folder")
    said: list[str] = []
    context = registry.read_context(run.store.path(step.file.artifact), step.file.name, said.append)
    if step.simplify == "clarify":
        context = context.clarified()
    elif step.simplify == "reduce":
        context = reduced(context, Effort(threads=run.settings.threads, progress=run.progress))
    warnings = [Notice(code="context_rows", message=message) for message in said]
    names = {"objects": context.objects, "attributes": context.attributes, "warnings": warnings}
    if isinstance(context.crosses, DenseCrosses):
        return StoredContext(**names, rows=run.store.put_bytes(context.rows.tobytes()))
    lists = context.crosses.lists
    starts, rows = (part.astype(np.int32).tobytes() for part in (lists.indptr, lists.indices))
    return StoredContext(
        **names, rows=run.store.put_bytes(rows), starts=run.store.put_bytes(starts)
    )


def _load(stored: StoredContext, store: Store) -> FormalContext:
    width, rows = len(stored.attributes), store.get_bytes(stored.rows)
    if stored.starts is None:
        bits = np.frombuffer(rows, np.int64).reshape(-1, words_for(width))
        return FormalContext(stored.objects, stored.attributes, unpack(bits, width))
    starts = np.frombuffer(store.get_bytes(stored.starts), np.int32)
    crosses = SparseCrosses.of(starts, np.frombuffer(rows, np.int32), width)
    return FormalContext(stored.objects, stored.attributes, crosses)


def _advice(error: TooLarge, context: FormalContext, min_support: int) -> str:
    """The support to try drops half of the attributes that are left, or more, but never all."""
    supports = context.crosses.transposed.sizes
    left = supports[(supports > min_support) & (supports < len(context.objects))]
    error.by_support &= len(left) > 0
    higher = math.ceil(max(np.median(left), (min_support + left.max()) / 2)) if len(left) else None
    iceberg = f"keep the concepts with many objects, as with --min-support {higher}"
    return error.advice(iceberg, "raise --budget")


def _on_context(
    work: Callable[[S, FormalContext, Effort, Store], Found],
) -> Callable[[S, StepContext], Found]:
    """Load the step's context, and tell the user what to do about one that is too large."""

    @wraps(work)
    def run_step(step: S, run: StepContext) -> Found:
        context = _load(run.store.get_message(step.context, StoredContext), run.store)
        try:
            effort = Effort(step.budget, run.settings.threads, run.progress)
            return work(step, context, effort, run.store)
        except TooLarge as error:
            advice = _advice(error, context, step.min_support)
            raise BadInput(f"{step.file.name}: {advice}") from error

    return run_step


@_on_context
def count_concepts(
    step: messages.CountConcepts, context: FormalContext, effort: Effort, _: Store
) -> Found:
    count = concepts.count_concepts(context, step.min_support, effort).exactly()
    objects, attributes = context.shape
    return Found(counts={"objects": objects, "attributes": attributes, "concepts": count})


@_on_context
def count_covers(
    step: messages.CountCovers, context: FormalContext, effort: Effort, _: Store
) -> Found:
    batches = concepts.stream_concepts(context, step.min_support, effort.unbounded())
    return Found(counts={"covers": covers.count_covers(batches, step.concepts, effort)})


@_on_context
def find_basis(
    step: messages.FindBasis, context: FormalContext, effort: Effort, store: Store
) -> Found:
    basis, files = canonical_basis(context, step.min_support, effort), {}
    if step.format:
        files[f"basis.{step.format}"] = _put(listings.BASIS_WRITERS[step.format](basis), store)
    return Found(counts={"implications": len(basis)}, files=files)


@_on_context
def draw_lattice(
    step: messages.DrawLattice, context: FormalContext, effort: Effort, store: Store
) -> Found:
    diagram = diagram_of_counted(
        context, step.min_support, step.max_nodes, step.concepts, effort, step.all_names
    )
    return Found(files={"lattice.svg": store.put_bytes(to_svg(diagram).encode())})


@_on_context
def write_lattice(
    step: messages.WriteLattice, context: FormalContext, effort: Effort, store: Store
) -> Found:
    listings.check_listable(context, step.concepts)
    covers.check_room_for_covers(context, step.min_support, step.concepts)
    found = concepts.find_concepts(context, step.min_support, effort.unbounded())
    sigma = stability(found, effort) if step.stability else None
    listing = listings.Listing(found, covers.covering_pairs(found, effort), sigma, effort)
    written = _put(listings.LATTICE_WRITERS[step.format](listing), store)
    return Found(files={f"lattice.{step.format}": written})


@_on_context
def write_context(
    step: messages.WriteContext, context: FormalContext, _: Effort, store: Store
) -> Found:
    written = store.put_bytes(registry.WRITERS[step.format](context))
    return Found(files={f"context.{step.format}": written})


def gather_findings(step: messages.GatherFindings, run: StepContext) -> Outputs:
    result: dict[str, object] = {"format": RESULT_FORMAT}
    files: dict[str, Artifact] = {}
    for found in step.findings:
        result |= found.counts
        files |= found.files
    if warnings := run.store.get_message(step.context, StoredContext).warnings:
        result["warnings"] = [notice.model_dump() for notice in warnings]
    files["result.json"] = run.store.put_bytes(json.dumps(result, indent=2).encode() + b"\n")
    return Outputs(files=files)


def _put(pieces: Iterable[bytes], store: Store) -> Artifact:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(pieces)

    return store.put(write)


STEPS = step_table(
    read_context,
    count_concepts,
    count_covers,
    find_basis,
    draw_lattice,
    write_lattice,
    write_context,
    gather_findings,
)
