"""What a view's counts would be by chance."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from conceptviews.lattice.results import Tally
from conceptviews_shared.fca.concepts import count_concepts
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.effort import Effort

Cell = TypeVar("Cell", bound=np.generic)


def shuffled(class_view: NDArray[Cell], seed: int, spared: Sequence[int] = ()) -> NDArray[Cell]:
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
