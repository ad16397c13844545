"""Gromov-Wasserstein against POT, nearest class against scikit-learn, and the paper's sweep."""

import json
import math
import os
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import Table, paired, quick, run_measured, seconds
from conceptviews.comparison.coupling import solve_coupling
from conceptviews.comparison.distances import space_of
from conceptviews.comparison.sample import sample_of, write_sample
from conceptviews_shared.views.hamming import nearest_hamming
from conceptviews_shared.views.nearest import nearest_euclidean
from conceptviews_shared.views.view import View, open_view, row_blocks
from conceptviews_shared.views.view_file import write_view
from tests.support.views import reference_view

MODELS, OBJECTS, SAMPLE, NEURONS, CLASSES = 24, 100_000, 10_000, 2048, 1000
SHRINK = 50 if quick() else 1

# A process of its own, so that the benchmark's arrays do not count as the job's memory.
_ANALYSE = """
import json, sys
from conceptviews import wiring
from conceptviews.client.staging import stage
from conceptviews.registry import plan_of
from conceptviews.reporting.analyses import AnalyzeJob
from conceptviews_shared.settings import Settings

steps = {}
def watch(seen):
    steps.update({step.key: [step.label.split(": ")[-1], step.seconds] for step in seen})

wiring.embedded_runner(Settings()).run(plan_of(stage(AnalyzeJob(views=sys.argv[2:]))), watch)
with open(sys.argv[1], "w") as file:
    json.dump(list(steps.values()), file)
"""

_COMPARE = """
import json, sys
from pathlib import Path
from benchmarks.measure import seconds
from conceptviews.comparison.pair import compare_samples as compare
from conceptviews.comparison.sample import open_sample, unrelated_to

record, first, second = map(Path, sys.argv[1:])
pair = seconds(lambda: compare(open_sample(first), open_sample(second), "auto"))
unrelated = seconds(lambda: compare(one := open_sample(first), unrelated_to(one, 0), "auto"))
record.write_text(json.dumps([["pair", pair], ["unrelated", unrelated]]))
"""


def against_pot(table: Table, every: int = 1) -> None:
    os.environ["POT_BACKEND_DISABLE_TENSORFLOW"] = "1"
    import ot

    first, second = (reference_view(n).activations[::SHRINK] for n in ("fruits16", "fruits32"))
    first, losses = first[::every], {}

    def ours(count: int | None = None) -> None:
        spaces = space_of(first[:count]), space_of(second[:count])
        losses["ours"] = solve_coupling(*spaces).max_scaled

    def pot() -> None:
        distances = (space_of(points).distances.astype(np.float64) for points in (first, second))
        losses["pot"] = ot.gromov.gromov_wasserstein2(*distances)

    ours(50)
    our_time, pot_time = seconds(ours, runs=2), seconds(pot)
    measure = f"Gromov-Wasserstein, {len(first):,} and {len(second):,} fruit objects"
    table.row(measure, f"{our_time:.2f} s, POT {pot_time:.1f} s", pot_time / our_time)
    measured = f"{losses['ours']:.6f}, POT {losses['pot']:.6f}"
    table.row("Its loss, over POT's", measured, losses["ours"] / losses["pot"])


def against_scikit_learn(table: Table) -> None:
    """The peer is its quickest way, on float32 that is converted beforehand."""
    from sklearn.metrics import pairwise_distances_argmin

    random = np.random.default_rng(0)
    objects = random.standard_normal((OBJECTS // SHRINK, NEURONS), np.float32)
    classes = random.standard_normal((CLASSES, NEURONS), np.float32)
    bits = [(rows > 0).view(np.uint8) for rows in (objects, classes)]
    nearest_hamming(bits[0][:10], bits[1])
    pairwise_distances_argmin(objects[:10], classes)

    def race(measure: str, ours: partial, peer_rows: list) -> None:
        our_time, peer_time = paired(ours, partial(pairwise_distances_argmin, *peer_rows), runs=2)
        measured = f"{our_time:.2f} s, scikit-learn {peer_time:.1f} s"
        table.row(measure, measured, peer_time / our_time)

    size = f"{len(objects):,} × {NEURONS:,} × {CLASSES:,}"
    rows = [objects, classes]
    race(f"Nearest class, {size}", partial(nearest_euclidean, *rows), rows)
    hamming = partial(nearest_hamming, *bits)
    race("Symbolic, one column a neuron", hamming, [b.astype(np.float32) for b in bits])
    kernel, product = paired(hamming, partial(nearest_euclidean, *bits), runs=2)
    measured = f"{kernel:.2f} s, a matrix product {product:.1f} s"
    table.row("The kernel earns its place", measured, product / kernel)


def stand_in(name: str, objects: int, path: Path) -> Path:
    """A view of the paper's size: noisy blends of a ResNet's real rows, repeated to full width."""
    real, random = reference_view(name), np.random.default_rng(0)
    copies = NEURONS // real.neurons
    rows, weights = np.tile(real.activations, copies), np.tile(real.weights, copies) / copies
    main, other = random.integers(len(rows), size=(2, objects))
    activations = np.empty((objects, NEURONS), np.float32)
    for block in row_blocks(objects, NEURONS):
        blend = rows[main[block]] + 0.4 * rows[other[block]]
        activations[block] = blend * (0.5 + random.random(blend.shape, np.float32))
    write_view(
        View(
            activations,
            weights,
            real.bias,
            classes=real.classes,
            labels=real.labels[main],
            name=name,
        ),
        path,
    )
    return path


def steps_of(table: Table, measure: str, script: str, views: list[Path]) -> Counter:
    """Measures the memory of a script, and gives the seconds that each kind of step took in all."""
    record = views[0].with_suffix(".json")
    usage = run_measured(
        [sys.executable, "-c", script, record, *views],
        {"CONCEPTVIEWS_HOME": str(views[0].with_suffix(".home")), "CONCEPTVIEWS_PROCESSES": "1"},
    )
    table.row(measure, f"{usage.seconds:.0f} s", usage.peak_bytes / 1e9, " GB")
    steps: Counter = Counter()
    for title, taken in json.loads(record.read_text()):
        steps[title] += taken or 0
    return steps


def forward_pass_seconds() -> float:
    """Of one image through ResNet-50, which takes as long with random weights."""
    import keras

    model = keras.applications.ResNet50(weights=None)
    images = np.zeros((max(16 // SHRINK, 1), 224, 224, 3), np.float32)
    model.predict_on_batch(images)
    return seconds(lambda: model.predict_on_batch(images)) / len(images)


def sweep(table: Table, folder: Path) -> None:
    objects, sample = OBJECTS // SHRINK, SAMPLE // SHRINK
    whole = stand_in("resnet50", objects, folder / "whole.npz")
    model = steps_of(table, f"Memory, a view of {objects:,} × {NEURONS:,}", _ANALYSE, [whole])
    other = stand_in("resnet18", objects, folder / "other.npz")
    samples = [view.with_suffix(".sample") for view in (whole, other)]

    def store_sample(view: Path) -> None:
        write_sample(sample_of(open_view(view), sample, 0), view.with_suffix(".sample"))

    sampling = seconds(lambda: store_sample(whole))
    store_sample(other)
    pair = steps_of(table, f"Memory, a pair's step at {sample:,} points", _COMPARE, samples)
    stages = [
        (f"Extracting {OBJECTS:,} images", MODELS, OBJECTS * forward_pass_seconds(), True),
        ("Analysing a view", MODELS, model.total(), False),
        ("Sampling it, and its unrelated baseline", MODELS, sampling + pair["unrelated"], False),
        ("Comparing a pair", math.comb(MODELS, 2), pair["pair"], False),
    ]
    print("\n| Stage | Times | Each | 1 worker | 10 workers | 100 workers |\n" + "|---" * 6 + "|")
    totals = np.zeros(3)
    for stage, times, each, sharded in stages:
        # Whole rounds, since a model or a pair is counted as one piece of work for one worker.
        costs = [each * (times / n if sharded else math.ceil(times / n)) for n in (1, 10, 100)]
        totals += costs
        print(f"| {stage} | {times} | {' | '.join(map(_duration, [each, *costs]))} |")
    print(f"| The paper's sweep | | | {' | '.join(map(_duration, totals))} |")
    print("\nOne view's steps:", ", ".join(f"{t} {s:.1f} s" for t, s in model.most_common()))


def _duration(taken: float) -> str:
    if taken < 120:
        return f"{taken:.0f} s"
    return f"{taken / 60:.0f} min" if taken < 7200 else f"{taken / 3600:.1f} h"


if __name__ == "__main__":
    table = Table("Comparison")
    against_pot(table)
    against_pot(table, every=5)
    against_scikit_learn(table)
    with TemporaryDirectory() as scratch:
        sweep(table, Path(scratch))
