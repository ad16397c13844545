"""The search on readable conditions: false slices, power, stability, real tables and speed."""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.measure import Table, paired, quick, run_measured
from conceptviews import View, audit
from tests.support import error_tables as simulated
from tests.support.reference_data import REFERENCE

RUNS = 3 if quick() else 100
REAL = REFERENCE / "real"
# Those that `conceptviews audit` loads for a table.
LIBRARIES = (
    "clevercsv, jinja2, numba, pandas, pydantic_settings, rich.console, scipy.optimize, typer"
)
# The planted group's number of conditions, and the number of rows.
POWER = [(1, 300), (1, 600), (2, 600), (2, 1200)]


def f1(members: list[int], truth: np.ndarray) -> float:
    return 2 * truth[members].sum() / (len(members) + truth.sum())


def templates(seed: int, table: pd.DataFrame, *, real_columns: bool) -> View:
    """HateCheck, with a random site for each template."""
    site = np.random.default_rng(seed).choice(list("abcdefgh"), table.template.max() + 1)
    kept = ["template", "functionality", "target"] if real_columns else ["template"]
    metadata = table[kept].assign(site=site[table.template])
    return View(predictions=table.pred_perspective, labels=table.label, metadata=metadata)


def false_slices(table: Table) -> None:
    hatecheck = pd.read_csv(REAL / "hatecheck.csv")
    cases: dict[str, Callable[[int], View]] = {
        "independent rows": lambda seed: simulated.weak_group(seed, 600, 0)[0],
        "patients of 1 to 60 rows, named as groups": partial(simulated.patients, named=True),
        "the same, given only as a column": partial(simulated.patients, named=False),
        "50 such patients": partial(simulated.patients, named=False, count=50),
        "groups of 1 to 600 rows, a few of them nearly always wrong": simulated.lopsided_groups,
        "duplicates": simulated.duplicates,
        "1% positives": simulated.rare_positives,
        "HateCheck's templates": partial(templates, table=hatecheck, real_columns=False),
        "the same, beside its real columns": partial(templates, table=hatecheck, real_columns=True),
    }
    for name, view_of in cases.items():
        found = [audit(view_of(seed)).slices for seed in range(RUNS)]
        real = ("functionality", "target", "class")
        false = sum(any(not c.startswith(real) for s in run for c in s.conditions) for run in found)
        table.row(f"False slices: {name}", f"{false} of {RUNS}", 100 * false / RUNS, "%")


def power(table: Table) -> None:
    """A group counts as found if a slice matches it with an F1 above 0.5."""
    for numbers, (conditions, rows) in product((0, 4), POWER):
        runs = [simulated.weak_group(seed, rows, conditions, numbers) for seed in range(2 * RUNS)]
        found = sum(any(f1(s.members, group) > 0.5 for s in audit(v).slices) for v, group in runs)
        name = f"Found: {conditions} condition{'s' * (conditions > 1)} in {rows:,} rows"
        name += f", with {numbers} columns of numbers"
        share = 100 * found / len(runs)
        table.row(name, f"{found} of {len(runs)}", share, "%")
    views = (simulated.patients(seed, named=False, weak_site=True) for seed in range(RUNS))
    found = sum(["site is c"] in [s.conditions for s in audit(view).slices] for view in views)
    table.row("Found: a weak site of patients", f"{found} of {RUNS}", 100 * found / RUNS, "%")


def real_tables(table: Table) -> None:
    compas = View.from_table(
        REAL / "compas.csv", label="two_year_recid", score="decile_score", threshold=5
    )
    adult = View.from_table(REAL / "adult.csv", label="income", threshold=0.3)
    black = (compas.columns["race"] == "African-American") & (compas.labels == 0)
    unmarried = (adult.columns["marital"] != "Married-civ-spouse") & (adult.labels == 1)
    for name, view, truth in (
        ("COMPAS's false positives by race", compas, black),
        ("Adult's missed unmarried high earners", adult, unmarried),
    ):
        slices = audit(view).slices
        best = max(slices, key=lambda each: f1(each.members, truth))
        about = f"{best.id}: {' and '.join(best.conditions)}"
        table.row(f"F1 on {name}", about, f1(best.members, truth), "")
        shuffled = (view.take(np.random.default_rng(s).permutation(len(view))) for s in range(3))
        again = [
            [each.conditions for each in audit(v, seed=s).slices] for s, v in enumerate(shuffled)
        ]
        same = again.count([each.conditions for each in slices])
        table.row("The same slices for other seeds and orders", f"{same} of 3", same, "")


def against_peers(table: Table) -> None:
    """All search three conditions deep, down to ten rows. The peers get numbers as deciles."""
    from divexplorer import DivergenceExplorer, divexplorer
    from sliceline.slicefinder import Slicefinder

    rows = pd.read_csv(REAL / "adult.csv", nrows=1000 if quick() else None)
    view = View.from_table(rows, label="income")
    wrong, columns = (view.labels != view.predictions).astype(int), view.metadata.copy()
    for name in columns.select_dtypes("number"):
        columns[name] = pd.qcut(columns[name], 10, duplicates="drop")
    columns = columns.astype(str).astype(object)

    # DivExplorer can answer the audit's three questions in one pass. sliceline gets only the first.
    outcomes = {"wrong": wrong}
    outcomes |= {f"wrong_{at}": np.where(view.labels == at, wrong, np.nan) for at in (0, 1)}

    def sliceline() -> None:
        Slicefinder(alpha=0.95, k=20, max_l=3, min_sup=10, verbose=False).fit(columns, wrong)

    def explore() -> None:
        # Its miner takes a depth, which its public function does not pass on.
        with patch.object(divexplorer, "fpgrowth_cm", partial(divexplorer.fpgrowth_cm, max_len=3)):
            explorer = DivergenceExplorer(columns.assign(**outcomes))
            explorer.get_pattern_divergence(10 / len(rows), boolean_outcomes=list(outcomes))

    audit(view)
    (ours,), peers = paired(lambda: audit(view)), paired(sliceline, explore, runs=1)
    for name, theirs in zip(("sliceline", "DivExplorer"), peers, strict=True):
        measured = f"{ours:.2f} s, against {theirs:.1f} s"
        table.row(f"Adult: speed over {name}", measured, theirs / ours)


def commands(table: Table) -> None:
    with tempfile.TemporaryDirectory() as folder:

        def run(file: Path, *options: str):
            home = tempfile.mkdtemp(dir=folder)
            command = [sys.executable, "-m", "conceptviews", "audit", "--predictions", file]
            return run_measured(
                [*command, *options, "--out", f"{home}/out"], {"CONCEPTVIEWS_HOME": home}
            )

        libraries = f"import {LIBRARIES}"
        baseline = [
            sys.executable,
            "-c",
            f"{libraries}; pandas.read_csv({str(REAL / 'adult.csv')!r})",
        ]
        ours, floor = paired(
            partial(run, REAL / "adult.csv", "--label-column", "income"),
            partial(run_measured, baseline),
        )
        measured = f"{ours:.2f} s, against {floor:.2f} s"
        table.row("Adult: the command over imports and reading", measured, ours / floor)
        random, rows = np.random.default_rng(0), 20_000 if quick() else 10**6
        large = pd.concat(
            [pd.DataFrame(simulated.ten_columns(random, rows)).add_suffix(end) for end in "xy"],
            axis=1,
        )
        label, weak = random.integers(2, size=rows), (large.kind0x == "c") & (large.size0y > 1)
        score = 1 / (
            1 + np.exp((1 - 2 * label) * np.where(weak, 0.5, 2) + random.normal(0, 1.5, rows))
        )
        large.assign(label=label, score=score).round(4).to_csv(
            file := Path(folder, "l.csv"), index=False
        )
        used = run(file)
    table.row(
        f"{rows:,} rows of 20 columns", f"{used.cpu_seconds:.0f} s of CPU", used.seconds, " s"
    )
    table.row("The same, its memory", "", used.peak_bytes / 1e9, " GB")


def main() -> None:
    """Parts may be named, as in `python -m benchmarks.slices power commands`."""
    table, parts = Table("Slices"), (false_slices, power, real_tables, against_peers, commands)
    for part in [each for each in parts if each.__name__ in sys.argv] or parts:
        part(table)


if __name__ == "__main__":
    main()
