"""Whether two views without names can be of the same objects, row for row."""

import numpy as np

from conceptviews.auditing.slices.outcomes import Floats, Indices
from conceptviews.auditing.slices.residuals import class_means, unit_rows
from conceptviews_shared.views.view import View

_COMPARED_OBJECTS, _FEWEST_OBJECTS = 1000, 300
_SHUFFLES = 20
_STANDARD_ERRORS = 4


def unrelated_rows(old: View, new: View, labels: Indices) -> bool:
    """Whether the rows are no more alike than they would be if shuffled within each class.

    Two test sets that are sorted by class may have the same labels in every row. But any two models
    agree somewhat on which objects of a class are alike (Mantel's test). False if it cannot tell.
    """
    random = np.random.default_rng(0)
    rows = np.sort(np.lexsort([random.random(len(labels)), labels])[:_COMPARED_OBJECTS])
    classes, own = np.unique(labels[rows], return_inverse=True)
    if len(rows) - len(classes) < _FEWEST_OBJECTS:
        return False
    by_class = np.argsort(own, kind="stable")
    ours, theirs = (_cosines(view.take(rows).activations, own) for view in (old, new))
    ours = ours[np.ix_(by_class, by_class)]

    def likeness(order: Indices) -> float:
        return float(np.vdot(ours, theirs[order][:, order]))

    shuffled = [likeness(np.lexsort([random.random(len(own)), own])) for _ in range(_SHUFFLES)]
    reach = np.mean(shuffled) + _STANDARD_ERRORS * np.std(shuffled)
    return bool(np.ptp(shuffled) > 1e-6 and likeness(by_class) < reach)


def _cosines(activations: Floats, own: Indices) -> Floats:
    rows = activations.astype(np.float64)
    rows -= class_means(rows, own, own.max() + 1)[own]
    varying = rows.std(axis=0) > 1e-5 * np.abs(activations).max(axis=0)
    units = unit_rows(unit_rows(rows[:, varying].T).T)
    return units @ units.T
