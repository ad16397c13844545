"""Closed sets of long, sparse tables against pyfim and LCM, and reading such tables.

LCM 5.3 is a peer where a program named `lcm` is on the PATH.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

from benchmarks.lattice import one_core
from benchmarks.measure import Table, paired, quick, run_measured
from conceptviews_shared.fca.concepts import count_concepts
from conceptviews_shared.fca.context import FormalContext
from conceptviews_shared.fca.crosses import SparseCrosses
from conceptviews_shared.fca.formats.registry import read_context

SHRINK = 50 if quick() else 1


def long_tail(items: int) -> np.ndarray:
    return 0.5 / np.arange(1, items + 1) ** 0.8


def baskets(count: int, densities: np.ndarray) -> Iterator[list[int]]:
    """Each has each item with that item's density. Empty ones are left out, as files do."""
    random = np.random.default_rng(0)
    columns = [random.choice(count, size, False) for size in random.binomial(count, densities)]
    items = np.repeat(np.arange(len(columns)), list(map(len, columns)))
    rows = sparse.csr_array((np.ones(len(items), np.bool_), (np.concatenate(columns), items)))
    return (row.tolist() for row in np.split(rows.indices, rows.indptr[1:-1]) if len(row))


def written(rows: Iterator[list[int]], path: Path) -> Path:
    path.write_text("".join(f"{' '.join(map(str, row))}\n" for row in rows))
    return path


def against_peers(table: Table, file: Path, min_support: int) -> None:
    """pyfim is handed the rows, and so are we. LCM reads the file, and so do we."""
    import fim

    context = read_context(file, file.name)
    rows = [list(map(int, line.split())) for line in file.read_text().splitlines()]

    def count() -> int:
        crosses = SparseCrosses(context.crosses.lists)  # With nothing prepared by an earlier run.
        fresh = FormalContext(context.objects, context.attributes, crosses)
        return count_concepts(fresh, min_support).exactly()

    def read_and_count() -> None:
        count_concepts(read_context(file, file.name), min_support)

    def pyfim(algorithm: str) -> None:
        sizes = getattr(fim, algorithm)(rows, target="c", supp=-min_support, zmin=0, report="#")
        assert sum(sizes.values()) == concepts - 1  # It leaves out the top.

    def lcm() -> None:
        run = subprocess.run(["lcm", "C", file, str(min_support)], capture_output=True, check=True)
        assert int(run.stdout.split()[0]) == concepts

    concepts = count()
    title = f"{file.stem}, {concepts:,} concepts, one core"
    ours, *theirs = paired(count, partial(pyfim, "eclat"), partial(pyfim, "fpgrowth"), runs=5)
    measured = f"{ours:.3f} s, pyfim's `eclat` {theirs[0]:.2f} s and `fpgrowth` {theirs[1]:.2f} s"
    table.row(f"Counting {title}", measured, min(theirs) / ours, at_least=2)
    if shutil.which("lcm"):
        ours, peer = paired(read_and_count, lcm)
        measured = f"{ours:.3f} s, LCM {peer:.2f} s"
        table.row(f"Reading and counting {title}", measured, peer / ours, at_least=2)


def main(folder: Path) -> None:
    table = Table("Sparse tables")
    tail = written(baskets(100_000 // SHRINK, long_tail(2000)), folder / "long tail.dat")
    even = written(baskets(50_000 // SHRINK, np.full(1000, 0.008)), folder / "even.dat")
    with one_core():
        against_peers(table, tail, 20)
        against_peers(table, even, 1)

    rows, items = 1_000_000 // SHRINK, 50_000
    large = written(baskets(rows, long_tail(items)), folder / "large.dat")
    usage = run_measured(
        [sys.executable, "-m", "conceptviews", "lattice", large, "--min-support", 200],
        {"CONCEPTVIEWS_HOME": str(folder / "home")},
    )
    measured = f"{large.stat().st_size / 1e6:.0f} MB, {usage.seconds:.1f} s"
    title = f"Memory of `lattice` on {rows:,} × {items:,}"
    table.row(title, measured, usage.peak_bytes / 1e9, " GB", at_most=2)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
