"""Folds, halves and shuffles that keep each independent unit together."""

from collections.abc import Iterator

import numpy as np

from conceptviews_shared.stats.arrays import Flags, Indices, members_of
from conceptviews_shared.stats.rates import class_rates
from conceptviews_shared.stats.units import Units

# Units trade outcomes only with those whose size is within this factor of their own.
_SIZE_STEP = 1.5
_ENOUGH_UNITS = 10


def folds(units: Units, strata: np.ndarray, count: int, seed: int) -> Indices:
    """The fold of each row, such that each fold gets an equal part of every stratum.

    This does the job of scikit-learn's `StratifiedGroupKFold`, whose loop over the groups takes
    minutes for a million. A unit counts for its rarest stratum, and units are dealt out by size.
    """
    _, strata, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    rarest = np.full(units.count, len(sizes))
    np.minimum.at(rarest, units.ids, sizes.argsort(kind="stable").argsort()[strata])
    random = np.random.default_rng(seed)
    order = np.lexsort([random.random(units.count), _size_bins(units), rarest])
    fold = np.empty(units.count, np.int64)
    fold[order] = np.arange(units.count) % count
    return fold[units.ids]


def halves(units: Units, strata: np.ndarray, seed: int) -> tuple[Indices, Indices]:
    """The rows of two folds."""
    fold = folds(units, strata, 2, seed)
    return np.flatnonzero(fold == 0), np.flatnonzero(fold == 1)


def shuffled_outcomes(
    outcome: Flags, classes: Indices, units: Units, count: int, random: np.random.Generator
) -> Flags:
    """The outcome dealt out anew in each of `count` rows, with as many true values in each class.

    Each unit gets the outcomes of another of the same main class and about the same size. A unit
    may hold several classes with different rates, so what moves is each row's place between 0 and 1
    in its class, where the true values come first.
    """
    shuffles = np.tile(outcome, (count, 1))
    if units.are_rows:
        for rows in members_of(classes):
            if hits := np.count_nonzero(outcome[rows]):
                # Taking the lowest of random keys is several times as fast as permuting.
                keys = random.random((count, len(rows)))
                shuffles[:, rows] = keys <= np.partition(keys, hits - 1)[:, hits - 1, None]
        return shuffles
    template = outcome[np.lexsort([~outcome, classes])]
    for at, places in enumerate(_traded(outcome, classes, units, count, random)):
        shuffles[at, np.argsort(classes + places)] = template
    return shuffles


def _traded(
    outcome: Flags, classes: Indices, units: Units, count: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    bins, draws = _size_bins(units), random.random(units.count)[units.ids]
    # If large units fail more than small ones, every shuffle would show that, and it would hide
    # all other slices. So places are taken among units of like size, as far as there are enough.
    cells = classes * (bins.max() + 1) + bins[units.ids]
    alike = np.bincount(cells, 1 / units.sizes[units.ids])[cells]
    rates = class_rates(classes, outcome)
    rates += alike / (alike + _ENOUGH_UNITS) * (class_rates(cells, outcome) - rates)
    order = np.lexsort([random.random(len(outcome)), classes, units.ids])
    places = np.where(outcome, draws * rates, rates + draws * (1 - rates))[order]
    starts, owners = np.cumsum(units.sizes) - units.sizes, units.ids[order]
    along = (np.arange(len(order)) - starts[owners] + 0.5) / units.sizes[owners]
    blocks = classes[order][starts + units.sizes // 2] * (bins.max() + 1) + bins
    by_block, donors = np.argsort(blocks, kind="stable"), np.empty(units.count, np.int64)
    for _ in range(count):
        donors[by_block] = np.argsort(blocks + random.random(units.count))
        donor, traded = donors[owners], np.empty(len(order))
        traded[order] = places[starts[donor] + (along * units.sizes[donor]).astype(np.int64)]
        yield traded


def _size_bins(units: Units) -> Indices:
    return (np.log(units.sizes) / np.log(_SIZE_STEP)).astype(np.int64)
