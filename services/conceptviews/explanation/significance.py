"""Whether rules beat what the same search finds for shuffled targets.

A rule loses to a shuffle whose best rule is at least as good. Shuffling until the h-th loss, at
shuffle T, gives the p-value h / T (Besag and Clifford, 1991). After t shuffles and L < h losses,
T is at least t + h - L. So h / (t + h - L) bounds that p-value from above, and is itself valid
whenever we stop. A rule is shuffled until it has lost h times or its bound is significant, so the
verdicts are those that endless shuffling would give, however many targets there are.
"""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from conceptviews.explanation.beam import Floats
from conceptviews.explanation.subgroups import Search
from conceptviews_shared.fca.effort import Effort

FALSE_DISCOVERY_RATE = 0.05
LOSSES = 10
_FIRST_ROUND = 16
_LARGEST_ROUND = 1024
_USUAL_SHUFFLES = 400
# Where searches are cheap, this much work goes on past the verdict, for smaller p-values.
_SPARE_WORK = 3 * 10**8
_SPARE_SHUFFLES = 10_000


@dataclass(frozen=True, eq=False)
class Claim:
    """The rules for one target. The false discovery rate is held within each family."""

    family: str
    search: Search
    target_size: int
    qualities: Floats


@dataclass(frozen=True, eq=False)
class Judgement:
    p_values: Floats
    significant: NDArray[np.bool_]
    chance_qualities: Floats


def benjamini_hochberg(p_values: Floats, rate: float) -> float:
    """The p-value up to which hypotheses are rejected: rate × rejected / all."""
    limits = rate * np.arange(1, len(p_values) + 1) / len(p_values)
    return float(limits[np.sort(p_values) <= limits].max(initial=0))


@dataclass(frozen=True, eq=False)
class _Group:
    """The rules for the targets of one search and one size, which share their shuffles."""

    search: Search
    size: int
    rules: NDArray[np.int64]


class _Tally:
    """Every rule's record against the shuffles so far."""

    def __init__(self, qualities: Floats) -> None:
        self.qualities = qualities
        self.losses = np.zeros(len(qualities), np.int64)
        self.p_values = np.ones(len(qualities))
        self.chance_qualities = np.zeros(len(qualities))

    def play(self, ranks: NDArray[np.int32], before: int, group: _Group) -> None:
        """A round of shuffles, for a group that has had `before` of them."""
        rules = group.rules[self.losses[group.rules] < LOSSES]
        bar = self.qualities[rules].min() if before else 0.0
        best = group.search.best_qualities(group.search.first_rows(group.size, ranks), bar)
        if not before:
            self.chance_qualities[rules] = best.mean()
        running = self.losses[rules, None] + (best >= self.qualities[rules, None]).cumsum(axis=1)
        self.losses[rules] = running[:, -1].clip(max=LOSSES)
        seen = before + np.minimum((running < LOSSES).sum(axis=1) + 1, len(best))
        self.p_values[rules] = LOSSES / (seen + LOSSES - self.losses[rules])


def judge(claims: Sequence[Claim], classes: int, seed: int, effort: Effort) -> list[Judgement]:
    """A target's p-value is its best rule's, and its other rules must meet the same limit."""
    owners = np.repeat(np.arange(len(claims)), [len(claim.qualities) for claim in claims])
    rules_of = np.split(np.arange(len(owners)), np.searchsorted(owners, range(1, len(claims))))
    families = np.unique([claim.family for claim in claims], return_inverse=True)[1]
    sharing: dict[tuple[Search, int], list[int]] = defaultdict(list)
    for claim, rules in zip(claims, rules_of, strict=True):
        sharing[claim.search, claim.target_size].extend(rules)
    groups = [_Group(*key, np.array(rules, np.int64)) for key, rules in sharing.items()]
    spare = min(_SPARE_SHUFFLES, _SPARE_WORK / sum(group.search.work for group in groups))

    tally = _Tally(np.concatenate([claim.qualities for claim in claims]))
    random, done = np.random.default_rng(seed), 0
    with ThreadPoolExecutor(effort.threads) as threads:
        while True:
            of_targets = np.ones(len(claims))
            np.minimum.at(of_targets, owners, tally.p_values)
            limits = _limits(of_targets, families)[owners]
            # P-values only fall and limits only rise, so a group that leaves never comes back.
            goals = np.minimum(limits, LOSSES / (spare + LOSSES))
            undecided = (tally.losses < LOSSES) & (tally.p_values > goals)
            if not (groups := [group for group in groups if undecided[group.rules].any()]):
                break
            count = min(max(_FIRST_ROUND, done // 8), _LARGEST_ROUND)
            ranks = random.permuted(np.tile(np.arange(classes, dtype=np.int32), (count, 1)), axis=1)
            list(threads.map(partial(tally.play, ranks, done), groups))
            done += count
            effort.progress(done / (done + _USUAL_SHUFFLES), 1)

    significant = tally.p_values <= limits
    return [
        Judgement(tally.p_values[rules], significant[rules], tally.chance_qualities[rules])
        for rules in rules_of
    ]


def _limits(p_values: Floats, families: NDArray[np.intp]) -> Floats:
    """The largest significant p-value in each target's family.

    Two families at 5% each would find something in pure noise one time in ten. So nothing counts
    unless some family has a discovery at its share of the rate.
    """
    members = [p_values[families == family] for family in range(families.max() + 1)]
    if not any(benjamini_hochberg(each, FALSE_DISCOVERY_RATE / len(members)) for each in members):
        return np.zeros(len(p_values))
    return np.array([benjamini_hochberg(each, FALSE_DISCOVERY_RATE) for each in members])[families]
