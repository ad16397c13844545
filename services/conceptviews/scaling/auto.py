"""Choosing the simplest scale that is faithful."""

from collections.abc import Sequence

from conceptviews.scaling.scale import Scale
from conceptviews_shared.views.view import View

FAITHFUL = 0.85


def simplest_faithful(scales: Sequence[Scale], fitting: View) -> tuple[Scale, bool]:
    """The first scale that reaches FAITHFUL, or else the best, and whether it does reach it."""
    fidelities = []
    for scale in scales:
        fidelities.append(scale.fidelity(fitting))
        if fidelities[-1] >= FAITHFUL:
            return scale, True
    return scales[fidelities.index(max(fidelities))], False
