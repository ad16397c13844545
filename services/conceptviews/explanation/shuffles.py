"""Every rule's record against shuffled targets, and its sequential p-value.

A rule loses to a shuffle whose best rule is at least as good. Shuffling until the h-th loss, at
shuffle T, gives the p-value h / T. Reaching a cap of n with L < h losses gives (L + 1) / (n + 1)
(Besag and Clifford, 1991). After t shuffles, T is at least t + h - L. So h / (t + h - L) bounds
that p-value from above, and is itself valid whenever and for whatever reason we stop.
"""

import json

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from conceptviews.explanation.beam import Floats

LOSSES = 10
FORMAT = 1
_FIRST_ROUND = 16
_LARGEST_ROUND = 1024
_BAD_LUCK = 0.01
_TELLING_LOSSES = 2
"""About how many it takes to see that a rule cannot be significant."""
_SAVED = ("losses", "p_values", "chance_qualities", "playing")

Rules = NDArray[np.int64]


class Tournament:
    """Each array has an entry for each rule. Those still `playing` have had `done` shuffles."""

    def __init__(self, qualities: Floats, caps: NDArray[np.int64], seed: int) -> None:
        self.qualities, self.caps = qualities, caps
        self.losses = np.zeros(len(qualities), np.int64)
        self.p_values = np.ones(len(qualities))
        self.chance_qualities = np.zeros(len(qualities))
        self.playing = np.ones(len(qualities), np.bool_)
        self.done, self.searches = 0, 0
        self._random = np.random.default_rng(seed)

    def next_round(self, classes: int) -> NDArray[np.int32]:
        """Shuffles × classes: the rank of each class."""
        count = min(max(_FIRST_ROUND, self.done // 8), _LARGEST_ROUND)
        count = min(count, self.caps[self.playing].min() - self.done)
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
        self.playing[rules] = ~capped & (losses < LOSSES)
        self.searches += len(best)

    def best_cases(self) -> Floats:
        """The least p-value that a rule may yet reach: below it, its losses are very bad luck."""
        rates = np.where(self.losses, gammaincinv(self.losses.clip(1), _BAD_LUCK), 0) / self.done
        return np.where(self.playing, rates, self.p_values)

    def expected_shuffles(self, goals: Floats) -> Floats:
        """How many more each rule is likely to play, if it stops at its goal for the p-value."""
        played = self.done + 1
        most = np.minimum(self.caps, LOSSES / goals.clip(1e-9)) - self.done
        # Without a loss so far, the mean wait for one is bounded only by the end of the game.
        unbeaten = 1 + np.log1p(most.clip(0) / (LOSSES * played))
        wait = played * np.where(self.losses, 1 / self.losses.clip(1), unbeaten)
        return np.where(self.playing, np.minimum(most, _TELLING_LOSSES * wait).clip(1), 0)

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
