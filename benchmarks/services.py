"""What services cost and gain on an ablation sweep, and a gateway's memory during an upload.

Each way of running has an empty store and one thread a step. A small sweep with another seed
comes first, so that the timed one finds TensorFlow imported, as it would on a standing worker.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from sklearn.datasets import load_digits

from benchmarks.measure import Table, quick, seconds
from conceptviews.client.running import run_job
from conceptviews.registry import parse_job
from deploy.local_stack import LocalStack

MIB = 2**20
WARM_UP = {"widths": [16], "runs": 1, "seed": 1000, "schedule": {"epochs": 1}}
SWEEP = {"widths": [16, 32, 64, 128], "runs": 2}  # With four activations, 32 networks.
QUICK_SWEEP = WARM_UP | {"seed": 0}


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: bytes


def sweep(data: Path, server: str | None = None) -> Timed:
    """From submitting the job to holding its result."""
    results = []

    def run(grid: dict[str, object]) -> None:
        job = parse_job({"kind": "ablate", "data": data, **grid})
        results.append(run_job(job, server=server, progress=False).read("result.json"))

    run(WARM_UP)
    return Timed(seconds(lambda: run(QUICK_SWEEP if quick() else SWEEP)), results[-1])


def sweep_on_workers(data: Path, workers: int) -> Timed:
    with LocalStack(data.with_name(f"stack-of-{workers}")) as stack:
        stack.start_servers()
        stack.start_gateway()
        for number in range(workers):
            stack.start_worker(f"worker-{number}", [])
        stack.wait_until_ready()
        return sweep(data, stack.url)


def gateway_peaks(folder: Path, mebibytes: Sequence[int]) -> Iterator[float]:
    """The gateway's peak resident MiB so far, as Linux counts it, after an upload of each size."""
    with LocalStack(folder) as stack:
        stack.start_servers()
        gateway = stack.start_gateway()
        stack.wait_until_ready()
        block = np.random.default_rng(0).bytes(MIB)
        bearer = {"Authorization": f"Bearer {stack.own_token}"}
        for count in mebibytes:
            blocks = (block for _ in range(count))
            answer = httpx.post(
                f"{stack.url}/v1/artifacts", content=blocks, headers=bearer, timeout=600
            )
            assert answer.json()["size"] == count * MIB
            status = Path(f"/proc/{gateway.process.pid}/status").read_text()
            yield int(status.partition("VmHWM:")[2].split()[0]) / 1024


def main() -> None:
    table = Table("Services")
    with TemporaryDirectory() as folder:
        os.environ.update(
            CONCEPTVIEWS_HOME=folder, CONCEPTVIEWS_THREADS="1", CONCEPTVIEWS_PROCESSES="1"
        )
        data, digits = Path(folder, "digits.npz"), load_digits()
        np.savez(data, x=digits.data / 16, y=digits.target)
        embedded, one, two = sweep(data), sweep_on_workers(data, 1), sweep_on_workers(data, 2)
        assert embedded.result == one.result == two.result
        table.row(
            "A sweep on one worker, against embedded",
            f"{one.seconds:.0f} s against {embedded.seconds:.0f} s",
            one.seconds / embedded.seconds,
        )
        table.row(
            "The sweep on one worker, against two",
            f"{one.seconds:.0f} s against {two.seconds:.0f} s",
            one.seconds / two.seconds,
        )
        large = 256 if quick() else 2048
        before, after = gateway_peaks(Path(folder, "upload"), [64, large])
        table.row(
            f"A gateway's peak memory after an upload of {large:,} MiB, against 64 MiB",
            f"{after:.0f} MiB against {before:.0f} MiB",
            after / before,
        )


if __name__ == "__main__":
    main()
