"""`audit` on tables of predictions: a real one against its imports, and one of a million rows."""

import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measure import Table, Usage, quick, run_measured
from tests.support.reference_data import REFERENCE

READ = (
    "import sys, clevercsv, jinja2, numba, pandas, pydantic_settings, scipy.optimize, typer;"
    "pandas.read_csv(sys.argv[1])"
)


def audit(table: Path, *options: str) -> Usage:
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "conceptviews", "audit", "--predictions", table, *options]
        return run_measured([*command, "--out", Path(folder, "out")], {"CONCEPTVIEWS_HOME": folder})


def simulated(rows: int) -> pd.DataFrame:
    """Nine columns of numbers and nine of categories. The scores are worse in one corner."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, 9)).round(3)).add_prefix("number ")
    for count in range(2, 20, 2):
        table[f"kind {count}"] = random.choice([f"value {at}" for at in range(count)], rows)
    label, hard = (
        random.random(rows) < 0.3,
        (table["number 0"] > 1) & (table["kind 4"] == "value 0"),
    )
    margin = np.where(hard, 0.3, 2) * (2 * label - 1) + random.normal(size=rows)
    return table.assign(label=label.astype(int), score=(1 / (1 + np.exp(-margin))).round(4))


def main() -> None:
    table, adult = Table("Auditing predictions"), REFERENCE / "real" / "adult.csv"
    audit(adult, "--label-column", "income")  # It compiles the kernels and the templates.
    runs = [
        (
            audit(adult, "--label-column", "income"),
            run_measured([sys.executable, "-c", READ, adult]),
        )
        for _ in range(1 if quick() else 5)
    ]
    ours, reading = (statistics.median(u.seconds for u in each) for each in zip(*runs, strict=True))
    measure = "Adult's 16,281 rows, against importing the libraries and reading the file"
    table.row(measure, f"{ours:.2f} s against {reading:.2f} s", ours / reading)
    with TemporaryDirectory() as folder:
        rows = 20_000 if quick() else 1_000_000
        simulated(rows).to_csv(file := Path(folder, "large.csv"), index=False)
        large = audit(file)
    measure, gigabytes = f"{rows:,} rows of 20 columns", large.peak_bytes / 1e9
    table.row(f"{measure}: time", f"{large.cpu_seconds:.0f} s of CPU", large.seconds, " s")
    table.row(f"{measure}: memory", "All processes together", gigabytes, " GB")


if __name__ == "__main__":
    main()
