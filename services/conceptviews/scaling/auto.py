"""Choosing the simplest scale that is faithful."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

from conceptviews.scaling.results import FAITHFUL
from conceptviews.scaling.scale import Scale
from conceptviews_shared.views.view import View


@dataclass(frozen=True)
class Choice:
    scale: Scale
    reason: str
    faithful: bool = True


def simplest_faithful(scales: Sequence[Scale], fitting: View) -> Choice:
    """The first scale that reaches FAITHFUL, or else the best.

    It must do so by a standard error: of many scales, the first to pass often passes by luck.
    """
    needed = FAITHFUL + sqrt(FAITHFUL * (1 - FAITHFUL) / len(fitting.activations))
    fidelities = []
    for scale in scales:
        fidelities.append(scale.fidelity(fitting))
        if fidelities[-1] >= needed:
            return Choice(scale, f"It is the simplest whose fidelity clearly reaches {FAITHFUL}.")
    return Choice(
        scales[fidelities.index(max(fidelities))],
        f"No scale's fidelity clearly reaches {FAITHFUL}, and this one's is the highest.",
        faithful=max(fidelities) >= FAITHFUL,
    )
