"""How the confirmed slices lie within each other."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from conceptviews.auditing.results import DRAWN_SLICES
from conceptviews.auditing.slices.conditions import FEWEST_MEMBERS
from conceptviews.auditing.slices.outcomes import Flags, Outcomes
from conceptviews.auditing.slices.slices import Discovery
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import distinct, draw
from conceptviews_shared.fca.drawing import Diagram, Side
from conceptviews_shared.views.view import UNLABELLED


def condition_extents(found: Discovery, outcomes: Outcomes) -> dict[str, Flags]:
    """For each condition of any slice, the objects that meet it."""
    conditions = (each for group in found.groups for each in group.conditions)
    return {each.in_words(outcomes.classes): each.holds(found.values) for each in conditions}


def slice_lattice(found: Discovery, outcomes: Outcomes) -> Diagram:
    """Of the first slices, and the meets of two where enough objects lie in both."""
    groups, labelled = found.groups[:DRAWN_SLICES], outcomes.own != UNLABELLED
    conditions = condition_extents(replace(found, groups=groups), outcomes)
    table = np.column_stack(list(conditions.values()))[labelled]
    # Objects that meet the same conditions count as one, so that there are few to draw from.
    _, firsts, kind = np.unique(np.packbits(table, axis=1), True, True, axis=0)
    sizes, errors = np.bincount(kind), np.bincount(kind, outcomes.hit[labelled])
    slices = [group.members[labelled][firsts] for group in groups]
    meets = [a & b for a, b in combinations(slices, 2) if sizes[a & b].sum() >= FEWEST_MEMBERS]
    extents = distinct(np.array([sizes > 0, *slices, *meets[:DRAWN_SLICES]]))

    def describe(extent: Flags) -> Side:
        ids = [f"s{at}" for at, each in enumerate(slices, 1) if (each == extent).all()]
        size = sizes[extent].sum()
        lines = [*ids, f"{errors[extent].sum() / size:.0%} of {size:,} wrong"]
        return Side(size=len(lines), names=lines, introduced=len(lines), label=lines)

    context = FormalContext([*map(str, firsts)], list(conditions), table[firsts])
    return draw(context, extents, concepts=len(extents), describe=describe)
