"""Lattices and bases as CSV, JSON and DOT, written piece by piece."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.concepts import Concepts
from conceptviews_shared.fca.context import FormalContext, named
from conceptviews_shared.fca.effort import DEFAULT_EFFORT, Effort, TooLarge
from conceptviews_shared.fca.implications import Basis
from conceptviews_shared.files.tables import spreadsheet_csv

FORMAT = 1
MAX_LISTED_CELLS = 2**32


@dataclass(frozen=True)
class ListedConcept:
    concept: int
    extent: list[str]
    intent: list[str]
    upper_neighbors: list[int]
    stability: float | None


@dataclass(frozen=True, eq=False)
class Listing:
    concepts: Concepts
    covers: NDArray[np.int32]
    stability: NDArray[np.float64] | None = None
    effort: Effort = DEFAULT_EFFORT

    def entries(self, *, reduced: bool = False) -> Iterator[ListedConcept]:
        """`reduced` leaves each name only at the concept that it generates."""
        context, total = self.concepts.table.context, len(self.concepts)
        objects, attributes = (
            np.array(each, object) for each in (context.objects, context.attributes)
        )
        row_sizes, column_sizes = context.crosses.sizes, context.crosses.transposed.sizes
        uppers = self.covers[np.argsort(self.covers[:, 1], kind="stable"), 0]
        ends = np.append(0, np.bincount(self.covers[:, 1], minlength=total).cumsum())
        at = 0
        for block in self.concepts.blocks():
            extents, intents = block.extents(), block.intents()
            if reduced:
                extents, intents = (
                    extents & (row_sizes == intents.sum(axis=1, keepdims=True)),
                    intents & (column_sizes == extents.sum(axis=1, keepdims=True)),
                )
            for extent, intent in zip(
                named(extents, objects), named(intents, attributes), strict=True
            ):
                above = sorted(uppers[ends[at] : ends[at + 1]].tolist())
                sigma = None if self.stability is None else round(float(self.stability[at]), 12)
                yield ListedConcept(at, extent, intent, above, sigma)
                at += 1
            self.effort.progress(at, total)


def check_listable(context: FormalContext, concepts: int) -> None:
    if concepts * sum(context.shape) > MAX_LISTED_CELLS:
        raise TooLarge(f"{concepts:,} concepts of this context are too many to list")


def _lattice_csv(listing: Listing) -> Iterator[bytes]:
    header = ["concept", "support", "extent", "intent", "upper_neighbors"]
    header += [] if listing.stability is None else ["stability"]
    rows = (
        [
            *(entry.concept, len(entry.extent), "; ".join(entry.extent), "; ".join(entry.intent)),
            *(" ".join(map(str, entry.upper_neighbors)), entry.stability),
        ][: len(header)]
        for entry in listing.entries()
    )
    return _csv(chain([header], rows))


def _lattice_json(listing: Listing) -> Iterator[bytes]:
    given = ({k: v for k, v in vars(entry).items() if v is not None} for entry in listing.entries())
    return _json("concepts", given)


def _lattice_dot(listing: Listing) -> Iterator[bytes]:
    yield b"digraph lattice {\n  edge [dir=none]\n  node [shape=Mrecord, height=0.2]\n"
    for entry in listing.entries(reduced=True):
        intent, extent = (r"\n".join(map(_dot_text, side)) for side in (entry.intent, entry.extent))
        lines = [f'  c{entry.concept} [label="{{{intent}|{extent}}}"]\n']
        lines += (f"  c{upper} -> c{entry.concept}\n" for upper in entry.upper_neighbors)
        yield "".join(lines).encode()
    yield b"}\n"


def _dot_text(name: str) -> str:
    """Graphviz gives a meaning to backslashes, quotes, a record's marks and HTML entities."""
    return re.sub(r'([\\"{}|<>])', r"\\\1", re.sub(r"[\x00-\x1f]", " ", name)).replace("&", "&amp;")


def _basis_csv(basis: Basis) -> Iterator[bytes]:
    rows = (["; ".join(each.premise), "; ".join(each.conclusion), each.support] for each in basis)
    return _csv(chain([["premise", "conclusion", "support"]], rows))


def _basis_json(basis: Basis) -> Iterator[bytes]:
    return _json("implications", map(vars, basis))


def _csv(rows: Iterator[Iterable[object]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8
    while some := list(islice(rows, 256)):
        yield spreadsheet_csv(some).removeprefix(codecs.BOM_UTF8)


def _json(name: str, items: Iterable[object]) -> Iterator[bytes]:
    yield f'{{"format": {FORMAT}, "{name}": ['.encode()
    for at, item in enumerate(items):
        yield f"{',' if at else ''}\n{json.dumps(item, ensure_ascii=False)}".encode()
    yield b"\n]}\n"


LATTICE_WRITERS: dict[str, Callable[[Listing], Iterator[bytes]]] = {
    "csv": _lattice_csv,
    "json": _lattice_json,
    "dot": _lattice_dot,
}
BASIS_WRITERS: dict[str, Callable[[Basis], Iterator[bytes]]] = {
    "csv": _basis_csv,
    "json": _basis_json,
}
