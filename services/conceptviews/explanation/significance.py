"""Whether rules beat what the same search finds for shuffled targets.

A rule is shuffled until its p-value is significant, or it has lost so often that it cannot be, or
it reaches the cap. One that is so good that counting alone rules out chance needs no shuffles.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from conceptviews.explanation.beam import Floats
from conceptviews.explanation.shuffles import LOSSES, Rules, Tournament
from conceptviews.explanation.subgroups import SubgroupSearch
from conceptviews_shared.fca.effort import Effort, in_order

FALSE_DISCOVERY_RATE = 0.05
LEAST_CAP = 10_000
# Where searches are cheap, this much work goes on past the verdict, for smaller p-values.
_SPARE_WORK = 3 * 10**8
# A bound stands in for shuffles where it is this far below the least p-value that they could give.
_PROOF_MARGIN = 100
_LEAST_P_VALUE = 1e-12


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


@dataclass(frozen=True, eq=False)
class _Group:
    """The rules for the targets of one search and one size, which share their shuffles."""

    search: SubgroupSearch
    size: int
    rules: Rules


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
    groups = [_Group(*key, np.array(rules, np.int64)) for key, rules in sharing.items()]
    spare = min(LEAST_CAP, _SPARE_WORK / sum(group.search.work for group in groups))
    bounds = np.concatenate([c.search.chance_at_most(c.target_size, c.qualities) for c in claims])
    proven = bounds <= 1 / (_PROOF_MARGIN * caps)

    def limits_for(p_values: Floats) -> Floats:
        of_targets = np.ones(len(claims))
        np.minimum.at(of_targets, owners, p_values)
        return _limits(of_targets, families)[owners]

    game = Tournament(np.concatenate([claim.qualities for claim in claims]), caps, seed)
    if checkpoint.saved:
        game.resume(checkpoint.saved)
    bar, goals = _ProgressBar(effort), np.zeros(len(owners))
    while game.playing.any():
        waits = np.zeros(len(claims))
        np.maximum.at(waits, owners, game.expected_shuffles(goals))
        bar.expect(game.searches + waits.sum())
        _play_round(game, groups, classes, effort.threads, bar)
        game.p_values[proven], game.playing[proven] = bounds[proven].clip(_LEAST_P_VALUE), False
        # P-values only fall and limits only rise, so a verdict stands.
        goals = np.minimum(limits_for(game.p_values), LOSSES / (spare + LOSSES))
        game.playing &= game.p_values > goals
        if game.done >= spare:
            best_cases = game.best_cases()
            game.playing &= best_cases <= limits_for(best_cases)
        checkpoint.save(game.state())

    significant = game.p_values <= limits_for(game.p_values)
    return [
        Judgement(game.p_values[rules], significant[rules], game.chance_qualities[rules])
        for rules in rules_of
    ]


class _ProgressBar:
    """Searches done, of those expected. A new estimate changes its pace, and never sets it back."""

    def __init__(self, effort: Effort) -> None:
        self._show, self._share, self._total = effort.progress, 0.0, 1.0

    def expect(self, searches: float) -> None:
        self._total = searches

    def show(self, searches: int) -> None:
        self._share = max(self._share, float(min(searches / self._total, 1)))
        self._show(self._share, 1)


def _play_round(
    game: Tournament, groups: Sequence[_Group], classes: int, threads: int, bar: _ProgressBar
) -> None:
    ranks = game.next_round(classes)
    playing = [replace(each, rules=each.rules[game.playing[each.rules]]) for each in groups]
    playing = [group for group in playing if len(group.rules)]
    # The last few groups take the longest, so then the threads share each one's shuffles.
    parts = np.array_split(ranks, math.ceil(threads / len(playing)))

    def best_qualities(task: tuple[_Group, NDArray[np.int32]]) -> Floats:
        group, some = task
        least = game.qualities[group.rules].min() if game.done else 0.0
        return group.search.best_qualities(group.search.first_rows(group.size, some), least)

    found = in_order(best_qualities, product(playing, parts), threads)
    for group in playing:
        game.score(group.rules, np.concatenate([next(found) for _ in parts]))
        bar.show(game.searches)
    game.done += len(ranks)


def _limits(p_values: Floats, families: NDArray[np.intp]) -> Floats:
    """The largest significant p-value in each target's family.

    Two families at 5% each would find something in pure noise one time in ten. So nothing counts
    unless some family has a discovery at its share of the rate.
    """
    members = [p_values[families == family] for family in range(families.max() + 1)]
    if not any(benjamini_hochberg(each, FALSE_DISCOVERY_RATE / len(members)) for each in members):
        return np.zeros(len(p_values))
    return np.array([benjamini_hochberg(each, FALSE_DISCOVERY_RATE) for each in members])[families]
