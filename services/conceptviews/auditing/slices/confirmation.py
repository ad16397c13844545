"""The test of a slice, on objects that had no part in finding it."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.stats import hypergeom

from conceptviews.auditing.slices.conditions import CLASS, Condition, Values, extent
from conceptviews.auditing.slices.label_noise import p_of_label_noise
from conceptviews.auditing.slices.outcomes import Flags, Floats, Indices, class_rates
from conceptviews.auditing.slices.remainder import Remainders
from conceptviews.auditing.slices.search import MOST_CANDIDATES, Candidate

LEVEL = 0.05
# With very many objects, a difference that nobody would act on is significant too.
LEAST_RATIO = 1.5
SMALLEST_P = 1e-300


def exact_p_value(members: Flags, hit: Flags, own: Indices) -> float:
    """The chance of as many hits among the members, were each class's hits dealt out at random."""
    sizes, hits, drawn = (np.bincount(own, each).astype(int) for each in (None, hit, members))
    chances = [
        hypergeom.pmf(np.arange(min(hits[at], drawn[at]) + 1), sizes[at], hits[at], drawn[at])
        for at in np.flatnonzero(hits * drawn)
    ]
    tail = reduce(np.convolve, chances, np.ones(1))[np.count_nonzero(members & hit) :].sum()
    return float(np.clip(tail, SMALLEST_P, 1))


def holm(p_values: Floats) -> Floats:
    """Adjusted so that the chance of any false finding among them is at most the level."""
    order, adjusted = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


@dataclass(frozen=True)
class Trial:
    p_value: float
    worthwhile: bool
    """Whether the difference is large, and each condition adds to it."""


def try_slice(candidate: Candidate, values: Values, remainders: Remainders) -> Trial:
    outcomes, masks = remainders.outcomes, {}
    counted = np.ones(len(outcomes), bool)
    for each in candidate.conditions:
        masks[each] = each.holds(values)
        if each.source.decides:
            remainder, sound = remainders.of(
                values[each.source].astype(np.float32), candidate.target
            )
            masks[each], counted = _as_many(each, masks[each], remainder, values), counted & sound
    hit, own = outcomes.into(candidate.target)[counted], outcomes.own[counted]

    def within(*conditions: Condition) -> Flags:
        return np.logical_and.reduce([counted, *(masks[each] for each in conditions)])[counted]

    if not (members := within(*candidate.conditions)).any():
        return Trial(1.0, False)
    inside, expected = hit[members].sum(), class_rates(own, hit)[members].sum()
    as_stated = extent(candidate.conditions, values)[counted]
    trial = Trial(
        max(exact_p_value(members, hit, own), exact_p_value(as_stated, hit, own)),
        inside * (hit.sum() - expected) >= LEAST_RATIO * expected * (hit.sum() - inside),
    )
    errors = np.flatnonzero(counted)[as_stated & hit]
    doubtful = candidate.decides and remainders.lie_beyond_the_cloud(errors)
    if doubtful and p_of_label_noise(outcomes, errors) > LEVEL / (2 * MOST_CANDIDATES):
        return replace(trial, worthwhile=False)
    for each in (telling := [each for each in candidate.conditions if each.source != CLASS]):
        wider = within(*(other for other in candidate.conditions if other != each))
        if telling[1:] and exact_p_value(members[wider], hit[wider], own[wider]) > LEVEL:
            return replace(trial, worthwhile=False)
    return trial


def _as_many(condition: Condition, holds: Flags, remainder: Floats, values: Values) -> Flags:
    """From each class as many objects as meet the condition, chosen by their remainder."""
    feature, own = values[condition.source], values[CLASS]
    if holds.any() and feature[holds].mean() > feature.mean():
        remainder = -remainder
    order, ranks = np.lexsort([remainder, own]), np.empty(len(own), np.int64)
    ranks[order] = np.arange(len(own)) - np.searchsorted(own[order], own[order])
    return ranks < np.bincount(own, holds)[own]
