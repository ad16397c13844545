"""A class that draws the errors of many others.

A narrow layer may keep nothing of a shortcut but the wrong answer, and then no slice can be told
from the errors themselves. What still shows is that they all go to one class.
"""

import numpy as np
from scipy.stats import binom

from conceptviews.auditing.results import Sink
from conceptviews.auditing.slices.confirmation import LEVEL
from conceptviews.auditing.slices.outcomes import Indices
from conceptviews_shared.views.view import UNLABELLED, View

_LEAST_RATIO = 2


def find_sink(view: View, errors: Indices) -> Sink | None:
    """By chance, each of these errors goes to any other class alike, or by the classes' sizes."""
    assert view.labels is not None
    own, taken_for, classes = view.labels[errors], view.predictions[errors], len(view.classes)
    target = int(np.bincount(taken_for, minlength=1).argmax())
    drawn, others = errors[taken_for == target], own[own != target]
    sources = np.bincount(view.labels[drawn], minlength=1)
    # Errors that are mostly of one class are a confusion of two.
    if not len(drawn) or 2 * sources.max() > len(drawn):
        return None
    sizes = np.bincount(view.labels[view.labels != UNLABELLED], minlength=classes)
    chance = np.maximum(sizes[target] / (sizes.sum() - sizes[others]), 1 / (classes - 1)).mean()
    p_value = classes * binom.sf(len(drawn) - 1, len(others), chance)
    if p_value > LEVEL or len(drawn) < _LEAST_RATIO * chance * len(others):
        return None
    logits = view.logits_of(drawn)
    margins = logits[:, target] - logits[np.arange(len(drawn)), view.labels[drawn]]
    return Sink(
        name=view.classes[target],
        errors=drawn[np.argsort(-margins, kind="stable")].tolist(),
        among=len(errors),
        from_classes=np.count_nonzero(sources),
        expected=chance * len(others),
        p_value=p_value,
    )
