"""The steps of open jobs, in Redis.

Every change is one optimistic transaction, and one that is applied twice does no harm. So any
number of workers and coordinators may act at once, and any of them may die between two changes.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from conceptviews_shared.messages.base import SERVICES, Artifact, Message, Service
from conceptviews_shared.messages.calls import Call, Failure, Progress
from conceptviews_shared.messages.status import StepStatus
from conceptviews_shared.runtime import redis_state as names
from conceptviews_shared.runtime.coordinator import ServiceLoad
from conceptviews_shared.runtime.redis_state import Redis
from conceptviews_shared.runtime.step_entry import StepEntry

_INDEXES = {"queued": names.QUEUED_STEPS, "running": names.RUNNING_STEPS}


class _Reached(Message):
    """A step as one job knows it."""

    position: int
    status: StepStatus


@dataclass(frozen=True)
class StepBoard:
    redis: Redis
    lease_seconds: float

    def want(self, job_id: str, call: Call, position: int, cached: bool) -> StepEntry | None:
        """Add a step to an open job. Returns its entry if that is new, and so needs a message."""
        status = StepStatus(key=call.key, service=call.service, label=call.label)
        if cached:
            status = status.model_copy(update={"state": "succeeded", "cached": True})
        reached = _Reached(position=position, status=status).model_dump_json()
        new = StepEntry(**call.model_dump(exclude={"fields", "version"}), jobs=(job_id,))

        def add(pipe: Redis) -> StepEntry | None:
            if not pipe.sismember(names.OPEN_JOBS, job_id):
                return None
            before = _parse(pipe.get(names.STEP + call.key))
            pipe.multi()
            pipe.hsetnx(names.STEPS_OF_JOB + job_id, call.key, reached)
            if cached or (before and job_id in before.jobs):
                return None
            if before:
                self._write(pipe, before, before.changed(jobs=(*before.jobs, job_id)))
                return None
            pipe.set(names.CALL + call.key, call.model_dump_json())
            self._write(pipe, None, new)
            return new

        watched = names.JOB + job_id, names.STEP + call.key
        return self.redis.transaction(add, *watched, value_from_callable=True)

    def release(self, job_id: str) -> None:
        """Withdraw an ended job. A step that no job wants is gone, and its worker drops it."""

        def withdraw(entry: StepEntry) -> StepEntry:
            return entry.changed(jobs=tuple(job for job in entry.jobs if job != job_id))

        entries = self.entries(self.redis.hkeys(names.STEPS_OF_JOB + job_id))
        for entry in sorted(filter(None, entries), key=lambda entry: entry.state != "running"):
            self._change(entry.key, withdraw)
        self.redis.srem(names.STARTED_JOBS, job_id)
        self.redis.delete(names.STEPS_OF_JOB + job_id)

    def claim(self, key: str, holder: str) -> tuple[StepEntry, Call] | None:
        """Lease a queued step. None if it is taken, has ended or is no longer wanted."""
        entry = self._change(key, lambda entry: entry.claimed(holder))
        if entry and entry.holder == holder and (call := self.redis.get(names.CALL + key)):
            return entry, Call.model_validate_json(call)
        return None

    def renew(self, key: str, holder: str, progress: Progress | None) -> bool:
        """False if the step is no longer `holder`'s. A lease that ran out unnoticed still is."""
        entry = self._change_held(key, holder, lambda entry: entry.changed(progress=progress))
        if entry:
            self.redis.set(names.LEASE + key, holder, px=int(self.lease_seconds * 1000))
        return entry is not None

    def finish(
        self, key: str, holder: str, outcome: Artifact | Failure, seconds: float
    ) -> StepEntry | None:
        return self._change_held(key, holder, lambda entry: entry.ended(outcome, seconds))

    def hand_back(self, key: str, holder: str) -> StepEntry | None:
        return self._change_held(key, holder, StepEntry.handed_back)

    def take_back(self, key: str) -> StepEntry | None:
        """End the attempt at a running step whose lease has run out. None if it has not."""
        (entry,) = self.entries([key])
        if not entry or not entry.holder or self.redis.exists(names.LEASE + key):
            return None
        cause = f"{entry.label}: its worker died or fell silent, perhaps for lack of memory"
        failure = Failure(message=cause, bad_input=False)
        return self._change_held(key, entry.holder, lambda entry: entry.ended(failure))

    def entries(self, keys: Sequence[str]) -> list[StepEntry | None]:
        texts = self.redis.mget([names.STEP + key for key in keys]) if keys else []
        return [_parse(text) for text in texts]

    def statuses(self, job_id: str) -> list[StepStatus]:
        reached = map(_Reached.model_validate_json, self.redis.hvals(names.STEPS_OF_JOB + job_id))
        steps = [step.status for step in sorted(reached, key=lambda step: step.position)]
        live = ("state", "progress", "attempts", "seconds")
        return [
            step.model_copy(update={field: getattr(entry, field) for field in live})
            if entry and not step.cached
            else step
            for step, entry in zip(steps, self.entries([step.key for step in steps]), strict=True)
        ]

    def queued(self, service: Service) -> set[str]:
        return self.redis.smembers(names.QUEUED_STEPS + service)

    def running_without_lease(self) -> list[str]:
        keys = list(self.redis.sunion([names.RUNNING_STEPS + service for service in SERVICES]))
        leases = self.redis.mget([names.LEASE + key for key in keys]) if keys else []
        return [key for key, lease in zip(keys, leases, strict=True) if lease is None]

    def load(self, service: Service) -> ServiceLoad:
        pipe = self.redis.pipeline()
        pipe.scard(names.QUEUED_STEPS + service).scard(names.RUNNING_STEPS + service)
        pipe.hget(names.FINISHED_COUNTS, service).hget(names.FINISHED_SECONDS, service)
        queued, running, finished, seconds = pipe.execute()
        return ServiceLoad(queued, running, int(finished or 0), float(seconds or 0))

    def _change_held(
        self, key: str, holder: str, change: Callable[[StepEntry], StepEntry]
    ) -> StepEntry | None:
        return self._change(key, lambda entry: change(entry) if entry.holder == holder else None)

    def _change(
        self, key: str, change: Callable[[StepEntry], StepEntry | None]
    ) -> StepEntry | None:
        """The entry after the change. None if there is no entry, or `change` declines."""

        def apply(pipe: Redis) -> StepEntry | None:
            before = _parse(pipe.get(names.STEP + key))
            after = before and change(before)
            if after and after != before:
                pipe.multi()
                self._write(pipe, before, after)
            return after

        return self.redis.transaction(apply, names.STEP + key, value_from_callable=True)

    def _write(self, pipe: Redis, before: StepEntry | None, after: StepEntry) -> None:
        """Queue the commands that store an entry and all that follows from it."""
        key, service = after.key, after.service
        for index in _INDEXES.values():
            pipe.srem(index + service, key)
        if not after.jobs:
            pipe.delete(names.STEP + key, names.CALL + key, names.LEASE + key)
            return
        pipe.set(names.STEP + key, after.model_dump_json())
        if after.state in _INDEXES:
            pipe.sadd(_INDEXES[after.state] + service, key)
        if after.holder:
            pipe.sadd(names.STARTED_JOBS, *after.jobs)
        if not before or before.state == after.state:
            return
        if after.holder:
            pipe.set(names.LEASE + key, after.holder, px=int(self.lease_seconds * 1000))
        if after.output or after.failure:
            pipe.zadd(names.WOKEN_JOBS, dict.fromkeys(after.jobs, time.time()), nx=True)
            pipe.hincrby(names.FINISHED_COUNTS, service)
            pipe.hincrbyfloat(names.FINISHED_SECONDS, service, after.seconds or 0)


def _parse(text: str | None) -> StepEntry | None:
    return StepEntry.model_validate_json(text) if text else None
