"""The paper's tree surrogate: fitted on the class view, one sample a class."""

import math
import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from conceptviews_shared.views.nearest import Nearest
from conceptviews_shared.views.view import row_blocks

MAX_CLASSES = 2_500
_MAX_WORK = 10**8
_TINY = 1e-3


def tree_classes(objects: NDArray, classes: NDArray, seed: int) -> Nearest:
    """The class in each object's leaf. Classes with equal rows share a leaf, which is a tie.

    With one sample a class, every split has the same Gini impurity. Weighing all neurons at each
    node then buys nothing, and costs classes³ × neurons, hours for ImageNet. So a large view draws
    only as many neurons a node as _MAX_WORK allows.
    """
    # scikit-learn takes values within 1e-7 for equal, so tiny weights are magnified, exactly.
    peak = float(np.abs(classes).max())
    exponent = -math.frexp(peak)[1] if peak < _TINY else 0

    def visible(rows: NDArray) -> NDArray:
        return np.ldexp(np.clip(rows, -peak, peak), exponent) if exponent else rows

    classes = visible(classes)
    drawn = int(np.clip(_MAX_WORK // len(classes) ** 3, 1, classes.shape[1]))
    tree = DecisionTreeClassifier(max_features=drawn, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        tree.fit(classes, np.arange(len(classes)))
    leaves, lowest, sharing = np.unique(tree.apply(classes), return_index=True, return_counts=True)
    reached = [tree.apply(visible(objects[block])) for block in row_blocks(*objects.shape)]
    place = np.searchsorted(leaves, np.concatenate(reached))
    return Nearest(lowest[place], sharing[place] > 1)
