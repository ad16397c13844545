"""What the gateway asks of a coordinator, and all that the embedded one and that on Redis share."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from conceptviews_shared.errors import BadInput, Conflict, JobFailed, QueueFull, UnknownJob
from conceptviews_shared.messages.base import Job
from conceptviews_shared.messages.status import JobPage, JobStatus
from conceptviews_shared.storage.job_records import JobRecord

# Without a bound, a second sweep would have every worker until it had caught up with the first.
_HEAD_START_SECONDS = 600


def starting_account(least_of_others: float) -> float:
    """The seconds of workers' time that a new job counts as having had. The least goes first."""
    return max(0, least_of_others - _HEAD_START_SECONDS)


def check_room(open_jobs: int, limit: int) -> None:
    if open_jobs >= limit:
        raise QueueFull(f"the queue holds its limit of {limit:,} jobs; try again later")


def failure_fields(error: Exception) -> dict[str, object]:
    """The fields of a job's status that say why it failed."""
    if isinstance(error, BadInput | JobFailed):
        return {"error": str(error), "bad_input": isinstance(error, BadInput)}
    return {"error": f"planning: {''.join(traceback.format_exception(error))}"}


@dataclass(frozen=True)
class ServiceLoad:
    queued: int
    running: int
    finished: int
    seconds: float
    """The time that the finished steps took together."""


class Coordinator(ABC):
    def submit(self, job: Job, idempotency_key: str | None = None) -> str:
        """Save a staged job, start it, and return its id. A key seen before returns that id."""
        record = JobRecord.new(job, idempotency_key)
        job_id = self._admit(record)
        if job_id != record.status.id and not self.record(job_id).is_for(job):
            raise Conflict("this Idempotency-Key was used for another job")
        return job_id

    def status(self, job_id: str) -> JobStatus:
        return self.record(job_id, steps=True).status

    def request(self, job_id: str) -> dict[str, Any]:
        """The job as it was submitted, as JSON."""
        return self.record(job_id).job

    def jobs(self, cursor: str | None, limit: int) -> JobPage:
        """Jobs older than the one whose id is `cursor`, without their steps."""
        older = sorted((id_ for id_ in self._ids() if cursor is None or id_ < cursor), reverse=True)
        jobs = []
        for job_id in older[:limit]:
            with suppress(UnknownJob):  # Deleted since the listing.
                jobs.append(self.record(job_id).with_status(steps=[]).status)
        return JobPage(jobs=jobs, next=older[limit - 1] if len(older) > limit else None)

    def cancel(self, job_id: str) -> JobStatus:
        """Stop a job and its running steps. One that has ended stays as it is."""
        if not self.record(job_id).status.ended:
            self._cancel(job_id)
        return self.status(job_id)

    def delete(self, job_id: str) -> None:
        """Remove an ended job's record. Its artifacts stay until `gc`."""
        if not (record := self.record(job_id)).status.ended:
            raise Conflict("this job has not ended; cancel it first")
        self._delete(record)

    @abstractmethod
    def load(self) -> dict[str, ServiceLoad]: ...

    @abstractmethod
    def check_ready(self) -> None:
        """Raise `Unavailable` unless a job could be taken now."""

    @abstractmethod
    def close(self) -> None:
        """Let go of threads and connections. Unfinished jobs are not lost."""

    @abstractmethod
    def _admit(self, record: JobRecord) -> str:
        """Open a job. Returns its id, or that of the job which has its idempotency key."""

    @abstractmethod
    def record(self, job_id: str, *, steps: bool = False) -> JobRecord:
        """The job as it is now. Raises UnknownJob."""

    @abstractmethod
    def _ids(self) -> Iterable[str]: ...

    @abstractmethod
    def _cancel(self, job_id: str) -> None: ...

    @abstractmethod
    def _delete(self, record: JobRecord) -> None: ...
