"""Open and lately ended jobs in Redis, and their records in the store.

Redis decides: whether a job is admitted, and how it ends. The store follows, and outlasts it.
"""

import time
from contextlib import suppress

from conceptviews.registry import SERVICES
from conceptviews_shared.errors import Unavailable, UnknownJob
from conceptviews_shared.messages.status import JobStatus, State
from conceptviews_shared.runtime import redis_state as names
from conceptviews_shared.runtime.coordinator import (
    Coordinator,
    ServiceLoad,
    check_room,
    starting_account,
)
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.runtime.redis_state import Redis, connect, reaching_redis
from conceptviews_shared.runtime.step_board import StepBoard
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.job_records import JobRecord, JobRecords
from conceptviews_shared.storage.store import ROOT, Store

# Longer than any write to the store can take, so that `save` always sees what came after it.
_KEPT_SECONDS = 3600
_DELETED = ""


class RedisCoordinator(Coordinator):
    """What gateways and the coordinator's loop know of jobs. It keeps no state of its own."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.redis = connect(settings)
        self.steps = StepBoard(self.redis, settings.lease_seconds)
        self.records = JobRecords(store)
        self._max_open = settings.max_queued_jobs

    @reaching_redis()
    def _admit(self, record: JobRecord) -> str:
        job_id = self._open(record, self._max_open)
        if job_id == record.status.id:
            log.info("job=%s submitted: %s", job_id, record.status.kind)
            with suppress(Unavailable, OSError):  # It is safe in Redis, and is saved when it ends.
                self.save(job_id)
        return job_id

    def _open(self, record: JobRecord, max_open: int | None = None) -> str:
        """Open a job. Returns its id, or that of the job which has its idempotency key."""
        job_id, key = record.status.id, record.idempotency_key

        def add(pipe: Redis) -> str:
            if key and (earlier := pipe.hget(names.IDEMPOTENCY_KEYS, key)):
                return earlier
            if pipe.exists(names.JOB + job_id):
                return job_id
            if max_open:
                check_room(pipe.scard(names.OPEN_JOBS), max_open)
            least = pipe.zrange(names.SERVED, 0, 0, withscores=True)
            pipe.multi()
            if key:
                pipe.hset(names.IDEMPOTENCY_KEYS, key, job_id)
            if not record.status.ended:
                pipe.set(names.JOB + job_id, record.model_dump_json())
                pipe.sadd(names.OPEN_JOBS, job_id).sadd(names.UNSETTLED_JOBS, job_id)
                pipe.zadd(names.WOKEN_JOBS, {job_id: time.time()})
                pipe.zadd(names.SERVED, {job_id: starting_account(least[0][1] if least else 0)})
            return job_id

        watched = names.OPEN_JOBS, names.IDEMPOTENCY_KEYS
        return self.redis.transaction(add, *watched, value_from_callable=True)

    @reaching_redis()
    def record(self, job_id: str, *, steps: bool = False) -> JobRecord:
        """The job as it is now. Raises UnknownJob."""
        # Read before the job, as they are released after it ends.
        live_steps = self.steps.statuses(job_id) if steps else []
        pipe = self.redis.pipeline().get(names.JOB + job_id)
        text, started = pipe.sismember(names.STARTED_JOBS, job_id).execute()
        if text == _DELETED:
            raise UnknownJob(job_id)
        if text is None:
            record = self.records.load(job_id, steps=steps)
            if not record.status.ended:  # Redis lost its last writes, as in a failover.
                self._open(record)
            return record
        record = JobRecord.model_validate_json(text)
        if record.status.ended:
            return record if steps else record.with_status(steps=[])
        return record.with_status(state="running" if started else "queued", steps=live_steps)

    def _cancel(self, job_id: str) -> None:
        self.end(job_id, "cancelled")

    @reaching_redis()
    def end(self, job_id: str, state: State, **outcome: object) -> None:
        """End an open job and withdraw its steps. Of two who try, the first decides."""

        def close(pipe: Redis) -> JobStatus | None:
            if not pipe.sismember(names.OPEN_JOBS, job_id):
                return None
            record = self.record(job_id, steps=True)
            record = record.with_status(**dict(record.status.end(state, **outcome)))
            pipe.multi()
            pipe.set(names.JOB + job_id, record.model_dump_json()).srem(names.OPEN_JOBS, job_id)
            pipe.zadd(names.WOKEN_JOBS, {job_id: time.time()}).zrem(names.SERVED, job_id)
            return record.status

        if status := self.redis.transaction(close, names.JOB + job_id, value_from_callable=True):
            log.info("job=%s %s%s", job_id, state, f": {status.error!r}" if status.error else "")
            self.steps.release(job_id)

    @reaching_redis()
    def _delete(self, record: JobRecord) -> None:
        job_id, pipe = record.status.id, self.redis.pipeline()
        pipe.set(names.JOB + job_id, _DELETED).sadd(names.UNSETTLED_JOBS, job_id)
        if record.idempotency_key:
            pipe.hdel(names.IDEMPOTENCY_KEYS, record.idempotency_key)
        pipe.execute()
        self.settle(job_id)

    def save(self, job_id: str) -> None:
        """Make the store agree with Redis. A slow writer repairs what it has overwritten."""
        saved = None
        while (text := self.redis.get(names.JOB + job_id)) not in (saved, None):
            if text == _DELETED:
                self.records.delete(job_id)
            else:
                self.records.save(JobRecord.model_validate_json(text))
            saved = text

    def settle(self, job_id: str) -> None:
        """Finish whatever the one who ended or deleted a job may not have got to."""

        def forget(pipe: Redis) -> None:
            # A job that Redis has lost is not open either, until somebody restores it.
            if not pipe.sismember(names.OPEN_JOBS, job_id):
                pipe.multi()
                pipe.expire(names.JOB + job_id, _KEPT_SECONDS).srem(names.UNSETTLED_JOBS, job_id)

        self.steps.release(job_id)
        self.save(job_id)
        self.redis.transaction(forget, names.JOB + job_id)

    def restore(self) -> None:
        """If Redis is new or has lost its data, reopen the store's unfinished jobs."""
        if self.redis.exists(names.RESTORED):
            return
        for job_id in reversed(self.records.ids()):
            try:
                self._open(self.records.load(job_id, steps=False))
            except (UnknownJob, ValueError) as error:  # Just deleted, or of a newer release.
                log.warning("job=%s cannot be restored: %r", job_id, error)
        self.redis.set(names.RESTORED, 1)

    def is_open(self, job_id: str) -> bool:
        return bool(self.redis.sismember(names.OPEN_JOBS, job_id))

    def unsettled(self) -> set[str]:
        return self.redis.smembers(names.UNSETTLED_JOBS)

    def woken(self, wait_seconds: float) -> list[str]:
        """Take the jobs that have news, and wait for one if `wait_seconds` allows."""
        jobs = [job_id for job_id, _ in self.redis.zpopmin(names.WOKEN_JOBS, 100)]
        # Redis reads a timeout that rounds to zero as "for ever".
        if not jobs and wait_seconds >= 0.002:
            first = self.redis.bzpopmin(names.WOKEN_JOBS, wait_seconds)
            return [first[1]] if first else []
        return jobs

    @reaching_redis()
    def _ids(self) -> set[str]:
        return self.unsettled().union(self.records.ids())

    @reaching_redis()
    def load(self) -> dict[str, ServiceLoad]:
        return {service: self.steps.load(service) for service in SERVICES}

    @reaching_redis()
    def check_ready(self) -> None:
        self.redis.ping()
        try:
            self.records.store.touch(f"{ROOT}/no-such-key")
        except OSError as error:
            raise Unavailable(str(error)) from error

    def close(self) -> None:
        self.redis.close()
