"""Whether rules beat what the same search finds for shuffled targets.

A rule is shuffled until its p-value is significant, or it has lost so often that it cannot be, or
it reaches the cap. One that is so good that counting alone rules out chance needs no shuffles.

A rule loses to a shuffle whose best rule is at least as good. Shuffling until the h-th loss, at
shuffle T, gives the p-value h / T. Reaching a cap of n with L < h losses gives (L + 1) / (n + 1)
(Besag and Clifford, 1991). After t shuffles, T is at least t + h - L. So h / (t + h - L) bounds
that p-value from above, and is itself valid whenever and for whatever reason we stop.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from conceptviews.explanation.beam import Floats
from conceptviews.explanation.subgroups import SubgroupSearch
from conceptviews_shared.fca.effort import Effort, in_order

LOSSES = 10
FORMAT = 1
_FIRST_ROUND = 16
_LARGEST_ROUND = 1024
_BAD_LUCK = 0.01
_TELLING_LOSSES = 2
"""About how many it takes to see that a rule cannot be significant."""
_SAVED = ("losses", "p_values", "chance_qualities", "active")

Rules = NDArray[np.int64]
Groups = dict[tuple[SubgroupSearch, int], Rules]
"""The rules for the targets of one search and one size, which share their shuffles."""
FALSE_DISCOVERY_RATE = 0.05
LEAST_CAP = 10_000
# Where searches are cheap, this much work goes on past the verdict, for smaller p-values.
_SPARE_WORK = 3 * 10**8
# A bound stands in for shuffles where it is this far below the least p-value that they could give.
_PROOF_MARGIN = 100
_LEAST_P_VALUE = 1e-12


class ShuffleTest:
    """Each array has an entry for each rule. Those still `active` have had `done` shuffles."""

    def __init__(self, qualities: Floats, caps: NDArray[np.int64], seed: int) -> None:
        self.qualities, self.caps = qualities, caps
        self.losses = np.zeros(len(qualities), np.int64)
        self.p_values = np.ones(len(qualities))
        self.chance_qualities = np.zeros(len(qualities))
        self.active = np.ones(len(qualities), np.bool_)
        self.done, self.searches = 0, 0
        self._random = np.random.default_rng(seed)

    def next_round(self, classes: int) -> NDArray[np.int32]:
        """Shuffles × classes: the rank of each class."""
        count = min(max(_FIRST_ROUND, self.done // 8), _LARGEST_ROUND)
        count = min(count, self.caps[self.active].min() - self.done)
        ordered = np.tile(np.arange(classes, dtype=np.int32), (count, 1))
        return self._random.permuted(ordered, axis=1)

    def score(self, rules: Rules, best: Floats) -> None:
        """Enter the best qualities that this round's shuffles reached for these rules' target."""
        if not self.done:
            self.chance_qualities[rules] = best.mean()
        running = self.losses[rules, None] + (best >= self.qualities[rules, None]).cumsum(axis=1)
        self.losses[rules] = losses = running[:, -1].clip(max=LOSSES)
        seen = self.done + np.minimum((running < LOSSES).sum(axis=1) + 1, len(best))
        capped = (seen == self.caps[rules]) & (losses < LOSSES)
        bounds = LOSSES / (seen + LOSSES - losses)
        self.p_values[rules] = np.where(capped, (losses + 1) / (seen + 1), bounds)
        self.active[rules] = ~capped & (losses < LOSSES)
        self.searches += len(best)

    def best_cases(self) -> Floats:
        """The least p-value that a rule may yet reach: below it, its losses are very bad luck."""
        rates = np.where(self.losses, gammaincinv(self.losses.clip(1), _BAD_LUCK), 0) / self.done
        return np.where(self.active, rates, self.p_values)

    def expected_shuffles(self, goals: Floats) -> Floats:
        """How many more each rule is likely to need, if it stops at its goal for the p-value."""
        done = self.done + 1
        most = np.minimum(self.caps, LOSSES / goals.clip(1e-9)) - self.done
        # Without a loss so far, the mean wait for one is bounded only by the end of the shuffles.
        unbeaten = 1 + np.log1p(most.clip(0) / (LOSSES * done))
        wait = done * np.where(self.losses, 1 / self.losses.clip(1), unbeaten)
        return np.where(self.active, np.minimum(most, _TELLING_LOSSES * wait).clip(1), 0)

    def state(self) -> bytes:
        arrays = {name: getattr(self, name).tolist() for name in _SAVED}
        counts = {"done": int(self.done), "searches": self.searches}
        random = self._random.bit_generator.state
        return json.dumps({"format": FORMAT, "random": random, **counts, **arrays}).encode()

    def resume(self, state: bytes) -> None:
        saved = json.loads(state)
        for name in _SAVED:
            getattr(self, name)[:] = saved[name]
        self.done, self.searches = saved["done"], saved["searches"]
        self._random.bit_generator.state = saved["random"]


@dataclass(frozen=True)
class Checkpoint:
    """What an earlier attempt at the same test saved last, and where to save after each round."""

    saved: bytes | None = None
    save: Callable[[bytes], None] = lambda state: None


NO_CHECKPOINT = Checkpoint()


@dataclass(frozen=True, eq=False)
class Claim:
    """The rules for one target. The false discovery rate is held within each family."""

    family: str
    search: SubgroupSearch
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


def shuffle_cap(targets: int, families: int) -> int:
    """Enough for a rule that never loses to be significant as the only one of its family."""
    return max(LEAST_CAP, math.ceil(targets * families / FALSE_DISCOVERY_RATE))


def judge(
    claims: Sequence[Claim],
    classes: int,
    seed: int,
    effort: Effort,
    checkpoint: Checkpoint = NO_CHECKPOINT,
) -> list[Judgement]:
    """A target's p-value is its best rule's, and its other rules must meet the same limit."""
    owners = np.repeat(np.arange(len(claims)), [len(claim.qualities) for claim in claims])
    rules_of = np.split(np.arange(len(owners)), np.searchsorted(owners, range(1, len(claims))))
    _, families, members = np.unique([claim.family for claim in claims], False, True, True)
    caps = np.array([shuffle_cap(count, len(members)) for count in members])[families[owners]]
    sharing: dict[tuple[SubgroupSearch, int], list[int]] = defaultdict(list)
    for claim, rules in zip(claims, rules_of, strict=True):
        sharing[claim.search, claim.target_size].extend(rules)
    groups = {key: np.array(rules, np.int64) for key, rules in sharing.items()}
    spare = min(LEAST_CAP, _SPARE_WORK / sum(search.work for search, _ in groups))
    bounds = np.concatenate([c.search.chance_at_most(c.target_size, c.qualities) for c in claims])
    proven = bounds <= 1 / (_PROOF_MARGIN * caps)

    def limits_for(p_values: Floats) -> Floats:
        of_targets = np.ones(len(claims))
        np.minimum.at(of_targets, owners, p_values)
        return _limits(of_targets, families)[owners]

    shuffles = ShuffleTest(np.concatenate([claim.qualities for claim in claims]), caps, seed)
    if checkpoint.saved:
        shuffles.resume(checkpoint.saved)
    goals, share = np.zeros(len(owners)), 0.0
    while shuffles.active.any():
        waits = np.zeros(len(claims))
        np.maximum.at(waits, owners, shuffles.expected_shuffles(goals))
        expected = shuffles.searches + waits.sum()
        for searches in _shuffle_round(shuffles, groups, classes, effort.threads):
            # A new estimate changes the pace of the progress bar, and never sets it back.
            effort.progress(share := max(share, float(min(searches / expected, 1))), 1)
        shuffles.p_values[proven] = bounds[proven].clip(_LEAST_P_VALUE)
        shuffles.active[proven] = False
        # P-values only fall and limits only rise, so a verdict stands.
        goals = np.minimum(limits_for(shuffles.p_values), LOSSES / (spare + LOSSES))
        shuffles.active &= shuffles.p_values > goals
        if shuffles.done >= spare:
            best_cases = shuffles.best_cases()
            shuffles.active &= best_cases <= limits_for(best_cases)
        checkpoint.save(shuffles.state())

    significant = shuffles.p_values <= limits_for(shuffles.p_values)
    return [
        Judgement(shuffles.p_values[rules], significant[rules], shuffles.chance_qualities[rules])
        for rules in rules_of
    ]


def _shuffle_round(test: ShuffleTest, groups: Groups, classes: int, threads: int) -> Iterator[int]:
    """Score the active rules against more shuffles. After each group, yield the searches so far."""
    ranks = test.next_round(classes)
    active = {key: left for key, rules in groups.items() if len(left := rules[test.active[rules]])}
    # The last few groups take the longest, so then the threads share each one's shuffles.
    parts = np.array_split(ranks, math.ceil(threads / len(active)))

    def best_qualities(task: tuple[tuple[SubgroupSearch, int], NDArray[np.int32]]) -> Floats:
        (search, size), some = task
        least = test.qualities[active[search, size]].min() if test.done else 0.0
        return search.best_qualities(search.first_rows(size, some), least)

    found = in_order(best_qualities, product(active, parts), threads)
    for rules in active.values():
        test.score(rules, np.concatenate([next(found) for _ in parts]))
        yield test.searches
    test.done += len(ranks)


def _limits(p_values: Floats, families: NDArray[np.intp]) -> Floats:
    """The largest significant p-value in each target's family.

    Two families at 5% each would find something in pure noise one time in ten. So nothing counts
    unless some family has a discovery at its share of the rate.
    """
    members = [p_values[families == family] for family in range(families.max() + 1)]
    if not any(benjamini_hochberg(each, FALSE_DISCOVERY_RATE / len(members)) for each in members):
        return np.zeros(len(p_values))
    return np.array([benjamini_hochberg(each, FALSE_DISCOVERY_RATE) for each in members])[families]
