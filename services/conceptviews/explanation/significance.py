"""Whether rules beat what the same search finds for shuffled targets.

A rule loses to a shuffle whose best rule is at least as good. Shuffling until the h-th loss, at
shuffle T, gives the p-value h / T (Besag and Clifford, 1991). After t shuffles and L < h losses,
T is at least t + h - L. So h / (t + h - L) bounds that p-value from above, and is itself valid
whenever we stop. A rule is shuffled until it has lost h times or its bound is significant, so the
verdicts are those that endless shuffling would give, however many targets there are.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from conceptviews.explanation.beam import Floats
from conceptviews.explanation.subgroups import Search

FALSE_DISCOVERY_RATE = 0.05
LOSSES = 10
_FIRST_ROUND = 16
_LARGEST_ROUND = 4096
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
    chance_quality: float


def benjamini_hochberg(p_values: Floats, rate: float) -> float:
    """The p-value up to which hypotheses are rejected: rate × rejected / all."""
    limits = rate * np.arange(1, len(p_values) + 1) / len(p_values)
    return float(limits[np.sort(p_values) <= limits].max(initial=0))


@dataclass(eq=False)
class _Shuffles:
    """The shuffled targets that all targets of one search and size share."""

    search: Search
    size: int
    random: np.random.Generator
    rules: NDArray[np.int64]
    done: int = 0
    chance_quality: float = 0.0

    def draw(self, bar: float) -> Floats:
        """The next round's best qualities. Those of the first round are exact below `bar` too."""
        count = min(max(_FIRST_ROUND, self.done // 8), _LARGEST_ROUND)
        targets = self.search.shuffled_targets(self.size, count, self.random)
        best = self.search.best_qualities(targets, bar if self.done else 0.0).clip(0)
        if not self.done:
            self.chance_quality = float(best.mean())
        self.done += count
        return best


@dataclass(eq=False)
class _Tally:
    """Every rule's record against the shuffles so far."""

    qualities: Floats
    losses: NDArray[np.int64] = field(init=False)
    p_values: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.losses = np.zeros(len(self.qualities), np.int64)
        self.p_values = np.ones(len(self.qualities))

    def shuffle(self, shuffles: _Shuffles) -> None:
        """One round. Rules that are significant already go on too, or they would miss a loss."""
        rules = shuffles.rules[self.losses[shuffles.rules] < LOSSES]
        before = shuffles.done
        best = shuffles.draw(self.qualities[rules].min())
        running = self.losses[rules, None] + (best >= self.qualities[rules, None]).cumsum(axis=1)
        self.losses[rules] = running[:, -1].clip(max=LOSSES)
        seen = before + np.minimum((running < LOSSES).sum(axis=1) + 1, len(best))
        self.p_values[rules] = LOSSES / (seen + LOSSES - self.losses[rules])


def judge(
    claims: Sequence[Claim],
    seed: int,
    threads: Executor,
    progress: Callable[[float, float], None],
) -> list[Judgement]:
    """A target's p-value is its best rule's, and its other rules must meet the same limit."""
    ends = np.cumsum([len(claim.qualities) for claim in claims])
    rules_of = np.split(np.arange(ends[-1]), ends[:-1])
    tally = _Tally(np.concatenate([claim.qualities for claim in claims]))

    sharing = defaultdict(list)
    for claim, rules in zip(claims, rules_of, strict=True):
        sharing[claim.search, claim.target_size].extend(rules)
    streams = np.random.default_rng(seed).spawn(len(sharing))
    groups = {
        key: _Shuffles(*key, random, np.array(rules, np.int64))
        for (key, rules), random in zip(sharing.items(), streams, strict=True)
    }
    spare = min(_SPARE_SHUFFLES, _SPARE_WORK / sum(search.work for search, _ in groups))
    owners = np.repeat(np.arange(len(claims)), np.diff(ends, prepend=0))
    families = np.unique([claim.family for claim in claims], return_inverse=True)[1]

    done = 0
    while True:
        of_targets = np.ones(len(claims))
        np.minimum.at(of_targets, owners, tally.p_values)
        limits = _limits(of_targets, families)[owners]
        undecided = (tally.losses < LOSSES) & (tally.p_values > limits)
        undecided |= (tally.losses < LOSSES) & (tally.p_values > LOSSES / (spare + LOSSES))
        if not (pending := [each for each in groups.values() if undecided[each.rules].any()]):
            break
        list(threads.map(tally.shuffle, pending))
        # Until the first discoveries there is no telling how many rounds it takes.
        progress(1 - math.exp(-(done := done + 1) / 12), 1)

    significant = tally.p_values <= limits
    return [
        Judgement(
            tally.p_values[rules],
            significant[rules],
            groups[claim.search, claim.target_size].chance_quality,
        )
        for claim, rules in zip(claims, rules_of, strict=True)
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
