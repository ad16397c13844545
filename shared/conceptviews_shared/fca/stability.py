"""Stability (Kuznetsov 2007): σ(A, B) = |{S ⊆ A : S′ = B}| / 2^|A|.

It is the chance that the intent is still an intent when each object is dropped by a coin flip.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from conceptviews_shared.fca.bitsets import Bitsets, Flags, full_set, pack, sizes
from conceptviews_shared.fca.concepts import Concepts, find_concepts
from conceptviews_shared.fca.covers import Neighbors, short_runs
from conceptviews_shared.fca.effort import DEFAULT_EFFORT, Effort, TooLarge, check_room, in_order
from conceptviews_shared.fca.kernels.index import SetIndex
from conceptviews_shared.fca.kernels.words import kernel, lowest_bit

_CLOSURES_PER_UNIT = 16
_BLOCK_WORDS = 2**18


def stability(concepts: Concepts, effort: Effort = DEFAULT_EFFORT) -> NDArray[np.float64]:
    """The exact σ of each of `find_concepts`' result.

    Each subset of an extent generates that concept or one below it. So 2^|A| is the sum of σ 2^|A|
    over those concepts, and σ follows by Möbius inversion. That takes one pass of subtractions for
    each column of the search table, along its `_links`. Even an iceberg needs the whole lattice.
    """
    table = concepts.table
    try:
        whole = find_concepts(table.context, 0, effort) if table.min_support else concepts
        index = SetIndex(whole.keys)
        passes = _links(whole, index, effort)
    except TooLarge as error:
        message = f"exact stability needs the whole lattice, and {error}"
        raise TooLarge(message, by_budget=error.by_budget, by_support=False) from error
    sigma, supports, transposed = np.ones(len(whole)), whole.supports, whole.table.transposed
    for links in passes[::-1] if transposed else passes:
        upper, lower = links[::-1] if transposed else links
        np.subtract.at(sigma, upper, sigma[lower] * np.exp2(supports[lower] - supports[upper]))
    if whole is concepts:
        return sigma
    sides = (block.extents() if transposed else block.intents() for block in concepts.blocks())
    return sigma[index.positions(np.vstack([pack(side[:, whole.table.kept]) for side in sides]))]


def _links(whole: Concepts, index: SetIndex, effort: Effort) -> list[NDArray[np.int32]]:
    """For each column, the keys that gain no earlier column along with it, over their closures."""
    table, columns = whole.table, len(whole.table.kept)
    what = f"the stabilities of {len(whole):,} concepts"
    if len(whole) * columns > effort.budget * _CLOSURES_PER_UNIT:
        raise TooLarge(f"{what} are past the budget", by_budget=True)
    step = max(1, _BLOCK_WORDS // (columns * table.words + len(table.rows) // 64 + 1))
    found, count = [], 0
    for start in range(0, len(whole), step):
        keys = whole.keys[start : start + step]
        closures = np.full((len(keys), columns, table.words), full_set(columns))
        is_link = np.empty((len(keys), columns), np.bool_)
        _close_each(keys, table.rows_with(keys), table.rows, closures, is_link)
        owners, added = np.nonzero(is_link)
        targets = index.positions(closures[owners, added])
        found.append(np.array([added, start + owners, targets], np.int32))
        check_room(32 * (count := count + len(owners)), what)
        effort.progress(start + len(keys), len(whole))
    links = np.hstack(found)
    found.clear()
    order = np.argsort(links[0].astype(np.min_scalar_type(columns)), kind="stable")
    return np.hsplit(links[1:, order], np.bincount(links[0]).cumsum())


@kernel
def _close_each(
    keys: Bitsets, extents: Bitsets, rows: Bitsets, closures: Bitsets, is_link: Flags
) -> None:
    """Narrow `closures[key, column]`, a full set, to what the key's rows with that column share."""
    words = keys.shape[1]
    for at in range(len(keys)):
        for block in range(extents.shape[1]):
            rest = extents[at, block]
            while rest:
                row, rest = 64 * block + lowest_bit(rest), rest & (rest - 1)
                for home in range(words):
                    new = rows[row, home] & ~keys[at, home]
                    while new:
                        column, new = 64 * home + lowest_bit(new), new & (new - 1)
                        for word in range(words):
                            closures[at, column, word] &= rows[row, word]
        for column in range(closures.shape[1]):
            word = 0
            while word + 1 < words and closures[at, column, word] == keys[at, word]:
                word += 1
            gained = closures[at, column, word] ^ keys[at, word]
            is_link[at, column] = gained != 0 and 64 * word + lowest_bit(gained) == column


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
