"""Whether rows without a label have none of the classes, or were not labelled.

That is open only where no row has several labels. A model scores rows that have none of its classes
lower than the others, and rows that nobody labelled about alike.
"""

from typing import NamedTuple

import numpy as np

from conceptviews_shared.records import Notice

# The chance that such a row scores below a labelled one, from which its scores count as lower.
_LOWER, _STANDARD_ERRORS = 0.7, 4


class EmptyLabels(NamedTuple):
    mean_none: bool = False
    notices: tuple[Notice, ...] = ()


def read_empty_labels(
    empty: np.ndarray, labelled: np.ndarray, *, are_zeros: bool, sigmoids: bool
) -> EmptyLabels:
    """Decide from the highest score of each row without a label, and of each with one.

    The scores count from the threshold, so that below 0 a multi-label model would give no label.

    Args:
        are_zeros: Whether the lack is written out, as zeros or as an empty list.
        sigmoids: Whether each class is known to have a probability of its own.
    """
    if not (len(empty) and len(labelled)):
        return EmptyLabels()
    ordered, pairs = np.sort(empty), len(empty) * len(labelled)
    below = sum(ordered.searchsorted(labelled, side).sum() for side in ("left", "right")) / 2
    # Mann and Whitney's statistic, as a share of the pairs.
    lower, error = below / pairs, np.sqrt((len(empty) + len(labelled) + 1) / 12 / pairs)
    is_lower = lower >= max(_LOWER, 0.5 + _STANDARD_ERRORS * error)
    if not sigmoids:  # Logits that lie all on one side of the threshold do not decide by it.
        mean_none = bool(are_zeros and is_lower and empty.min() < 0 <= labelled.max())
    else:
        mean_none = bool(lower + _STANDARD_ERRORS * error >= _LOWER if are_zeros else is_lower)
    reading = (
        "having none of the classes, so the view is multi-label. If they were not labelled, "
        "remove them"
        if mean_none
        else "not labelled. If they have none of the classes, make a `View` with `multilabel=True`"
    )
    message = f"Rows without a label: {len(empty):,}. They count as {reading}."
    is_open = bool(mean_none or are_zeros or is_lower)
    return EmptyLabels(mean_none, (Notice(code="labels", message=message),) * is_open)
