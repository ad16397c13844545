"""How a symbolic view predicts: the class whose symbols match the object's best."""

import numpy as np

from conceptviews_shared.views.hamming import nearest_hamming
from conceptviews_shared.views.nearest import Nearest, nearest_cosine
from conceptviews_shared.views.symbolic import SymbolicView


def matching_classes(view: SymbolicView) -> Nearest:
    """By cosine with the centred class rows on the graded scale, and otherwise by Hamming."""
    if view.scale == "graded":
        return nearest_cosine(view.objects, view.classes - np.mean(view.classes, 1, keepdims=True))
    return nearest_hamming(view.objects, view.classes)
