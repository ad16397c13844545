"""What a job costs before it has any work to do: `analyze` on a view of 120 × 8."""

import os
import resource
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import Table, quick

LIBRARIES = "import gc, os; gc.disable(); import numba, pydantic, sklearn.tree; os._exit(0)"


def cpu_seconds(*arguments: object) -> float:
    """Of a Python with these arguments and an empty store, and of the processes that it starts."""
    with TemporaryDirectory() as home:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command, settings = [sys.executable, *map(str, arguments)], {"CONCEPTVIEWS_HOME": home}
        subprocess.run(command, env=os.environ | settings, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    random, labels = np.random.default_rng(0), np.arange(120) % 6
    weights = random.normal(size=(6, 8))
    activations = np.tanh(weights[labels] + random.normal(size=(120, 8)))
    with TemporaryDirectory() as folder:
        view = Path(folder, "net.npz")
        np.savez(view, activations=activations, weights=weights, labels=labels)
        job = "-m", "conceptviews", "analyze", "--view", view, "--out", Path(folder, "out")
        cpu_seconds(*job)  # It compiles the kernels and the templates.
        runs = [
            (cpu_seconds(*job), cpu_seconds("-c", LIBRARIES)) for _ in range(1 if quick() else 5)
        ]
    ours, imports = map(statistics.median, zip(*runs, strict=True))
    table = Table("The smallest job")
    table.row("CPU time, audit and report included", f"{ours:.2f} s", ours, " s")
    table.row(
        "Against importing scikit-learn, Numba and Pydantic alone",
        f"{ours:.2f} s against {imports:.2f} s",
        ours / imports,
    )


if __name__ == "__main__":
    main()
