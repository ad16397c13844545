"""Whole `analyze` jobs: five models against the last release, and a view of a million objects.

Times are CPU seconds of all a job's processes, with an empty cache and compiled kernels. Name a
part to run only that, as in `python -m benchmarks.large_jobs five_models`.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import Table, against_release, quick, run_job
from conceptviews_shared.views.mapped import map_file
from conceptviews_shared.views.view import View, row_blocks
from tests.support.reference_data import REFERENCE

PLANTED = ("grey-5", "logo-0", "noisy-7", "ruler-9", "watermark-3")
LOSSES = ("gw_objects", "gw_objects_mean_scaled", "gw_classes", "gw_classes_mean_scaled")
NEURONS = 768
SHRINK = 50 if quick() else 1


def analyze(views: list[Path]) -> list[str]:
    return ["analyze", *(f"--view={view}" for view in views)]


def planted(name: str) -> View:
    return View.load(REFERENCE / "planted" / f"{name}.npz")


def five_models(table: Table, folder: Path) -> None:
    views = [REFERENCE / "planted" / f"{name}.npz" for name in PLANTED]
    if quick():
        views = [folder / view.name for view in views[:2]]
        for name, file in zip(PLANTED, views, strict=False):
            (view := planted(name)).take(np.arange(0, len(view), 20)).save(file)
    if not (results := against_release(table, "Five models of 4,000 objects", analyze(views), 3)):
        return
    new, old = results
    # The losses have twelve decimals, and that of two classes is always 0.
    ratios = (_losses(new) + 1e-12) / (_losses(old) + 1e-12)
    measured = f"{len(ratios)} losses, {ratios.mean():.4f} on average"
    table.row("The highest ratio of a loss to the release's", measured, ratios.max())


def _losses(result: dict) -> np.ndarray:
    found = result["comparison"]
    pairs = np.triu_indices(len(found["names"]), 1)
    return np.ravel([[*np.array(found[name])[pairs], *found["unrelated"][name]] for name in LOSSES])


def stand_in(objects: int, folder: Path) -> Path:
    """Noisy blends of a flawed ResNet's real rows, with half of its neurons repeated."""
    real, random = planted("ruler-9"), np.random.default_rng(0)
    columns = np.arange(NEURONS) % real.neurons
    rows = real.activations[:, columns]
    main, other = random.integers(len(rows), size=(2, objects))
    activations = map_file(folder / "activations", np.float32, (objects, NEURONS), "w+")
    for block in row_blocks(objects, NEURONS):
        blend = rows[main[block]] + 0.3 * rows[other[block]]
        activations[block] = blend * (0.5 + random.random(blend.shape, np.float32))
    View(
        activations,
        real.weights[:, columns] / np.bincount(columns)[columns],
        real.bias,
        labels=real.labels[main],
        objects=[f"images/{row:07}.jpg" for row in range(objects)],
    ).save(file := folder / f"{objects}.npz")
    (folder / "activations").unlink()
    return file


def long_view(table: Table, folder: Path) -> None:
    sizes = 100_000 // SHRINK, 1_000_000 // SHRINK
    run_job(analyze([stand_in(2000, folder)]))
    (short, _), (long, result) = (run_job(analyze([stand_in(size, folder)])) for size in sizes)
    assert result["models"][0]["slices"]
    title = f"Analysing and auditing {sizes[1]:,} × {NEURONS}"
    measured = f"{short.peak_bytes / 1e9:.2f} GB for {sizes[0]:,}"
    table.row(f"{title}: memory", measured, long.peak_bytes / 1e9, " GB")
    measured = f"{long.cpu_seconds:.0f} s, {short.cpu_seconds:.1f} s for {sizes[0]:,}"
    table.row(f"{title}: time", measured, long.cpu_seconds / short.cpu_seconds)


if __name__ == "__main__":
    table = Table("Large jobs")
    parts = five_models, long_view
    for benchmark in [each for each in parts if each.__name__ in sys.argv] or parts:
        with TemporaryDirectory() as scratch:
            benchmark(table, Path(scratch))
