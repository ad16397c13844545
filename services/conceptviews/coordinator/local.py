"""The coordinator of a server without Redis: jobs take turns on the embedded runner."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from conceptviews.coordinator.embedded import Cancelled, EmbeddedRunner
from conceptviews.coordinator.plans.jobs import plan_of
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.messages.base import SERVICES, Service
from conceptviews_shared.messages.jobs import Job
from conceptviews_shared.messages.status import JobPage, JobStatus, StepStatus
from conceptviews_shared.runtime.coordinator import (
    Conflict,
    QueueFull,
    ServiceLoad,
    Unavailable,
    UnknownJob,
)
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.storage.job_records import JobRecord, JobRecords


@dataclass
class _Unfinished:
    record: JobRecord
    stop: threading.Event = field(default_factory=threading.Event)


class LocalCoordinator:
    """Runs one job at a time, oldest first, as a job may use every core and most of the memory.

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
        self._past = _Tally()
        for job_id in reversed(self._records.ids()):
            with suppress(UnknownJob):
                self._remember(self._records.load(job_id, steps=False))
        self._thread = threading.Thread(target=self._run_jobs, daemon=True)
        self._thread.start()

    def submit(self, job: Job, idempotency_key: str | None = None) -> str:
        with self._changed:
            if earlier := self._id_by_key.get(idempotency_key or ""):
                if not self._record(earlier, steps=False).is_for(job):
                    raise Conflict("this Idempotency-Key was used for another job")
                return earlier
            if len(self._unfinished) >= (limit := self._runner.settings.max_queued_jobs):
                raise QueueFull(f"the queue holds its limit of {limit:,} jobs; try again later")
            record = JobRecord.new(job, idempotency_key)
            self._records.save(record)
            self._remember(record)
            self._changed.notify()
        return record.status.id

    def status(self, job_id: str) -> JobStatus:
        return self._record(job_id, steps=True).status

    def jobs(self, cursor: str | None, limit: int) -> JobPage:
        older = [job_id for job_id in self._records.ids() if cursor is None or job_id < cursor]
        jobs = []
        for job_id in older[:limit]:
            with suppress(UnknownJob):  # Deleted since the listing.
                jobs.append(self._record(job_id, steps=False).with_status(steps=[]).status)
        return JobPage(jobs=jobs, next=older[limit - 1] if len(older) > limit else None)

    def cancel(self, job_id: str) -> JobStatus:
        self._end(job_id, state="cancelled")
        if not (status := self.status(job_id)).ended:
            raise Conflict("another server on the same folder runs this job; cancel it there")
        return status

    def delete(self, job_id: str) -> None:
        with self._changed:
            record = self._record(job_id, steps=False)
            if not record.status.ended:
                raise Conflict("this job has not ended; cancel it first")
            self._records.delete(job_id)
            self._id_by_key.pop(record.idempotency_key or "", None)

    def load(self) -> dict[Service, ServiceLoad]:
        with self._changed:
            tally = _Tally(self._past.steps.copy(), self._past.seconds.copy())
            for job in self._unfinished.values():
                tally.add(job.record.status.steps)
        return {service: tally.load(service) for service in SERVICES}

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

    def _remember(self, record: JobRecord) -> None:
        if record.idempotency_key:
            self._id_by_key[record.idempotency_key] = record.status.id
        if not record.status.ended:
            self._unfinished[record.status.id] = _Unfinished(record)
            log.info("job=%s queued", record.status.id)

    def _record(self, job_id: str, *, steps: bool) -> JobRecord:
        job = self._unfinished.get(job_id)
        return job.record if job else self._records.load(job_id, steps=steps)

    def _run_jobs(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closed or self._unfinished)
                if self._closed:
                    return
                job = next(iter(self._unfinished.values()))
            self._run(job)

    def _run(self, job: _Unfinished) -> None:
        def watch(steps: Sequence[StepStatus]) -> None:
            with self._changed:
                if not job.stop.is_set():
                    job.record = job.record.with_status(state="running", steps=list(steps))

        job_id = job.record.status.id
        try:
            outputs = self._runner.run(plan_of(job.record.job), watch, job.stop)
        except Cancelled:  # `cancel` has ended it, or `close` leaves it for the next start.
            pass
        except (BadInput, JobFailed) as error:
            bad_input = isinstance(error, BadInput)
            self._end(job_id, state="failed", error=str(error), bad_input=bad_input)
        except Exception as error:
            log.exception("job=%s: its plan failed", job_id)
            self._end(job_id, state="failed", error=repr(error))
        else:
            self._end(job_id, state="succeeded", files=outputs.files)

    def _end(self, job_id: str, **outcome: object) -> None:
        with self._changed:
            if (job := self._unfinished.get(job_id)) is None:
                return
            job.stop.set()
            steps = [_stopped(step) for step in job.record.status.steps]
            job.record = job.record.with_status(steps=steps, **outcome)
            try:
                self._records.save(job.record)
            except (OSError, Unavailable):  # The stored job stays queued, for the next start.
                log.exception("job=%s could not be saved", job_id)
            del self._unfinished[job_id]
            self._past.add(steps)
        log.info("job=%s %s", job_id, job.record.status.state)


def _stopped(step: StepStatus) -> StepStatus:
    unfinished = step.state in ("queued", "running")
    return step.model_copy(update={"state": "cancelled"}) if unfinished else step


@dataclass
class _Tally:
    steps: Counter[tuple[Service, str]] = field(default_factory=Counter)
    seconds: defaultdict[Service, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, steps: Iterable[StepStatus]) -> None:
        for step in steps:
            if not step.cached:
                self.steps[step.service, step.state] += 1
            if step.state == "succeeded":
                self.seconds[step.service] += step.seconds or 0

    def load(self, service: Service) -> ServiceLoad:
        counts = (self.steps[service, state] for state in ("queued", "running", "succeeded"))
        queued, running, finished = counts
        return ServiceLoad(queued, running, finished, self.seconds[service])
