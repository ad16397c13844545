"""Irreducible objects and attributes, and the reduced context (Ganter and Wille 1999, 1.2)."""

import numpy as np

from conceptviews_shared.fca.bitsets import Bitsets, Flags, Indices, first_of_each, full_set, sizes
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.effort import DEFAULT_EFFORT, Effort, in_order
from conceptviews_shared.fca.kernels.derive import mark_irreducible

_SETS_PER_RUN = 512


def irreducible_attributes(context: FormalContext, effort: Effort = DEFAULT_EFFORT) -> Indices:
    """One attribute for each meet-irreducible concept: its extent is no intersection of others'."""
    return _irreducible(context.columns, len(context.objects), effort)


def irreducible_objects(context: FormalContext, effort: Effort = DEFAULT_EFFORT) -> Indices:
    """One object for each join-irreducible concept."""
    return _irreducible(context.rows, len(context.attributes), effort)


def reduced(context: FormalContext, effort: Effort = DEFAULT_EFFORT) -> FormalContext:
    """The smallest context with the same lattice."""
    objects = irreducible_objects(context, effort)
    return context.subcontext(objects, irreducible_attributes(context, effort))


def _irreducible(all_sets: Bitsets, elements: int, effort: Effort) -> Indices:
    kept = first_of_each(all_sets)
    kept = kept[np.argsort(-sizes(all_sets[kept]), kind="stable")]
    sets, everything = all_sets[kept], full_set(elements)
    marks: Flags = np.empty(len(sets), np.bool_)

    def mark(start: int) -> int:
        run = marks[start : start + _SETS_PER_RUN]
        mark_irreducible(sets, everything, everything.copy(), start, run)
        return start + len(run)

    for done in in_order(mark, range(0, len(sets), _SETS_PER_RUN), effort.threads):
        effort.progress(done, len(sets))
    return np.sort(kept[marks])
