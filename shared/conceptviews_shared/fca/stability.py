"""Stability (Kuznetsov 2007): σ(A, B) = |{S ⊆ A : S′ = B}| / 2^|A|.

It is the chance that the intent is still an intent when each object is dropped by a coin flip.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets, Flags, pack, sizes
from conceptviews_shared.fca.concepts import Concepts, find_concepts
from conceptviews_shared.fca.covers import Neighbors, short_runs
from conceptviews_shared.fca.effort import (
    DEFAULT_EFFORT,
    MAX_STORED_BYTES,
    Effort,
    TooLarge,
    in_order,
    out_of_memory,
)
from conceptviews_shared.fca.kernels.index import SetIndex

_LOOKUPS_PER_UNIT = 16


def stability(concepts: Concepts, effort: Effort = DEFAULT_EFFORT) -> NDArray[np.float64]:
    """The exact σ of each of `find_concepts`' result.

    Objects join one at a time. With object g, the subsets that generated d now also generate
    d ∨ g, whose intent is one AND away. σ depends on all that lies below a concept, so even an
    iceberg needs the whole lattice.
    """
    try:
        return _exact_stability(concepts, effort)
    except TooLarge as error:
        message = f"exact stability needs the whole lattice, and {error}"
        raise TooLarge(message, by_budget=error.by_budget, by_support=False) from error


def _exact_stability(concepts: Concepts, effort: Effort) -> NDArray[np.float64]:
    context = concepts.table.context
    whole = find_concepts(context, 0, effort) if concepts.table.min_support else concepts
    attributes = context.crosses.transposed.first_of_each()
    rows, copies = np.unique(
        context.crosses.of_columns(attributes).bits, axis=0, return_counts=True
    )
    what = f"the stabilities of {len(whole):,} concepts"
    if len(whole) * len(rows) > effort.budget * _LOOKUPS_PER_UNIT:
        raise TooLarge(f"{what} are past the budget", by_budget=True)
    if len(whole) * 32 * (rows.shape[1] + 2) > MAX_STORED_BYTES:
        raise out_of_memory(what)

    def intents_of(some: Concepts) -> Bitsets:
        return np.concatenate([pack(block.intents()[:, attributes]) for block in some.blocks()])

    intents = intents_of(whole)
    index = SetIndex(intents)
    sigma, seen = np.zeros(len(whole)), np.zeros(len(whole), np.int32)
    sigma[-1] = 1.0  # The empty set generates the bottom.
    for done, (row, count) in enumerate(zip(rows, copies, strict=True)):
        generated = np.flatnonzero(sigma)
        joins = index.positions(intents.take(generated, axis=0) & row)
        gains = np.ldexp(sigma[generated], seen[generated] - seen[joins])
        holders = np.flatnonzero(~(intents & ~row).any(axis=1))
        gained = np.bincount(joins, gains, len(whole))[holders]
        sigma[holders] = sigma[holders] * 0.5**count + gained * (1 - 0.5**count)
        seen[holders] += count
        effort.progress(done + 1, len(rows))
    return sigma if whole is concepts else sigma[index.positions(intents_of(concepts))]


def log_stability_bound(concepts: Concepts) -> NDArray[np.float64]:
    """log Π (1 − 2^−Δ) over the lower neighbours, each Δ objects smaller: at most log σ.

    A subset generates the concept if it meets each of these differences, and such events are
    positively correlated (Harris 1960). In a transposed table, this bounds the dual of σ: the
    chance that the extent survives dropped attributes, which is what tells concepts apart there.
    """
    neighbors = Neighbors.of(concepts)
    owners = neighbors.owners
    terms = _log_any_kept(sizes(neighbors.extents)[owners] - neighbors.rows)
    return np.bincount(owners, terms, len(concepts)).astype(np.float64)


def _log_any_kept(objects: NDArray[np.int64]) -> NDArray[np.float64]:
    with np.errstate(divide="ignore"):
        return np.log1p(-np.exp2(-objects))


def most_stable(
    batches: Iterable[Concepts], limit: int, total: int, effort: Effort = DEFAULT_EFFORT
) -> Flags:
    """The extents of the `limit` most stable among `total` streamed concepts, the best first.

    Exact stability is #P-hard, so concepts are ranked by its lower bound. The bottom, with σ = 1
    by definition, ranks by the chance that any of its objects is kept.
    """
    best, scores, done = None, np.empty(0), 0

    def rate(run: Concepts) -> tuple[int, Concepts, NDArray[np.float64]]:
        """Score only the concepts that have enough objects to be among the best so far."""
        ceilings, known = _log_any_kept(sizes(run.table.rows_with(run.keys))), scores
        contends = ceilings > known[-1] if len(known) == limit else slice(None)
        bounds = np.minimum(log_stability_bound(run[contends]), ceilings[contends])
        return len(run), run[contends], bounds

    for rated, run, bounds in in_order(rate, short_runs(batches), effort.threads):
        keys = np.concatenate([run.keys[:0] if best is None else best.keys, run.keys])
        both = np.concatenate([scores, bounds])
        order = np.argsort(-both, kind="stable")[:limit]
        best, scores = Concepts(run.table, keys[order]), both[order]
        effort.progress(done := done + rated, total)
    assert best is not None, "there is a concept to rank"
    return best.extents()
