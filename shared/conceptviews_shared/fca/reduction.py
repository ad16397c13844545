"""Irreducible objects and attributes, and the reduced context (Ganter and Wille 1999, 1.2)."""

import numpy as np

from conceptviews_shared.fca.bitsets import Flags, Indices
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.crosses import Crosses
from conceptviews_shared.fca.effort import DEFAULT_EFFORT, Effort, in_order
from conceptviews_shared.fca.table import derive

_SETS_PER_RUN = 256


def reduced(context: FormalContext, effort: Effort = DEFAULT_EFFORT) -> FormalContext:
    """The smallest context with the same lattice."""
    rows, columns = context.crosses, context.crosses.transposed
    return context.subcontext(irreducible(rows, effort), irreducible(columns, effort))


def irreducible(crosses: Crosses, effort: Effort = DEFAULT_EFFORT) -> Indices:
    """The first of each row that is smaller than the intersection of its proper supersets.

    Of objects, these give the join-irreducible concepts, and of attributes the meet-irreducible.
    """
    kept = crosses.first_of_each()
    kept = kept[np.argsort(-crosses.sizes[kept], kind="stable")]
    ordered = crosses.of_rows(kept)
    sets, holders, elements = ordered.bits, ordered.transposed.bits, crosses.shape[1]

    def mark(start: int) -> Flags:
        run = sets[start : start + _SETS_PER_RUN]
        own = np.arange(start, start + len(run))
        supersets = derive(run, holders, start + len(run))  # Larger sets come earlier.
        supersets[own - start, own >> 6] ^= 1 << (own & 63)
        return np.asarray((derive(supersets, sets, elements) != run).any(axis=1))

    marks = [np.empty(0, np.bool_)]
    for run_marks in in_order(mark, range(0, len(sets), _SETS_PER_RUN), effort.threads):
        effort.progress(len(marks) * _SETS_PER_RUN, len(sets))
        marks.append(run_marks)
    return np.sort(kept[np.concatenate(marks)])
