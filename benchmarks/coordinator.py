"""Whether the coordinator keeps 100 workers busy with one job of 10,000 steps that only wait.

Redis, the queues, the step board and the coordinator's loop are the real ones. The workers are
threads of another process, which make real attempts on a step process that sleeps.
"""

import json
import sys
import threading
import time
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.measure import Table, quick
from conceptviews import registry, wiring
from conceptviews.coordinator.loop import CoordinatorLoop
from conceptviews.reporting.analyses import AnalyzeJob
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.runtime.attempts import Attempts
from conceptviews_shared.runtime.celery_app import StepQueues, celery_app, queue_of
from conceptviews_shared.runtime.plan import each
from conceptviews_shared.runtime.redis_state import connect
from conceptviews_shared.runtime.step_board import StepBoard
from conceptviews_shared.runtime.steps import step
from conceptviews_shared.settings import Settings
from deploy.local_stack import LocalStack

WORKERS, STEP_SECONDS = 100, 1
SERVICE = "lattice"


@step("waiting", service=SERVICE)
def wait(job: int, number: int) -> None:
    """The workers of this benchmark only pretend to run it."""


async def waiting_plan(job: AnalyzeJob):
    """The job's seed is its number of steps."""
    await each(wait(job.seed, number) for number in range(job.seed))
    return Outputs(files={})


class Sleeper:
    def __init__(self, output):
        self.output = output

    def run(self, call, report):
        time.sleep(STEP_SECONDS)
        return self.output


def be_the_workers(settings: Settings) -> None:
    redis = connect(settings)
    queues = StepQueues(celery_app(settings), redis)
    sleeper = Sleeper(wiring.store(settings).put_bytes(b"null"))

    def work() -> None:
        own = connect(settings)
        board = StepBoard(own, settings.lease_seconds)
        attempts = Attempts(board, queues, [SERVICE], lambda: nullcontext(sleeper), 0)
        while True:
            if message := own.brpop(queue_of(SERVICE), 5):
                attempts.attempt(json.loads(message[1])["headers"]["id"].partition("-")[0])

    for _ in range(WORKERS):
        threading.Thread(target=work, daemon=True).start()
    settings.home.mkdir(exist_ok=True)
    Path(settings.home, "ready").touch()
    threading.Event().wait()


def job_of(steps: int):
    view = {"name": "unused", "artifact": {"digest": "0" * 64, "size": 0}}
    return registry.parse_job({"kind": "analyze", "views": [view], "seed": steps})


def main() -> None:
    steps = 2_000 if quick() else 10_000
    registry.JOBS["analyze"] = "__main__:waiting_plan"
    with TemporaryDirectory() as folder, LocalStack(Path(folder)) as stack:
        stack.start_servers()
        named = {
            name.removeprefix("CONCEPTVIEWS_").lower(): v for name, v in stack.settings.items()
        }
        settings = Settings(**named)
        command = [sys.executable, "-m", "benchmarks.coordinator", "--workers"]
        stack.start("workers", command, Path(settings.home, "ready").exists)
        stack.wait_until_ready()
        processes = {name: psutil.Process(each.process.pid) for name, each in stack.members.items()}
        processes["coordinator"] = psutil.Process()
        gateway = wiring.coordinator(settings)

        def cpu() -> dict[str, float]:
            return {name: sum(each.cpu_times()[:2]) for name, each in processes.items()}

        def seconds_until_done(job_id: str, since: float) -> float:
            while job_id in gateway.unsettled():
                time.sleep(0.05)
            assert gateway.status(job_id).state == "succeeded"
            return time.monotonic() - since

        with CoordinatorLoop(wiring.store(settings, patient=False), settings, None).running():
            before, began = cpu(), time.monotonic()
            sweep, least = gateway.submit(job_of(steps)), steps * STEP_SECONDS / WORKERS
            time.sleep(least / 4)
            asked = time.monotonic()
            small = seconds_until_done(gateway.submit(job_of(1)), asked)
            took = seconds_until_done(sweep, began)
            used = {name: seconds - before[name] for name, seconds in cpu().items()}

    table = Table("The coordinator")
    table.row(
        f"{steps:,} steps of {STEP_SECONDS} s on {WORKERS} workers, against their waiting alone",
        f"{took:.1f} s against {least:.0f} s",
        took / least,
    )
    table.row("A job of one step meanwhile", f"{small:.1f} s", small / STEP_SECONDS, " steps")
    for name, seconds in used.items():
        table.row(f"CPU time a step: {name}", f"{seconds:.1f} s", 1000 * seconds / steps, " ms")


if __name__ == "__main__":
    be_the_workers(Settings()) if "--workers" in sys.argv else main()
