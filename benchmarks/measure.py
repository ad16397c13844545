"""What every benchmark needs: paired timings, peak memory, and a table of ratios."""

import argparse
import compileall
import json
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

import psutil

RELEASE = "29e6582"


def quick() -> bool:
    """Whether `--quick` asks for small sizes, which only show that the benchmark runs."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true")
    return parser.parse_known_args()[0].quick


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median wall time of `work`. Warm it up first if it compiles."""
    return paired(work, runs=runs)[0]


def paired(*rivals: Callable[[], object], runs: int = 3) -> list[float]:
    """Each rival's median wall time. They take turns, so that drift hits all alike."""
    times: list[list[float]] = [[] for _ in rivals]
    for _ in range(runs):
        for rival, taken in zip(rivals, times, strict=True):
            start = time.perf_counter()
            rival()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def timed_on_both_clocks(
    rivals: Mapping[str, Callable[[], object]], runs: int
) -> dict[str, dict[str, float]]:
    """As `paired`, by the wall clock and in the CPU time of this process and its descendants."""
    clocks = {"wall time": time.perf_counter, "CPU time": _family_cpu_seconds}
    times: dict[tuple[str, str], list[float]] = {(c, r): [] for c in clocks for r in rivals}
    for _ in range(runs):
        for name, rival in rivals.items():
            starts = {clock: read() for clock, read in clocks.items()}
            rival()
            for clock, read in clocks.items():
                times[clock, name].append(read() - starts[clock])
    return {c: {name: statistics.median(times[c, name]) for name in rivals} for c in clocks}


def _family_cpu_seconds() -> float:
    """The system counts other processes' time in hundredths of a second, and ours exactly."""
    others = sum(sum(each.cpu_times()[:4]) for each in psutil.Process().children(recursive=True))
    return time.process_time() + _children_seconds() + others


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int
    """The most that the process and its descendants held together."""
    largest_process_bytes: int
    cpu_seconds: float
    """Of the process, and the descendants that it waited for."""


def run_measured(command: Sequence[object], env: dict[str, str] | None = None) -> Usage:
    """Run a command to its end, with `env` added, and sample its resident memory every 20 ms.

    What it prints is shown only if it fails.
    """
    with TemporaryFile() as log:
        try:
            return _measured([str(word) for word in command], os.environ | (env or {}), log)
        except subprocess.CalledProcessError:
            log.seek(0)
            sys.stderr.buffer.write(log.read())
            raise


def _measured(command: list[str], env: dict[str, str], log: IO[bytes]) -> Usage:
    start, spent, peak, largest = time.perf_counter(), _children_seconds(), 0, 0
    process = psutil.Popen(command, env=env, stdout=log, stderr=log)
    family, listed = [process], 0.0
    while process.poll() is None:
        sizes = []
        with suppress(psutil.Error):
            if time.perf_counter() - listed > 0.25:  # Listing costs far more than sampling.
                family, listed = [process, *process.children(recursive=True)], time.perf_counter()
        for member in family:
            with suppress(psutil.Error):
                sizes.append(member.memory_info().rss)
        peak, largest = max(peak, sum(sizes)), max([largest, *sizes])
        time.sleep(0.02)
    if process.returncode not in (0, 3):  # 3 is the verdict of `diff` on a regression.
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Usage(time.perf_counter() - start, peak, largest, _children_seconds() - spent)


def run_job(arguments: Sequence[object], source: Path | None = None) -> tuple[Usage, dict]:
    """A command's cost with an empty store, and its result. `source` holds other code to run."""
    with TemporaryDirectory() as folder:
        # Idle threads spin, which counts as CPU time.
        names = ("CONCEPTVIEWS_PROCESSES", "CONCEPTVIEWS_THREADS", "OPENBLAS_NUM_THREADS")
        environment = dict.fromkeys(names, "1") | {"CONCEPTVIEWS_HOME": f"{folder}/home"}
        if source:
            environment["PYTHONPATH"] = f"{source / 'services'}{os.pathsep}{source / 'shared'}"
        # `repair` writes a view, where the others write a folder.
        out = Path(folder, "out.npz" if arguments[0] == "repair" else "out")
        command = [sys.executable, "-m", "conceptviews", *arguments, "--out", out]
        usage = run_measured(command, environment)
        return usage, json.loads((out / "result.json").read_text()) if out.is_dir() else {}


def compile_source(*others: str) -> None:
    """As installing does. A command would otherwise compile what has changed each time it runs."""
    for folder in ("services", "shared", *others):
        compileall.compile_dir(folder, quiet=1)


def against_release(
    table: "Table", title: str, arguments: Sequence[object], runs: int
) -> list[dict]:
    """Add a row with a command's CPU time here and at RELEASE, and return the two results.

    Each side first runs once, to compile its code. A clone that lacks RELEASE gives no results.
    """
    archive = subprocess.run(["git", "archive", RELEASE, "services", "shared"], capture_output=True)
    if archive.returncode:
        print(f"Left out, since this clone lacks {RELEASE}: {title}", file=sys.stderr)
        return []
    with TemporaryDirectory() as release:
        subprocess.run(["tar", "-x", "-C", release], input=archive.stdout, check=True)
        compile_source(release)
        turns = [
            [run_job(arguments, source) for source in (None, Path(release))]
            for _ in range(2 if quick() else runs + 1)
        ]
    ours, theirs = (
        statistics.median(usage.cpu_seconds for usage, _ in side)
        for side in zip(*turns[1:], strict=True)
    )
    table.row(f"{title}, against {RELEASE}", f"{ours:.2f} s against {theirs:.2f} s", theirs / ours)
    return [result for _, result in turns[-1]]


def _children_seconds() -> float:
    return (times := os.times()).children_user + times.children_system


class Table:
    """Prints Markdown rows as they are measured."""

    def __init__(self, title: str) -> None:
        machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {sys.version.split()[0]}"
        print(f"\n## {title} ({machine})\n\n| Measure | Measured | Figure |")
        print("|---|---|---|", flush=True)

    def row(self, measure: str, measured: str, figure: float, unit: str = "×") -> None:
        """`measured` gives the raw values, and `figure` their ratio or size."""
        shown = f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"
        print(f"| {measure} | {measured} | {shown}{unit} |", flush=True)
