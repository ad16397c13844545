"""`diff`: what it finds, how often it cries wolf, and how long it takes.

Name parts to run only those, as in `python -m benchmarks.changes noise reruns`.
"""

import statistics
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import planting
from benchmarks.measure import Table, against_release, quick
from conceptviews import View, diff
from tests.support.changes import (
    BREAKS,
    GROUPED,
    NOISES,
    OVERLAPPING,
    Clouds,
    best_f1,
    on_templates,
    shifted,
)
from tests.support.reference_data import REFERENCE

ARCHIVE = "imagenette.zip"
# The tests, and the design of the slices' test, used lower seeds.
FIRST_SEED = 100


def _real_clouds(seed: int) -> Clouds:
    """ResNet-18's features of Imagenette in place of Gaussians, with the same mean variance."""
    _, labels, training = planting.listing(ARCHIVE)
    x, labels = planting.clean_features(ARCHIVE, planting.SIDE)[~training], labels[~training]
    x -= x.mean(axis=0)
    centres = np.array([x[labels == each].mean(axis=0) for each in np.unique(labels)])
    clouds, spread = Clouds(seed, objects=len(x)), (x - centres[labels]).std()
    clouds.x, clouds.labels, clouds.centres = x / spread, labels, centres / spread
    return clouds


def planted(table: Table) -> None:
    """70 of 4,000 objects broken and 70 others fixed, in each of several ways."""
    grounds = {
        "separate clouds": Clouds,
        "overlapping clouds": partial(Clouds, apart=OVERLAPPING),
        "ResNet-18's features": _real_clouds,
    }
    for ground, clouds in grounds.items():
        scores = {}
        for seed, (name, plant) in enumerate(list(BREAKS.items())[: 1 if quick() else None]):
            pair = plant(clouds(FIRST_SEED + seed))
            found = diff(pair.old, pair.new)
            scores[name] = best_f1(found.slices, pair.broken) if found.regressed else 0
        misses = "".join(f"; {name}: {f1:.2f}" for name, f1 in scores.items() if f1 < 0.8)
        measured = f"Median F1 {statistics.median(scores.values()):.2f}{misses}"
        hits = sum(f1 >= 0.8 for f1 in scores.values())
        table.row(f"Breaks found in {ground}", measured, hits, "")


def _trained(name: str, x: np.ndarray, seed: int, given: np.ndarray | None = None) -> View:
    """A hidden layer and a head on Imagenette's features. `given` are other labels to train on."""
    paths, labels, training = planting.listing(ARCHIVE)
    given = labels if given is None else given
    arrays = planting.cached(
        name, lambda: planting.trained(x, given, labels, training, training, seed)
    )
    del arrays["truth"]
    return View(**arrays, objects=paths[~training], name=name)


def shortcuts(table: Table) -> None:
    """The old network is trained on clean images, and the new on images with a shortcut."""
    training = planting.listing(ARCHIVE)[2]
    for mark in list(planting.MARKS)[: 1 if quick() else None]:
        x, new = planting.marked_features(mark)[0], planting.marked_images(mark)
        x[training] = planting.clean_features(ARCHIVE, planting.SIDE)[training]
        old = _trained(f"before-{mark}", x, FIRST_SEED)
        found = diff(old, new.view.replace(objects=old.objects))
        broken = new.truth & (old.predictions == old.labels) & (new.view.predictions != old.labels)
        measured = f"{broken.sum()} of its {new.truth.sum()} broke; {found.verdict}"
        f1 = best_f1(found.slices, np.flatnonzero(new.truth))
        table.row(f"F1, a shortcut learned anew: {mark}", measured, f1, "")


def _reruns(count: int) -> list[View]:
    x = planting.clean_features(ARCHIVE, planting.SIDE)
    return [_trained(f"rerun-{seed}", x, seed) for seed in range(count)]


def _noisy_pairs(count: int) -> Iterator[tuple[str, View, View]]:
    real = _reruns(1)[0]
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        for name, noisy in NOISES.items():
            yield name, noisy(clouds := Clouds(seed, apart=OVERLAPPING)), noisy(clouds)
        x, random = real.activations, np.random.default_rng(seed)
        noises = random.normal(size=(2, *x.shape)).astype(np.float32) * x.std(axis=0)
        yield "on a real view", *(real.replace(activations=x + each) for each in noises)


def noise(table: Table) -> None:
    alarms: dict[str, list[bool]] = {}
    for name, old, new in _noisy_pairs(1 if quick() else 20):
        alarms.setdefault(name, []).append(diff(old, new).regressed)
    pairs = [each for kind in alarms.values() for each in kind]
    measured = "; ".join(f"{name}, {sum(each)} of {len(each)}" for name, each in alarms.items())
    table.row("Pairs with noise that fail", measured, 100 * np.mean(pairs), "%")


def groups(table: Table) -> None:
    """Equally good models on rows that are not independent, and then a drop of 40 points."""
    hatecheck = pd.read_csv(REFERENCE / "real/hatecheck.csv")
    cases = GROUPED | {"HateCheck's templates": partial(on_templates, hatecheck)}
    for name, pair in cases.items():
        for drop, runs in ((0, 100), (0.4, 20)):
            seeds = range(FIRST_SEED, FIRST_SEED + (1 if quick() else runs))
            failed = [diff(*pair(seed, drop)).regressed for seed in seeds]
            kind = "Drops found" if drop else "False regressions"
            measured = f"{sum(failed)} of {len(failed)}"
            table.row(f"{kind}: {name}", measured, 100 * np.mean(failed), "%")


def _failures(
    table: Table, name: str, pairs: Sequence[tuple[View, View]], *tolerances: float
) -> None:
    for tolerance in tolerances:
        found = [diff(*pair, tolerance=tolerance) for pair in pairs]
        causes = {
            "overall": sum(each.overall.regressed for each in found),
            "on a class": sum(
                any(c.regressed for c in each.classes + each.precision) for each in found
            ),
            "on a slice": sum(any(s.regressed for s in each.slices) for each in found),
        }
        changed = statistics.median(each.changed / each.objects for each in found)
        measured = ", ".join(f"{count} {cause}" for cause, count in causes.items())
        table.row(
            f"{name} that fail at a tolerance of {tolerance}",
            f"Of {len(pairs)}: {measured}. {changed:.1%} of answers change",
            100 * np.mean([each.regressed for each in found]),
            "%",
        )


def reruns(table: Table) -> None:
    """Networks that differ only in their seed. Their differences on a class may well be real."""
    _failures(table, "Imagenette reruns", list(combinations(_reruns(2 if quick() else 7), 2)), 0)
    x, _, given = planting.marked_features("blur")
    flawed = [_trained(f"rerun-blur-{seed}", x, seed, given) for seed in range(2 if quick() else 5)]
    _failures(table, "Reruns with one shortcut", list(combinations(flawed, 2)), 0)
    a, b = (View.load(REFERENCE / f"views/{name}.npz") for name in ("fruits16", "fruits16-rerun"))
    _failures(table, "Fruit reruns, either way round,", [(a, b), (b, a)], 0, 0.02)


def speed(table: Table) -> None:
    """The whole command, from an empty store."""
    for rows, width in ((4000, 512), (20_000, 64))[: 1 if quick() else None]:
        pair = shifted(Clouds(FIRST_SEED, objects=rows, width=width, apart=OVERLAPPING))
        with TemporaryDirectory() as folder:
            pair.old.save(old := Path(folder, "old.npz"))
            pair.new.save(new := Path(folder, "new.npz"))
            command = "diff", "--view", old, "--view", new
            against_release(table, f"Two views of {rows:,} × {width}", command, 3)
            for name, view in {"the flawed one": new, "the other": old}.items():
                against_release(table, f"`repair` of {name}", ("repair", "--view", view), 3)


if __name__ == "__main__":
    results = Table("diff")
    parts = planted, shortcuts, noise, groups, reruns, speed
    for part in [each for each in parts if each.__name__ in sys.argv] or parts:
        part(results)
