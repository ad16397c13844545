"""Subgroup discovery: the conjunctions of literals whose rows are richest in a target."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from conceptviews.explanation.beam import Floats, beam_search
from conceptviews_shared.fca.bitsets import Bitsets, pack, sizes, unpack

NO_LITERAL = -1
_BEAM_WORK = 300


@dataclass(frozen=True, eq=False)
class Literals:
    """What rules may be made of."""

    covers: Bitsets
    """Literals × words: the rows of which each is true."""
    columns: Bitsets
    """Words × columns, for the search. A literal and its complement share a column."""
    of_move: NDArray[np.int64]
    """The literal of each move of the search, or NO_LITERAL."""

    @classmethod
    def of(cls, truth: NDArray[np.bool_]) -> "Literals":
        """From literals × rows. Of literals with the same rows, the search uses the first."""
        covers = pack(truth)
        column_of: dict[bytes, int] = {}
        pairs: list[list[int]] = []
        for literal, (cover, complement) in enumerate(zip(covers, pack(~truth), strict=True)):
            if (column := column_of.get(complement.tobytes())) is not None:
                if pairs[column][1] == NO_LITERAL:
                    pairs[column][1] = literal
            elif cover.tobytes() not in column_of:
                column_of[cover.tobytes()] = len(pairs)
                pairs.append([literal, NO_LITERAL])
        of_move = np.array(pairs, np.int64).ravel()
        return cls(covers, np.ascontiguousarray(covers[of_move[::2]].T), of_move)

    @cached_property
    def negatable(self) -> NDArray[np.bool_]:
        return self.of_move[1::2] != NO_LITERAL


@dataclass(frozen=True, eq=False)
class Subgroups:
    """Conjunctions that were found for one target."""

    literals: NDArray[np.int64]
    """Subgroups × depth, filled up with NO_LITERAL."""
    covers: Bitsets
    qualities: Floats

    def __getitem__(self, chosen: Sequence[int] | NDArray[np.integer]) -> "Subgroups":
        return Subgroups(self.literals[chosen], self.covers[chosen], self.qualities[chosen])

    def conjunctions(self) -> list[list[int]]:
        return [sorted(set(row) - {NO_LITERAL}) for row in self.literals.tolist()]


@dataclass(frozen=True, eq=False)
class SubgroupSearch:
    """A search among `rows`, for any target that lies within them.

    A subgroup of s of the N rows, in which the target's share is t where overall it is t₀, has the
    quality (s / N)ᵃ (t - t₀): pysubgroup's `StandardQF(a)`, with a the `size_weight`.
    """

    literals: Literals
    rows: Bitsets
    size_weight: float
    depth: int
    width: int

    @property
    def work(self) -> int:
        """About how many word operations one search takes."""
        return self.depth * self.width * (self.literals.columns.size + _BEAM_WORK)

    @cached_property
    def _weights(self) -> Floats:
        """The quality's factor for each size. The rest is an integer, so that ties are exact."""
        total = int(sizes(self.rows))
        return (np.arange(total + 1).clip(1) / total) ** (self.size_weight - 1) / total**2

    def subgroups(self, target: Bitsets) -> Subgroups:
        """The best conjunctions of each length, no two of them with the same rows."""
        qualities, parents, moves = self._run(target, -np.inf)
        literal = self.literals.of_move[moves]
        literal[0] = NO_LITERAL
        path = [1 + np.flatnonzero(qualities[1:] > -np.inf)]
        while len(path) < self.depth:
            path.append(parents[path[-1]])
        return self.assess(literal[np.array(path).T], target)

    def assess(self, literals: NDArray[np.int64], target: Bitsets) -> Subgroups:
        """The rows and the quality of conjunctions, given as in `Subgroups.literals`."""
        used = (literals != NO_LITERAL)[..., None]
        parts = np.where(used, self.literals.covers[literals], self.rows)
        covers = np.bitwise_and.reduce(parts, axis=1) & self.rows
        covered, total = sizes(covers), len(self._weights) - 1
        excess = sizes(covers & target) * total - sizes(target) * covered
        return Subgroups(literals, covers, self._weights[covered] * excess)

    def best_qualities(self, targets: Iterable[Bitsets], bar: float) -> Floats:
        """Each target's best quality where that reaches `bar`, and otherwise something less."""
        return np.array([self._run(target, bar)[0].max() for target in targets])

    def chance_at_most(self, positives: int, qualities: Floats) -> Floats:
        """Bounds on the chance that any conjunction reaches each quality for a shuffled target.

        That is at most the number of conjunctions, times the largest hypergeometric tail of a
        cover of any size. A tail is at most its first term, times its number of terms.
        """
        total, literals = len(self._weights) - 1, 2 * len(self.literals.negatable)
        size, log_factorials = np.arange(1, total + 1), self._log_factorials

        def log_choose(n: int | NDArray, k: int | NDArray) -> Floats:
            return log_factorials[n] - log_factorials[k] - log_factorials[n - k]

        excess = qualities[:, None] / self._weights[1:]
        needed = np.ceil((excess + positives * size) / total - 1e-9).astype(np.int64)
        most = np.minimum(size, positives)
        hits = np.minimum(needed, most)
        terms = log_choose(positives, hits) + log_choose(total - positives, size - hits)
        tails = np.exp(terms - log_choose(total, size)) * (most - needed + 1).clip(0)
        conjunctions = sum(math.comb(literals, length + 1) for length in range(self.depth))
        return np.minimum(tails.max(axis=1) * float(conjunctions), 1)

    @cached_property
    def _log_factorials(self) -> Floats:
        return np.log(np.arange(len(self._weights)).clip(1)).cumsum()

    def first_rows(self, size: int, ranks: NDArray[np.int32]) -> Bitsets:
        """For each ranking of all rows, the `size` searched rows that come first in it."""
        searched = ranks.compress(unpack(self.rows, ranks.shape[1]), axis=1)
        last = np.partition(searched, size - 1, axis=1)[:, size - 1, None]
        return pack(ranks <= last) & self.rows

    def _run(self, target: Bitsets, bar: float) -> tuple[Floats, np.ndarray, np.ndarray]:
        columns, negatable = self.literals.columns, self.literals.negatable
        return beam_search(
            columns, negatable, self.rows, target, self._weights, self.depth, self.width, bar
        )
