"""What the gateway asks of a coordinator, embedded or on Redis."""

from dataclasses import dataclass
from typing import Any, Protocol

from conceptviews_shared.messages.base import Job
from conceptviews_shared.messages.status import JobPage, JobStatus


class UnknownJob(LookupError):
    pass


class QueueFull(RuntimeError):
    """As many jobs wait or run as `max_queued_jobs` allows."""


class Conflict(RuntimeError):
    """An idempotency key came again with another job, or a job to delete has not ended."""


class Unavailable(RuntimeError):
    """Redis or the store is away. Asking again later may work."""


@dataclass(frozen=True)
class ServiceLoad:
    queued: int
    running: int
    finished: int
    seconds: float
    """The time that the finished steps took together."""


class Coordinator(Protocol):
    def submit(self, job: Job, idempotency_key: str | None = None) -> str:
        """Save a staged job, start it, and return its id. A key seen before returns that id."""

    def status(self, job_id: str) -> JobStatus: ...

    def request(self, job_id: str) -> dict[str, Any]:
        """The job as it was submitted, as JSON."""

    def jobs(self, cursor: str | None, limit: int) -> JobPage:
        """Jobs older than the one whose id is `cursor`, without their steps."""

    def cancel(self, job_id: str) -> JobStatus:
        """Stop a job and its running steps. One that has ended stays as it is."""

    def delete(self, job_id: str) -> None:
        """Remove an ended job's record. Its artifacts stay until `gc`."""

    def load(self) -> dict[str, ServiceLoad]: ...

    def check_ready(self) -> None:
        """Raise `Unavailable` unless a job could be taken now."""

    def close(self) -> None:
        """Let go of threads and connections. Unfinished jobs are not lost."""
