"""What a gateway asks of the coordinator, answered from Redis. It keeps nothing itself."""

from contextlib import suppress
from typing import Any

from conceptviews.coordinator.job_board import JobBoard
from conceptviews.registry import SERVICES
from conceptviews_shared.messages.base import Job
from conceptviews_shared.messages.status import JobPage, JobStatus
from conceptviews_shared.runtime.coordinator import Conflict, ServiceLoad, Unavailable, UnknownJob
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.runtime.redis_state import connect, reaching_redis
from conceptviews_shared.runtime.step_board import StepBoard
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.job_records import JobRecord, JobRecords
from conceptviews_shared.storage.store import ROOT, Store


def job_board(store: Store, settings: Settings) -> JobBoard:
    redis = connect(settings)
    return JobBoard(redis, StepBoard(redis, settings.lease_seconds), JobRecords(store))


class RedisCoordinator:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._board = job_board(store, settings)
        self._max_open = settings.max_queued_jobs

    @reaching_redis()
    def submit(self, job: Job, idempotency_key: str | None = None) -> str:
        record = JobRecord.new(job, idempotency_key)
        job_id = self._board.admit(record, self._max_open)
        if job_id != record.status.id:
            if not self._board.record(job_id).is_for(job):
                raise Conflict("this Idempotency-Key was used for another job")
            return job_id
        log.info("job=%s submitted: %s", job_id, job.kind)
        with suppress(Unavailable, OSError):  # It is safe in Redis, and is saved when it ends.
            self._board.save(job_id)
        return job_id

    @reaching_redis()
    def status(self, job_id: str) -> JobStatus:
        return self._board.record(job_id, steps=True).status

    @reaching_redis()
    def request(self, job_id: str) -> dict[str, Any]:
        return self._board.record(job_id).job

    @reaching_redis()
    def jobs(self, cursor: str | None, limit: int) -> JobPage:
        known = self._board.unsettled().union(self._board.records.ids())
        older = sorted((id_ for id_ in known if cursor is None or id_ < cursor), reverse=True)
        jobs = []
        for job_id in older[:limit]:
            with suppress(UnknownJob):  # Deleted since the listing.
                jobs.append(self._board.record(job_id).status)
        return JobPage(jobs=jobs, next=older[limit - 1] if len(older) > limit else None)

    @reaching_redis()
    def cancel(self, job_id: str) -> JobStatus:
        if not self._board.record(job_id).status.ended:
            self._board.end(job_id, "cancelled")
        return self.status(job_id)

    @reaching_redis()
    def delete(self, job_id: str) -> None:
        record = self._board.record(job_id)
        if not record.status.ended:
            raise Conflict("this job has not ended; cancel it first")
        self._board.delete(record)

    @reaching_redis()
    def load(self) -> dict[str, ServiceLoad]:
        return {service: self._board.steps.load(service) for service in SERVICES}

    @reaching_redis()
    def check_ready(self) -> None:
        self._board.redis.ping()
        try:
            self._board.records.store.touch(f"{ROOT}/no-such-key")
        except OSError as error:
            raise Unavailable(str(error)) from error

    def close(self) -> None:
        self._board.redis.close()
