"""The lattice kernels against pyfim and caspailleur, on two cores against one, and in memory."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from benchmarks.measure import Table, paired, quick, run_measured, seconds
from conceptviews_shared.fca.concepts import count_concepts, find_concepts, stream_concepts
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.covers import count_covers, covering_pairs
from conceptviews_shared.fca.effort import Effort
from conceptviews_shared.fca.formats.registry import read_context
from conceptviews_shared.fca.implications import canonical_basis
from tests.support.plain_fca import context_of, dichotomic
from tests.support.reference_data import REFERENCE

PYFIM_ALGORITHMS = ("ista", "fpgrowth", "eclat")


@contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


def count(context: FormalContext, threads: int = 1) -> int:
    """From the Boolean matrix, so that packing, clarifying and sorting are timed too."""
    fresh = FormalContext(context.objects, context.attributes, context.incidence)
    return count_concepts(fresh, effort=Effort(threads=threads)).exactly()


def against_pyfim(table: Table, name: str, context: FormalContext) -> None:
    import fim

    rows, concepts = [np.flatnonzero(row).tolist() for row in context.incidence], count(context)

    def mine(algorithm: str) -> None:
        sizes = getattr(fim, algorithm)(rows, target="c", supp=-1, zmin=0, report="#")
        assert 1 <= concepts - sum(sizes.values()) <= 2  # It leaves out the lattice's ends.

    times = {algorithm: seconds(partial(mine, algorithm)) for algorithm in PYFIM_ALGORITHMS}
    best, ours = min(times, key=times.__getitem__), seconds(lambda: count(context), runs=7)
    measured = f"{concepts:,} concepts: {ours:.3f} s, pyfim's `{best}` {times[best]:.2f} s"
    table.row(f"Counting {name}, one core", measured, times[best] / ours)


def against_caspailleur(table: Table, name: str, context: FormalContext) -> None:
    """The peer is handed the intents, while our time includes finding them."""
    from bitarray import frozenbitarray
    from caspailleur.order import sort_intents_inclusion

    found = find_concepts(context)
    edges = len(covering_pairs(found))
    intents = sorted((frozenbitarray(row) for row in found.intents().tolist()), key=sum)
    neighbors = []
    theirs = seconds(lambda: neighbors.extend(sort_intents_inclusion(intents)))
    assert sum(each.count() for each in neighbors) == edges
    ours = seconds(lambda: covering_pairs(find_concepts(context)), runs=7)
    measured = f"{edges:,} covers: {ours:.3f} s, caspailleur {theirs:.1f} s"
    table.row(f"Covers of {name}, one core", measured, theirs / ours)


def peak_megabytes(statement: str) -> float:
    imports = (
        "from conceptviews_shared.fca.concepts import count_concepts, find_concepts\n"
        "from conceptviews_shared.fca.covers import covering_pairs\n"
        "from tests.support.plain_fca import dichotomic\n"
    )
    return run_measured([sys.executable, "-c", imports + statement]).peak_bytes / 1e6


def main() -> None:
    small, large, objects = (10, 14, 131) if quick() else (16, 32, 420)
    table, name, context = Table("Lattices"), f"d{large}", dichotomic(large)
    mushroom = read_context(REFERENCE / "contexts" / "mushroom.dat", "mushroom.dat")
    if quick():
        mushroom = mushroom.subcontext(np.arange(500))
    with one_core():
        against_pyfim(table, name, context)
        against_pyfim(table, "mushroom", mushroom)
        against_caspailleur(table, f"d{small}", dichotomic(small))
        implications = len(canonical_basis(dichotomic(small)))
        basis = seconds(lambda: canonical_basis(dichotomic(small)))
        table.row(f"Canonical basis of d{small}", f"{implications:,} implications", basis, " s")
        edges = count_covers(stream_concepts(context), 0)
        for task, work in {
            "Counting": lambda: count_covers(stream_concepts(context), 0),
            "Listing": lambda: covering_pairs(find_concepts(context)),
        }.items():
            title = f"{task} the covers of {name}, one core"
            table.row(title, f"{edges:,} covers, with the search", seconds(work, runs=3), " s")

    one, two = paired(lambda: count(context), lambda: count(context, 2), runs=15)
    measured = f"{one:.3f} s and {two:.3f} s"
    table.row(f"Counting {name}, two cores against one", measured, one / two)

    stored = peak_megabytes(f"covering_pairs(find_concepts(dichotomic({large})))")
    table.row(f"All concepts and covers of {name}", "whole process", stored, " MB")
    few, many = (
        peak_megabytes(f"count_concepts(dichotomic({shape})).exactly()")
        for shape in (small, f"{large}, {objects}")
    )
    concepts = count(dichotomic(large, objects), 2)
    measured = f"{many:.0f} MB for {concepts:,} concepts, {few:.0f} MB for d{small}"
    table.row("Memory of counting, within the default budget", measured, many / few)

    wide = context_of(np.random.default_rng(0).random((1000, 4096)) < 0.5)
    effort = Effort(2_000_000, 2) if quick() else Effort(threads=2)
    stop = seconds(lambda: count_concepts(wide, effort=effort))
    table.row("Giving up on 1,000 × 4,096", "default budget, two cores", stop, " s")


if __name__ == "__main__":
    main()
