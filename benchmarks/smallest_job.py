"""What a job costs before it has any work to do: `analyze` on a view of 120 × 8."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import Table, against_release


def main() -> None:
    random, labels = np.random.default_rng(0), np.arange(120) % 6
    weights = random.normal(size=(6, 8))
    activations = np.tanh(weights[labels] + random.normal(size=(120, 8)))
    with TemporaryDirectory() as folder:
        view = Path(folder, "net.npz")
        np.savez(view, activations=activations, weights=weights, labels=labels)
        table = Table("The smallest job")
        against_release(table, "CPU time, with its report", ["analyze", "--view", view], 5)


if __name__ == "__main__":
    main()
