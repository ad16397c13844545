"""Whether errors differ at all from the right answers that they are mistaken for.

A saturated layer has a cluster for each answer, and little else. Its errors then lie far from
their class's cloud, and share nothing but the wrong answer, as labels changed at random would.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.stats import chi2

from conceptviews.auditing.slices.outcomes import Indices, Outcomes

_MOST_ERRORS, _MOST_PARTNERS = 200, 2000


def p_of_label_noise(outcomes: Outcomes, errors: Indices) -> float:
    """The chance of so steady a difference, were labels drawn from the logits alone.

    Each error is paired with an object that truly has the class, at much the same logits. Either
    could then have been the error, so their difference has a random sign. The squared length of
    the differences' sum is held against a chi-square with that mean and variance.
    """
    view, errors = outcomes.view, errors[:_MOST_ERRORS]
    partners = np.flatnonzero(~outcomes.hit & np.isin(outcomes.own, outcomes.taken_for[errors]))
    if len(partners := partners[:_MOST_PARTNERS]) < len(errors):
        return 0.0
    ours, theirs = (view.logits_of(rows) for rows in (errors, partners))
    costs = cdist(ours - ours.mean(1, keepdims=True), theirs - theirs.mean(1, keepdims=True))
    pairs = view.activations[errors], view.activations[partners[linear_sum_assignment(costs)[1]]]
    differences = np.subtract(*pairs, dtype=float) / (np.vstack(pairs).std(axis=0) + 1e-30)
    products = differences @ differences.T
    mean, variance = products.trace(), 4 * np.square(np.triu(products, 1)).sum()
    if not variance:
        return 1.0
    return float(chi2.sf(products.sum() * 2 * mean / variance, 2 * mean**2 / variance))
