"""Lattices and bases as CSV, JSON and DOT, written piece by piece."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from conceptviews_shared.fca.concepts import Concepts
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.effort import DEFAULT_EFFORT, Effort, TooLarge
from conceptviews_shared.fca.implications import Basis
from conceptviews_shared.files.tables import spreadsheet_csv

FORMAT = 1
MAX_LISTED_CELLS = 2**32
Entries = Iterator[dict[str, Any]]


def check_listable(context: FormalContext, concepts: int) -> None:
    if concepts * sum(context.shape) > MAX_LISTED_CELLS:
        raise TooLarge(f"{concepts:,} concepts of this context are too many to list")


def lattice_file(
    suffix: str,
    concepts: Concepts,
    covers: NDArray[np.int32],
    stability: NDArray[np.float64] | None = None,
    effort: Effort = DEFAULT_EFFORT,
) -> Iterator[bytes]:
    """The pieces of a file of `csv`, `json` or `dot`."""
    entries = _entries(concepts, covers, stability, effort)
    if suffix == "dot":
        return _dot(entries, concepts.table.context)
    if suffix == "json":
        return _json("concepts", entries)
    header = ["concept", "support", "extent", "intent", "upper_neighbors"]
    rows = (
        [at, len(extent), "; ".join(extent), "; ".join(intent), " ".join(map(str, above)), *sigma]
        for at, extent, intent, above, *sigma in map(dict.values, entries)
    )
    return _csv(chain([header if stability is None else [*header, "stability"]], rows))


def basis_file(suffix: str, basis: Basis) -> Iterator[bytes]:
    """The pieces of a file of `csv` or `json`."""
    if suffix == "json":
        return _json("implications", map(vars, basis))
    rows = (["; ".join(each.premise), "; ".join(each.conclusion), each.support] for each in basis)
    return _csv(chain([["premise", "conclusion", "support"]], rows))


def _entries(
    concepts: Concepts, covers: NDArray[np.int32], stability: NDArray | None, effort: Effort
) -> Entries:
    uppers = covers[np.argsort(covers[:, 1], kind="stable"), 0]
    ends = np.append(0, np.bincount(covers[:, 1], minlength=len(concepts)).cumsum())
    for at, (extent, intent), (start, stop) in zip(count(), concepts.named(), pairwise(ends)):
        above = sorted(uppers[start:stop].tolist())
        entry = {"concept": at, "extent": extent, "intent": intent, "upper_neighbors": above}
        yield entry if stability is None else entry | {"stability": round(float(stability[at]), 12)}
        if at % 1024 == 0:
            effort.progress(at, len(concepts))


def _dot(entries: Entries, context: FormalContext) -> Iterator[bytes]:
    """Each name stands only at the concept that it generates."""
    row_size = dict(zip(context.objects, context.crosses.sizes.tolist(), strict=True))
    support = dict(zip(context.attributes, context.crosses.transposed.sizes.tolist(), strict=True))
    yield b"digraph lattice {\n  edge [dir=none]\n  node [shape=Mrecord, height=0.2]\n"
    for at, extent, intent, above, *_ in map(dict.values, entries):
        top = r"\n".join(_dot_text(name) for name in intent if support[name] == len(extent))
        bottom = r"\n".join(_dot_text(name) for name in extent if row_size[name] == len(intent))
        edges = "".join(f"  c{upper} -> c{at}\n" for upper in above)
        yield f'  c{at} [label="{{{top}|{bottom}}}"]\n{edges}'.encode()
    yield b"}\n"


def _dot_text(name: str) -> str:
    """Graphviz gives a meaning to backslashes, quotes, a record's marks and HTML entities."""
    return re.sub(r'([\\"{}|<>])', r"\\\1", re.sub(r"[\x00-\x1f]", " ", name)).replace("&", "&amp;")


def _csv(rows: Iterator[Iterable[object]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8
    while some := list(islice(rows, 256)):
        yield spreadsheet_csv(some).removeprefix(codecs.BOM_UTF8)


def _json(name: str, items: Entries) -> Iterator[bytes]:
    yield f'{{"format": {FORMAT}, "{name}": ['.encode()
    for at, item in enumerate(items):
        yield (b",\n" if at else b"\n") + to_json(item)
    yield b"\n]}\n"
