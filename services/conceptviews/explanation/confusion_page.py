"""A confused pair in symbols: the neurons that separate it, and its local lattice."""

from collections.abc import Sequence

import numpy as np

from conceptviews.explanation.confusions import Gap, mean_row
from conceptviews.explanation.neuron_results import Confusion
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.diagram import line_diagram
from conceptviews_shared.views.symbolic import SymbolicView
from conceptviews_shared.views.view import View

# At most 16 concepts, which can still be read.
LOCAL_ROWS = 4


def confusion_of(
    view: View, dichotomic: SymbolicView, pair: tuple[int, int], gaps: Sequence[Gap]
) -> Confusion:
    if gaps:
        pair = gaps[0].mistake.own, gaps[0].mistake.rival
    first, second = dichotomic.classes[list(pair)] > 0
    return Confusion(
        classes=pair,
        only_first=np.flatnonzero(first & ~second).tolist(),
        only_second=np.flatnonzero(second & ~first).tolist(),
        both=np.flatnonzero(first & second).tolist(),
        mistakes=[gap.mistake for gap in gaps],
        lattice=line_diagram(local_context(view, dichotomic, pair, gaps)),
    )


def local_context(
    view: View, dichotomic: SymbolicView, pair: tuple[int, int], gaps: Sequence[Gap]
) -> FormalContext:
    """The pair, what most of its confused objects have, and the classes nearest to the pair."""
    confused = [gap for gap in gaps if gap.mistake.count]
    distances = sum((dichotomic.classes != dichotomic.classes[at]).sum(axis=1) for at in pair)
    nearest = [at for at in np.argsort(distances, kind="stable") if at not in pair]
    classes = [*pair, *nearest][: LOCAL_ROWS - len(confused)]
    typical = [mean_row(dichotomic.objects, gap.objects) > 0.5 for gap in confused]
    names = [view.classes[at] for at in classes]
    names += [f"[mistakes on {view.classes[gap.mistake.own]}]" for gap in confused]
    rows = np.vstack([dichotomic.classes[classes], *typical])
    context = FormalContext(names, dichotomic.attribute_names(), dichotomic.incidence(rows))
    return context.subcontext(attributes=np.flatnonzero(context.incidence.any(axis=0)))
