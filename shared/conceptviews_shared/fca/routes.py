"""Edges that step round the nodes in their way, so that none seems to end where it does not.

Points are complex numbers, x + iy. The layout keeps the nodes of a layer at one height and over
four radii apart, so there is always room to pass between two of them.
"""

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.layout import RADIUS

_TOO_NEAR = RADIUS + 3
_BERTH = 2 * RADIUS


def route(upper: complex, lower: complex, nodes: NDArray[np.complex128]) -> list[complex]:
    """The corners of a line from `upper` down to `lower` that keeps off all other `nodes`.

    >>> route(0j, 100j, np.array([0j, 2 + 50j, 100j]))
    [0j, (-12+50j), 100j]
    """
    others = nodes[(nodes != upper) & (nodes != lower)]
    along = (others - upper) / (lower - upper)
    distances = np.abs((along - along.real.clip(0, 1)) * (lower - upper))
    if distances.min(initial=np.inf) >= _TOO_NEAR:
        return [upper, lower]
    nearest = distances.argmin()
    obstacle = complex(others[nearest])
    # A flat line grazes the layer in which it starts or ends, unless it first steps out of it.
    if obstacle.imag == upper.imag:
        corner = upper + _BERTH * 1j
    elif obstacle.imag == lower.imag:
        corner = lower - _BERTH * 1j
    else:
        corner = obstacle + (_BERTH if along[nearest].imag > 0 else -_BERTH)
    return route(upper, corner, others)[:-1] + route(corner, lower, others)
