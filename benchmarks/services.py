"""What services cost and gain on an ablation sweep, and a gateway's memory during an upload.

Every run starts cold: an empty store, and processes that have not yet imported TensorFlow.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from sklearn.datasets import load_digits

from benchmarks.measure import Table, quick, seconds
from deploy.local_stack import LocalStack

MIB = 2**20
RUNS = 1
ONE_THREAD = {"CONCEPTVIEWS_THREADS": "1", "CONCEPTVIEWS_PROCESSES": "1"}
COMMAND = Path(sys.executable).with_name("conceptviews")


def sweep(folder: Path, arguments: Sequence[object]) -> float:
    """The seconds of `ablate`, from starting the command to its files being written."""
    command = [COMMAND, "ablate", *arguments, "--out", folder / "out"]
    environment = os.environ | ONE_THREAD | {"CONCEPTVIEWS_HOME": str(folder / "client")}
    options = {"env": environment, "check": True, "capture_output": True}
    return seconds(lambda: subprocess.run(list(map(str, command)), **options))


def sweep_on_workers(folder: Path, arguments: Sequence[object], workers: int) -> float:
    with LocalStack(folder, settings=ONE_THREAD) as stack:
        stack.start_servers()
        stack.start_gateway()
        for number in range(workers):
            stack.start_worker(f"worker-{number}", [])
        stack.wait_until_ready()
        return sweep(folder, [*arguments, "--server", stack.url])


def gateway_peaks(folder: Path, mebibytes: Sequence[int]) -> Iterator[float]:
    """The gateway's peak resident MiB so far, as Linux counts it, after an upload of each size."""
    with LocalStack(folder) as stack:
        stack.start_servers()
        gateway = stack.start_gateway()
        stack.wait_until_ready()
        block = np.random.default_rng(0).bytes(MIB)
        for count in mebibytes:
            blocks = (block for _ in range(count))
            answer = httpx.post(f"{stack.url}/v1/artifacts", content=blocks, timeout=600)
            assert answer.json()["size"] == count * MIB
            status = Path(f"/proc/{gateway.process.pid}/status").read_text()
            yield int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main() -> None:
    table = Table("Services")
    with TemporaryDirectory() as scratch:
        folder, digits = Path(scratch), load_digits()
        np.savez(folder / "digits.npz", x=digits.data / 16, y=digits.target)
        data = ["--data", folder / "digits.npz"]
        smallest = [*data, "--activations", "tanh", "--widths", "16", "--runs", "1"]
        sweep(folder / "warm-up", smallest)  # Numba compiles once for all processes.
        arguments = smallest if quick() else [*data, "--runs", RUNS]

        embedded = sweep(folder / "embedded", arguments)
        one, two = (sweep_on_workers(folder / str(count), arguments, count) for count in (1, 2))
        results = {(folder / run / "out/result.json").read_text() for run in ("embedded", "1", "2")}
        assert len(results) == 1, "the three runs disagree"
        measured = f"{one:.0f} s against {embedded:.0f} s"
        table.row("A sweep on one worker, against embedded", measured, one / embedded, at_most=1.15)
        measured = f"{one:.0f} s against {two:.0f} s"
        table.row("One one-thread worker, against two", measured, one / two, at_least=1.7)

        large = 256 if quick() else 2048
        before, after = gateway_peaks(folder / "upload", [64, large])
        measure = f"A gateway's peak memory after a {large:,} MiB upload, against 64 MiB"
        table.row(measure, f"{after:.0f} MiB against {before:.0f} MiB", after / before, at_most=1.2)


if __name__ == "__main__":
    main()
