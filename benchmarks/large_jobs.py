"""Whole `analyze` jobs: five models against the last release, and a view of a million objects.

Times are CPU seconds of all a job's processes, with an empty cache and compiled kernels.
"""

import compileall
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import Table, Usage, quick, run_measured
from conceptviews_shared.views.mapped import map_file
from conceptviews_shared.views.view import View, row_blocks
from tests.support.reference_data import REFERENCE

RELEASE = "29e6582"
PLANTED = ("grey-5", "logo-0", "noisy-7", "ruler-9", "watermark-3")
LOSSES = ("gw_objects", "gw_objects_mean_scaled", "gw_classes", "gw_classes_mean_scaled")
NEURONS = 768
SHRINK = 50 if quick() else 1


def analyze(views: list[Path], folder: Path, source: Path | None = None) -> tuple[Usage, dict]:
    environment = {"CONCEPTVIEWS_HOME": str(folder / "home"), "CONCEPTVIEWS_PROCESSES": "1"}
    environment["CONCEPTVIEWS_THREADS"] = "1"  # Idle threads spin, which counts as CPU time.
    if source:
        environment["PYTHONPATH"] = f"{source / 'services'}{os.pathsep}{source / 'shared'}"
    command = [sys.executable, "-m", "conceptviews", "analyze", "--out", folder / "out"]
    usage = run_measured([*command, *(f"--view={view}" for view in views)], environment)
    result = json.loads((folder / "out" / "result.json").read_text())
    for made in ("home", "out"):
        shutil.rmtree(folder / made)
    return usage, result


def planted(name: str) -> View:
    return View.load(REFERENCE / "planted" / f"{name}.npz")


def five_models(table: Table, folder: Path) -> None:
    archive = subprocess.run(["git", "archive", RELEASE, "services", "shared"], capture_output=True)
    if archive.returncode:
        print(f"Five models are left out, since this clone lacks {RELEASE}.", file=sys.stderr)
        return
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    compileall.compile_dir(folder, quiet=1)
    views = [REFERENCE / "planted" / f"{name}.npz" for name in PLANTED]
    small = [folder / view.name for view in views[:2]]
    for name, file in zip(PLANTED, small, strict=False):
        (view := planted(name)).take(np.arange(0, len(view), 20)).save(file)
    for source in (None, folder):
        analyze(small, folder, source)
    (ours, new), (theirs, old) = (
        analyze(small if quick() else views, folder, source) for source in (None, folder)
    )
    measured = f"{ours.cpu_seconds:.1f} s against {theirs.cpu_seconds:.1f} s"
    speed = theirs.cpu_seconds / ours.cpu_seconds
    table.row(f"Five models of 4,000 objects, against {RELEASE}", measured, speed)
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
    analyze([stand_in(2000, folder)], folder)
    (short, _), (long, result) = (analyze([stand_in(size, folder)], folder) for size in sizes)
    assert result["models"][0]["slices"]
    title = f"Analysing and auditing {sizes[1]:,} × {NEURONS}"
    measured = f"{short.peak_bytes / 1e9:.2f} GB for {sizes[0]:,}"
    table.row(f"{title}: memory", measured, long.peak_bytes / 1e9, " GB")
    measured = f"{long.cpu_seconds:.0f} s, {short.cpu_seconds:.1f} s for {sizes[0]:,}"
    table.row(f"{title}: time", measured, long.cpu_seconds / short.cpu_seconds)


if __name__ == "__main__":
    table = Table("Large jobs")
    for benchmark in (five_models, long_view):
        with TemporaryDirectory() as scratch:
            benchmark(table, Path(scratch))
