"""The covering relation: the edges of the line diagram."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets
from conceptviews_shared.fca.concepts import Concepts
from conceptviews_shared.fca.effort import (
    DEFAULT_EFFORT,
    MAX_STORED_BYTES,
    Effort,
    in_order,
    out_of_memory,
)
from conceptviews_shared.fca.kernels.index import SetIndex
from conceptviews_shared.fca.kernels.neighbors import FEW_ROWS, lower_neighbors


@dataclass(frozen=True, eq=False)
class Neighbors:
    """Some concepts' lower neighbours in the search table, of any support, one after another."""

    degrees: NDArray[np.int64]
    """How many each concept has."""
    keys: Bitsets
    rows: NDArray[np.int64]
    """How many rows of the table each neighbour has."""
    extents: Bitsets
    """The concepts' own rows of the table."""

    @classmethod
    def of(cls, concepts: Concepts) -> "Neighbors":
        table, keys = concepts.table, np.ascontiguousarray(concepts.keys)
        extents = table.rows_with(keys)
        columns = table.columns_by_word
        scratch = np.empty((5, max(*columns.shape, FEW_ROWS) + 1), np.int64)
        degrees = np.empty(len(keys), np.int64)
        room = 8 * len(keys) + 4 * len(table.columns)
        found, rows, done = [keys[:0]], [degrees[:0]], 0
        while done < len(keys):
            more = np.empty((room, table.words), np.int64), np.empty(room, np.int64)
            todo, rest = (keys[done:], extents[done:]), degrees[done:]
            step = lower_neighbors(*todo, table.rows, columns, scratch, rest, *more)
            filled = rest[:step].sum()
            found.append(more[0][:filled])
            rows.append(more[1][:filled])
            done += step
        return cls(degrees, np.concatenate(found), np.concatenate(rows), extents)

    @property
    def owners(self) -> NDArray[np.intp]:
        """The position of the concept that each neighbour belongs to."""
        return np.repeat(np.arange(len(self.degrees)), self.degrees)


def short_runs(batches: Iterable[Concepts]) -> Iterator[Concepts]:
    """Runs of concepts whose neighbours take a few megabytes and milliseconds."""
    for batch in batches:
        step = max(16, min(8192, 2**22 // (batch.table.columns.size * batch.table.words + 1)))
        yield from (batch[start : start + step] for start in range(0, len(batch), step))


def count_covers(batches: Iterable[Concepts], total: int, effort: Effort = DEFAULT_EFFORT) -> int:
    """Count the edges among the `total` concepts of `stream_concepts`, in constant memory."""

    def count(run: Concepts) -> tuple[int, int]:
        return len(run), int(np.count_nonzero(Neighbors.of(run).rows >= run.table.min_support))

    done = covers = 0
    for concepts, edges in in_order(count, short_runs(batches), effort.threads):
        done, covers = done + concepts, covers + edges
        effort.progress(done, total)
    return covers


def covering_pairs(concepts: Concepts, effort: Effort = DEFAULT_EFFORT) -> NDArray[np.int32]:
    """edges × 2: the positions of the upper and the lower concept among `find_concepts`' result."""
    index = SetIndex(concepts.keys)

    def link(run: Concepts) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        neighbors = Neighbors.of(run)
        if (frequent := neighbors.rows >= run.table.min_support).all():
            return neighbors.degrees, index.positions(neighbors.keys)
        degrees = np.bincount(neighbors.owners[frequent], minlength=len(run))
        return degrees, index.positions(neighbors.keys[frequent])

    runs, done, edges = [], 0, 0
    for degrees, targets in in_order(link, short_runs([concepts]), effort.threads):
        runs.append((np.arange(done, done + len(degrees), dtype=np.int32), degrees, targets))
        done, edges = done + len(degrees), edges + len(targets)
        effort.progress(done, len(concepts))
        if 12 * edges > MAX_STORED_BYTES:
            raise out_of_memory(f"over {edges:,} covers")
    pairs, filled = np.empty((edges, 2), np.int32), 0
    sides = pairs[:, ::-1] if concepts.table.transposed else pairs
    for sources, degrees, targets in runs:
        sides[filled : filled + len(targets), 0] = np.repeat(sources, degrees)
        sides[filled : filled + len(targets), 1] = targets
        filled += len(targets)
    return pairs
