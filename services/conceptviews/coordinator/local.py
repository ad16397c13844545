"""The coordinator of a server without Redis: jobs take turns on the embedded runner."""

import fcntl
import os
import shutil
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conceptviews.coordinator.embedded import EmbeddedRunner, LocalJob
from conceptviews.registry import SERVICES, parse_job, plan_of
from conceptviews_shared.errors import Conflict, Unavailable, UnknownJob
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.messages.status import State, StepStatus
from conceptviews_shared.runtime.coordinator import (
    Coordinator,
    ServiceLoad,
    check_room,
    failure_fields,
    starting_account,
)
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.storage.job_records import JobRecord, JobRecords
from conceptviews_shared.storage.store import ROOT

# How far a job may get ahead of one that has not begun, and of one that has. A change of turns
# waits for the running steps and may load another model, so long jobs change seldom.
_FIRST_TURN_SECONDS, _TURN_SECONDS = 2, 60


@dataclass
class _Unfinished:
    record: JobRecord
    served: float
    """Seconds of this server's time."""
    begun: LocalJob[Outputs] | None = None
    stop: threading.Event = field(default_factory=threading.Event)


class LocalCoordinator(Coordinator):
    """Runs one job at a time, as a job may use every core and most of the memory. Between two
    steps, it gives way to a job that has had less time.

    A job is saved before it is queued and its steps are in the store, so after any stop the next
    coordinator on the same store carries on from the last finished step.
    """

    def __init__(self, runner: EmbeddedRunner) -> None:
        self._runner = runner
        self._records = JobRecords(runner.store)
        self._changed = threading.Condition()
        self._closed = False
        self._unfinished: dict[str, _Unfinished] = {}
        self._id_by_key: dict[str, str] = {}
        self._past = Counter[tuple[str, str]]()
        self._ownership = Ownership(runner.settings.home / ROOT / "servers")
        self._adopt(self._records.ids()[::-1])
        self._thread = threading.Thread(target=self._run_jobs, daemon=True)
        self._thread.start()

    def _admit(self, record: JobRecord) -> str:
        with self._changed:
            if earlier := self._id_by_key.get(record.idempotency_key or ""):
                return earlier
            check_room(len(self._unfinished), self._runner.settings.max_queued_jobs)
            self._ownership.take(record.status.id)
            self._records.save(record)
            self._remember(record)
            self._changed.notify()
        return record.status.id

    def _ids(self) -> list[str]:
        return self._records.ids()

    def _cancel(self, job_id: str) -> None:
        with self._changed:
            if not self._closed:
                self._adopt([job_id])  # Its server may have died.
            self._end(job_id, "cancelled")
        if not self.record(job_id).status.ended:
            raise Conflict("another server on the same folder runs this job; cancel it there")

    def _delete(self, record: JobRecord) -> None:
        with self._changed:
            self._records.delete(record.status.id)
            self._id_by_key.pop(record.idempotency_key or "", None)

    def load(self) -> dict[str, ServiceLoad]:
        with self._changed:
            tally = sum((_tally(job.record) for job in self._unfinished.values()), self._past)
        figures = ("queued", "running", "succeeded", "seconds")
        return {name: ServiceLoad(*(tally[name, each] for each in figures)) for name in SERVICES}

    def check_ready(self) -> None:
        if not self._thread.is_alive():
            raise Unavailable("this server runs no more jobs")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            for job in self._unfinished.values():
                job.stop.set()
            self._changed.notify()
        self._thread.join()
        self._ownership.close()

    def _adopt(self, job_ids: list[str]) -> None:
        """A record is read once the job is ours, as its last owner may just have ended it."""
        for job_id in self._ownership.adopt(job_ids):
            with suppress(UnknownJob):
                self._remember(self._records.load(job_id, steps=False))
            if job_id not in self._unfinished:
                self._ownership.let_go(job_id)

    def _remember(self, record: JobRecord) -> None:
        if record.idempotency_key:
            self._id_by_key[record.idempotency_key] = record.status.id
        if not record.status.ended:
            least = min((job.served for job in self._unfinished.values()), default=0)
            self._unfinished[record.status.id] = _Unfinished(record, starting_account(least))
            log.info("job=%s queued", record.status.id)

    def record(self, job_id: str, *, steps: bool = False) -> JobRecord:
        job = self._unfinished.get(job_id)
        return job.record if job else self._records.load(job_id, steps=steps)

    def _run_jobs(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._unfinished)
                if self._closed:
                    return
                job = min(self._unfinished.values(), key=lambda job: job.served)
            self._run(job)

    def _run(self, job: _Unfinished) -> None:
        def watch(steps: Sequence[StepStatus]) -> None:
            with self._changed:
                if not job.stop.is_set():
                    job.record = job.record.with_status(state="running", steps=list(steps))

        def give_way() -> bool:
            with self._changed:
                job.served = served_before + time.monotonic() - began
                return any(
                    job.served - other.served
                    > (_TURN_SECONDS if other.begun else _FIRST_TURN_SECONDS)
                    for other in self._unfinished.values()
                )

        job_id, served_before, began = job.record.status.id, job.served, time.monotonic()
        try:
            if job.begun is None:
                job.begun = LocalJob(plan_of(parse_job(job.record.job)), self._runner.store)
            self._runner.take_turn(job.begun, watch, job.stop, give_way)
        except Exception as error:
            self._end(job_id, "failed", **failure_fields(error))
        else:
            # A stopped job has been ended by `cancel`, or `close` leaves it for the next start.
            if job.begun.done:
                self._end(job_id, "succeeded", files=job.begun.result.files)

    def _end(self, job_id: str, state: State, **outcome: object) -> None:
        with self._changed:
            if (job := self._unfinished.get(job_id)) is None:
                return
            job.stop.set()
            job.record = job.record.with_status(**dict(job.record.status.end(state, **outcome)))
            try:
                self._records.save(job.record)
            except (OSError, Unavailable):  # The stored job stays queued, for the next start.
                log.exception("job=%s could not be saved", job_id)
            self._ownership.let_go(job_id)
            del self._unfinished[job_id]
            self._past += _tally(job.record)
        log.info("job=%s %s", job_id, job.record.status.state)


def _tally(record: JobRecord) -> Counter[tuple[str, str]]:
    """For each service, the number of the job's steps in each state, and their "seconds"."""
    tally: Any = Counter()
    for step in record.status.steps:
        if not step.cached:
            tally[step.service, step.state] += 1
        if step.state == "succeeded":
            tally[step.service, "seconds"] += step.seconds or 0
    return tally


class Ownership:
    """Which server runs which job, where several without Redis share a folder.

    Each keeps a folder of its own locked, with an empty file for every job that it has taken on.
    The system frees the lock when the server dies, and with it the jobs.
    """

    def __init__(self, servers: Path) -> None:
        self._servers = servers
        with self._alone():
            self._own = Path(tempfile.mkdtemp(dir=servers))
            self._lock = os.open(self._own, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def take(self, job_id: str) -> None:
        """A new job, before its record is saved."""
        with suppress(FileNotFoundError):  # Once closed, a job waits for the next server.
            (self._own / job_id).touch()

    def adopt(self, job_ids: Iterable[str]) -> list[str]:
        """Take those of the jobs that no live server has, and return them."""
        with self._alone():
            taken = {job for folder in self._servers.glob("*/") for job in _jobs_if_alive(folder)}
            free = [job_id for job_id in job_ids if job_id not in taken]
            for job_id in free:
                self.take(job_id)
        return free

    def let_go(self, job_id: str) -> None:
        (self._own / job_id).unlink(missing_ok=True)

    def close(self) -> None:
        with self._alone():
            if self._own.exists():
                shutil.rmtree(self._own)
                os.close(self._lock)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        self._servers.mkdir(parents=True, exist_ok=True)
        with _opened(self._servers) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _jobs_if_alive(folder: Path) -> list[str]:
    with _opened(folder) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return [file.name for file in folder.iterdir()]
    shutil.rmtree(folder, ignore_errors=True)
    return []


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
