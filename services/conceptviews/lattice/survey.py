"""A view's lattice as a whole: its counts (the paper's Table 9), icebergs and a diagram.

Each count has a baseline, which is the same count after each neuron is shuffled among the classes.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from conceptviews.lattice.results import Compared, IcebergLevel, Survey, Tally
from conceptviews_shared.fca.concepts import count_concepts
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import line_diagram
from conceptviews_shared.fca.drawing import Diagram
from conceptviews_shared.fca.effort import Effort
from conceptviews_shared.fca.reduction import irreducible
from conceptviews_shared.views.symbolic import SymbolicView

ICEBERG_SHARES = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05)
WHOLE_UP_TO = 80
STABLE_NODES = 36
RANKED_ICEBERG = 20_000


def shuffled(class_view: np.ndarray, seed: int, spared: Sequence[int] = ()) -> np.ndarray:
    """classes × neurons, with each neuron's values dealt out again to all but the `spared` classes.

    Every attribute keeps its density, and the scale its negations and order. Only what neurons
    have in common is lost.
    """
    others = np.setdiff1d(np.arange(len(class_view)), spared)
    random = class_view.copy()
    random[others] = np.random.default_rng(seed).permuted(class_view[others], axis=0)
    return random


def tally(context: FormalContext, effort: Effort, min_support: int = 0) -> Tally:
    count = count_concepts(context, min_support, effort)
    return Tally(value=count.concepts, complete=count.complete)


def class_context(
    view: SymbolicView, classes: Sequence[str], *, positive_only: bool = False
) -> FormalContext:
    attributes = view.attribute_names(positive_only=positive_only)
    incidence = view.incidence(view.classes, positive_only=positive_only)
    return FormalContext(classes, attributes, incidence)


def one_bit_view(symbolic: SymbolicView, dichotomic: SymbolicView) -> SymbolicView:
    """The view for a diagram. A graded scale's low levels, true of most, would fill it."""
    return symbolic if symbolic.levels == 2 else dichotomic


def _with_baseline(
    view: SymbolicView, classes: Sequence[str], seed: int, *, positive_only: bool = False
) -> list[FormalContext]:
    """The context of the view, and that of its shuffled twin."""
    both = view, replace(view, classes=shuffled(view.classes, seed))
    return [class_context(each, classes, positive_only=positive_only) for each in both]


def _concepts(both: list[FormalContext], effort: Effort, min_support: int = 0) -> Compared:
    view, random = (tally(each, effort, min_support) for each in both)
    return Compared(view=view, random=random)


def side_effort(effort: Effort) -> Effort:
    """A tenth of the budget, for each iceberg and for ranking, which costs ten times a count."""
    return replace(effort, budget=max(1, effort.budget // 10))


def icebergs(both: list[FormalContext], effort: Effort) -> list[IcebergLevel]:
    """Count at falling supports until the budget stops one, from the last with one concept on."""
    levels: list[IcebergLevel] = []
    supports = {math.ceil(share * len(both[0].objects)) for share in ICEBERG_SHARES}
    for min_support in sorted(supports, reverse=True):
        concepts = _concepts(both, side_effort(effort), min_support)
        if concepts.view.complete and concepts.view.value == 1:
            levels.clear()
        levels.append(IcebergLevel(min_support=min_support, concepts=concepts))
        if not concepts.view.complete:
            break
    return levels


def overview(context: FormalContext, levels: Sequence[IcebergLevel], effort: Effort) -> Diagram:
    """The whole lattice if it can be ranked, and otherwise a large iceberg."""
    count, min_support = tally(context, side_effort(effort)), 0
    if not count.complete:
        counted = [level for level in levels if level.concepts.view.complete]
        small = [level for level in counted if level.concepts.view.value <= RANKED_ICEBERG]
        count, min_support = small[-1].concepts.view, small[-1].min_support
    max_nodes = WHOLE_UP_TO if count.value <= WHOLE_UP_TO else STABLE_NODES
    return line_diagram(context, min_support, max_nodes, effort, concepts=count.value)


def survey(
    symbolic: SymbolicView, drawn: SymbolicView, classes: Sequence[str], seed: int, effort: Effort
) -> Survey:
    """`drawn` is the one-bit view that gives the icebergs and the diagram."""
    whole = _with_baseline(symbolic, classes, seed)
    positive = _with_baseline(drawn, classes, seed, positive_only=True)
    concepts, levels = _concepts(whole, effort), icebergs(positive, effort)
    view, random = (Tally(value=len(irreducible(c.crosses.transposed, effort))) for c in whole)
    return Survey(
        scale=symbolic.scale,
        attributes=len(whole[0].attributes),
        concepts=concepts,
        positive_concepts=_concepts(positive, effort) if symbolic.negated else concepts,
        meet_irreducibles=Compared(view=view, random=random),
        drawn_scale=drawn.scale,
        icebergs=levels,
        diagram=overview(positive[0], levels, effort),
    )
