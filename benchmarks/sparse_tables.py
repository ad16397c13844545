"""Closed sets of long, sparse tables against pyfim and LCM, in every form that `Context` takes.

LCM 5.3 is a peer where a program named `lcm` is on the PATH.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy import sparse

from benchmarks.lattice import one_core
from benchmarks.measure import Table, quick, run_measured, timed_on_both_clocks
from conceptviews import Context

Rows = list[list]
Form = tuple[str, Callable[[], Context], Callable[[], Rows]]
"""A name, and how we and a user of pyfim each get from that form to the input of a count."""

SHRINK = 50 if quick() else 1


def long_tail(items: int) -> np.ndarray:
    return 0.5 / np.arange(1, items + 1) ** 0.8


def baskets(count: int, densities: np.ndarray) -> sparse.csr_array:
    """Each has each item with that item's density. Empty ones are left out, as files do."""
    random = np.random.default_rng(0)
    columns = [random.choice(count, size, False) for size in random.binomial(count, densities)]
    items = np.repeat(np.arange(len(columns)), list(map(len, columns)))
    rows = sparse.csr_array((np.ones(len(items), np.bool_), (np.concatenate(columns), items)))
    return rows[np.flatnonzero(np.diff(rows.indptr))]


def cut(items: np.ndarray, starts: np.ndarray) -> Rows:
    listed = items.tolist()
    return [listed[start:stop] for start, stop in pairwise(starts.tolist())]


def rows_of(cells: np.ndarray) -> Rows:
    rows, items = np.divmod(np.flatnonzero(cells), cells.shape[1])
    return cut(items, rows.searchsorted(np.arange(len(cells) + 1)))


def written(matrix: sparse.csr_array, path: Path) -> Path:
    rows = cut(matrix.indices, matrix.indptr)
    path.write_text("".join(f"{' '.join(map(str, row))}\n" for row in rows))
    return path


def named(table: object, shape: tuple[int, ...]) -> Callable[[], Context]:
    return lambda: Context(*map(range, shape), table)


def compact_forms(matrix: sparse.csr_array, folder: Path) -> Iterator[Form]:
    yield "a sparse matrix", named(matrix, matrix.shape), lambda: cut(matrix.indices, matrix.indptr)
    cells = matrix.toarray()
    yield "Booleans in NumPy", named(cells, cells.shape), lambda: rows_of(cells)
    frame = pd.DataFrame(cells, copy=False)
    yield "a DataFrame", lambda: Context.from_pandas(frame), lambda: rows_of(frame.to_numpy())
    file = written(matrix, folder / "table.dat")
    read = partial(Context.read, file)
    yield "a .dat file", read, lambda: [line.split() for line in file.read_text().splitlines()]


def bulky_forms(matrix: sparse.csr_array, folder: Path) -> Iterator[Form]:
    """Those that take eight bytes for each cell."""
    numbers = matrix.toarray().astype(np.int64)
    yield "integers in NumPy", named(numbers, matrix.shape), lambda: rows_of(numbers != 0)
    floats = numbers.astype(np.float64)
    yield "floats in NumPy", named(floats, matrix.shape), lambda: rows_of(floats != 0)
    lists, items = numbers.tolist(), list(range(matrix.shape[1]))
    yield "lists", named(lists, matrix.shape), lambda: [list(compress(items, r)) for r in lists]
    for name, words in [
        ("x and blanks", pd.DataFrame(np.where(numbers, "x", ""))),
        ("x and no", pd.DataFrame(np.where(numbers, "x", "no"))),
        ("categories", pd.DataFrame(np.where(numbers, "x", ""), dtype="category")),
    ]:
        read = partial(Context.from_pandas, words)
        yield f"a DataFrame of {name}", read, lambda words=words: rows_of((words == "x").to_numpy())


def text_forms(matrix: sparse.csr_array, folder: Path) -> Iterator[Form]:
    """Files that spell out each cell. The peer's readers check little or nothing.

    pandas is the usual way to read CSV. Arrow, when it is told the columns' types, is the quickest.
    """
    count, width = matrix.shape

    def read_cxt() -> Rows:
        marks = b"".join(cxt.read_bytes().splitlines()[-count:])
        return rows_of(np.frombuffer(marks, np.uint8).reshape(count, width) == ord("X"))

    def by_pandas(file: Path) -> Rows:
        return rows_of(pd.read_csv(file, index_col=0).to_numpy() != 0)

    def by_arrow() -> Rows:
        marks = {str(at): pa.bool_() for at in range(width)}
        table = pa.csv.read_csv(
            csv,
            pa.csv.ReadOptions(use_threads=False),
            convert_options=pa.csv.ConvertOptions(column_types=marks),
        )
        return rows_of(np.array([column.to_numpy() for column in table.columns[1:]]).T)

    for file in (cxt := folder / "table.cxt", csv := folder / "table.csv"):
        named(matrix, matrix.shape)().write(file)
    pd.DataFrame(matrix.toarray()).to_csv(words := folder / "words.csv")
    read, read_words = partial(Context.read, csv), partial(Context.read, words)
    yield "a .cxt file", partial(Context.read, cxt), read_cxt
    yield "a .csv file, which pandas reads for pyfim", read, partial(by_pandas, csv)
    yield "a .csv file, which Arrow reads for pyfim", read, by_arrow
    yield "a .csv file of True and False, by pandas", read_words, partial(by_pandas, words)


def exchange_forms(matrix: sparse.csr_array, folder: Path) -> Iterator[Form]:
    """Other programs' files, which the standard library parses for the peer."""

    def by_json() -> Rows:
        return [each["attributes"] for each in json.loads(listed.read_bytes())["adjacency-list"]]

    def by_tree() -> Rows:
        intents = ElementTree.parse(tree).iter("Intent")
        return [[each.get("AttributeIdentifier") for each in intent] for intent in intents]

    named(matrix, matrix.shape)().write(listed := folder / "table.json")
    yield "a .json file", partial(Context.read, listed), by_json
    attribute = '<Attribute Identifier="{0}"><Name>{0}</Name></Attribute>'.format
    has = '<HasAttribute AttributeIdentifier="{}"/>'.format
    objects = "\n".join(
        f"<Object><Name>{at}</Name><Intent>{''.join(map(has, row))}</Intent></Object>"
        for at, row in enumerate(cut(matrix.indices, matrix.indptr))
    )
    (tree := folder / "table.cex").write_text(
        "<ConceptualSystem><Contexts><Context>"
        f"<Attributes>{''.join(map(attribute, range(matrix.shape[1])))}</Attributes>"
        f"<Objects>{objects}</Objects></Context></Contexts></ConceptualSystem>"
    )
    yield "a .cex file", partial(Context.read, tree), by_tree


def workbook_forms(matrix: sparse.csr_array, folder: Path) -> Iterator[Form]:
    def by_pandas(engine: str) -> Rows:
        return rows_of(pd.read_excel(book, index_col=0, engine=engine).to_numpy() != 0)

    pd.DataFrame(matrix.toarray() * 1).to_excel(book := folder / "table.xlsx")
    for engine in ("openpyxl", "calamine"):
        read = partial(by_pandas, engine)
        yield f"a workbook, which pandas reads by {engine}", partial(Context.read, book), read


def against_pyfim(table: Table, title: str, form: Form, min_support: int) -> None:
    """Both start from the same form. `eclat` is the quickest of pyfim's miners on these tables."""
    import fim

    def ours() -> int:
        return context().count_concepts(min_support=min_support)

    def mine(rows: Rows) -> None:
        sizes = fim.eclat(rows, target="c", supp=-min_support, zmin=0, report="#")
        assert sum(sizes.values()) == concepts - 1  # It leaves out the top.

    name, context, read_rows = form
    concepts, rows = ours(), read_rows()
    rivals = {"ours": ours, "pyfim": lambda: mine(read_rows()), "mining": lambda: mine(rows)}
    taken = timed_on_both_clocks(rivals, runs=5)["CPU time"]
    measured = "{ours:.3f} s, pyfim {pyfim:.3f} s ({mining:.3f} s from its own lists)"
    ratio = taken["pyfim"] / taken["ours"]
    table.row(f"{title}, as {name}", measured.format(**taken), ratio)


def against_lcm(table: Table, title: str, file: Path, min_support: int) -> None:
    def ours() -> int:
        return Context.read(file).count_concepts(min_support=min_support)

    def lcm() -> None:
        run = subprocess.run(["lcm", "C", file, str(min_support)], capture_output=True, check=True)
        assert int(run.stdout.split()[0]) == concepts

    concepts = ours()
    taken = timed_on_both_clocks({"ours": ours, "lcm": lcm}, runs=3)["wall time"]
    measured = "{ours:.2f} s, LCM {lcm:.2f} s".format(**taken)
    table.row(f"{title}, against LCM", measured, taken["lcm"] / taken["ours"])


def main(folder: Path) -> None:
    table = Table("Sparse tables, in CPU seconds")
    cases = [
        ("Long tail", baskets(100_000 // SHRINK, long_tail(2000)), 20, compact_forms),
        ("Even", baskets(50_000 // SHRINK, np.full(1000, 0.008)), 1, compact_forms),
        ("Long tail", baskets(50_000 // SHRINK, long_tail(400)), 5, bulky_forms),
        ("Long tail", baskets(50_000 // SHRINK, long_tail(400)), 5, text_forms),
        ("Long tail", baskets(10_000 // SHRINK, long_tail(400)), 5, text_forms),
        ("Long tail", baskets(50_000 // SHRINK, long_tail(400)), 5, exchange_forms),
        ("Long tail", baskets(10_000 // SHRINK, long_tail(100)), 5, workbook_forms),
    ]
    with one_core():
        os.environ["CONCEPTVIEWS_THREADS"] = "1"
        for kind, matrix, min_support, forms in cases:
            title = "{}, {:,} × {:,}".format(kind, *matrix.shape)
            for form in forms(matrix, folder):
                against_pyfim(table, title, form, min_support)
            if shutil.which("lcm"):
                against_lcm(table, title, written(matrix, folder / "table.dat"), min_support)
        del os.environ["CONCEPTVIEWS_THREADS"]

    rows, items = 1_000_000 // SHRINK, 50_000
    large = written(baskets(rows, long_tail(items)), folder / "large.dat")
    usage = run_measured(
        [sys.executable, "-m", "conceptviews", "lattice", large, "--min-support", 200],
        {"CONCEPTVIEWS_HOME": str(folder / "home")},
    )
    measured = f"{large.stat().st_size / 1e6:.0f} MB, {usage.seconds:.1f} s"
    title = f"Memory of `lattice` on {rows:,} × {items:,}"
    table.row(title, measured, usage.peak_bytes / 1e9, " GB")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
