"""What a gateway asks of the coordinator, answered from Redis. It keeps nothing itself."""

from contextlib import suppress

from conceptviews.coordinator.job_board import JobBoard
from conceptviews.registry import SERVICES
from conceptviews_shared.errors import Unavailable
from conceptviews_shared.runtime.coordinator import Coordinator, ServiceLoad
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.runtime.redis_state import connect, reaching_redis
from conceptviews_shared.runtime.step_board import StepBoard
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.job_records import JobRecord, JobRecords
from conceptviews_shared.storage.store import ROOT, Store


def job_board(store: Store, settings: Settings) -> JobBoard:
    redis = connect(settings)
    return JobBoard(redis, StepBoard(redis, settings.lease_seconds), JobRecords(store))


class RedisCoordinator(Coordinator):
    def __init__(self, store: Store, settings: Settings) -> None:
        self._board = job_board(store, settings)
        self._max_open = settings.max_queued_jobs

    @reaching_redis()
    def _admit(self, record: JobRecord) -> str:
        job_id = self._board.admit(record, self._max_open)
        if job_id == record.status.id:
            log.info("job=%s submitted: %s", job_id, record.status.kind)
            with suppress(Unavailable, OSError):  # It is safe in Redis, and is saved when it ends.
                self._board.save(job_id)
        return job_id

    @reaching_redis()
    def _record(self, job_id: str, *, steps: bool = False) -> JobRecord:
        return self._board.record(job_id, steps=steps)

    @reaching_redis()
    def _ids(self) -> set[str]:
        return self._board.unsettled().union(self._board.records.ids())

    @reaching_redis()
    def _cancel(self, job_id: str) -> None:
        self._board.end(job_id, "cancelled")

    @reaching_redis()
    def _delete(self, record: JobRecord) -> None:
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
