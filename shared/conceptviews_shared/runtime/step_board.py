"""The steps of open jobs, in Redis.

Every change is one optimistic transaction, and one that is applied twice does no harm. So any
number of workers and coordinators may act at once, and any of them may die between two changes.
"""

import logging
import time
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Self

from conceptviews_shared.messages.base import Artifact, Call, Failure, Progress
from conceptviews_shared.messages.status import State, StepStatus
from conceptviews_shared.records import Record
from conceptviews_shared.runtime import redis_state as names
from conceptviews_shared.runtime.coordinator import ServiceLoad
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.runtime.redis_state import Redis, queued_of

MAX_ATTEMPTS = 3


class StepEntry(Record):
    """A step that at least one open job wants. Jobs that reach the same step share its entry."""

    key: str
    service: str
    kind: str
    label: str
    jobs: tuple[str, ...]
    state: State = "queued"
    attempts: int = 0
    holder: str | None = None
    """Names the running attempt. Only it may renew the lease or end the step."""
    progress: Progress | None = None
    seconds: float | None = None
    output: Artifact | None = None
    failure: Failure | None = None

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def claimed(self, holder: str) -> Self:
        if self.state != "queued":
            return self
        return self.changed(state="running", holder=holder, attempts=self.attempts + 1)

    def handed_back(self) -> Self:
        """The worker is stopping, which is not the step's fault."""
        return self._queued_again().changed(attempts=self.attempts - 1)

    def ended(self, outcome: Artifact | Failure, seconds: float | None = None) -> Self:
        if isinstance(outcome, Artifact):
            return self.changed(state="succeeded", holder=None, output=outcome, seconds=seconds)
        if not outcome.bad_input and not outcome.damaged:
            if self.attempts < MAX_ATTEMPTS:
                return self._queued_again()
            message = f"gave up after {MAX_ATTEMPTS} attempts. {outcome.message}"
            outcome = Failure(message=message, bad_input=False)
        return self.changed(state="failed", holder=None, failure=outcome, seconds=seconds)

    def _queued_again(self) -> Self:
        return self.changed(state="queued", holder=None, progress=None)


def log_step(step: StepEntry, event: str, level: int = logging.INFO) -> None:
    jobs = " ".join(f"job={job}" for job in step.jobs)
    # The label holds users' names: its repr keeps it on one line.
    log.log(level, "%s step=%s %s %r: %s", jobs, step.key[:12], step.service, step.label, event)


def log_outcome(step: StepEntry) -> None:
    if step.output:
        log_step(step, f"succeeded in {step.seconds:.2f} s")
    elif step.failure:
        log_step(step, f"failed: {step.failure.message!r}", logging.WARNING)
    else:
        log_step(step, "queued again", logging.WARNING)


_INDEXES = {"queued": names.QUEUED_STEPS, "running": names.RUNNING_STEPS}
_STEPS_A_CHANGE = 100
_Change = Callable[[StepEntry], StepEntry | None]


class _Reached(Record):
    """A step as one job knows it."""

    position: int
    status: StepStatus


@dataclass(frozen=True)
class StepBoard:
    redis: Redis
    lease_seconds: float

    def want(
        self, job_id: str, calls: Sequence[Call], position: int = 0, cached: Container[str] = ()
    ) -> list[StepEntry]:
        """Add steps to an open job. Returns the entries that are new, and so need a message.

        `position` is that of the first in the job, and `cached` has the keys that need no worker.
        """
        reached = {
            call.key: _Reached(
                position=at, status=StepStatus.of(call, call.key in cached)
            ).model_dump_json()
            for at, call in enumerate(calls, position)
        }
        needed = [call for call in calls if call.key not in cached]

        def add(pipe: Redis) -> list[StepEntry]:
            if not pipe.sismember(names.OPEN_JOBS, job_id):
                return []
            entries, new = _entries(pipe, [call.key for call in needed]), []
            pipe.multi()
            for key, step in reached.items():
                pipe.hsetnx(names.STEPS_OF_JOB + job_id, key, step)
            for call, before in zip(needed, entries, strict=True):
                if not before:
                    fields = call.model_dump(include={"key", "service", "kind", "label"})
                    new.append(StepEntry(**fields, jobs=(job_id,)))
                    pipe.set(names.CALL + call.key, call.model_dump_json())
                    self._write(pipe, None, new[-1])
                elif job_id not in before.jobs:
                    self._write(pipe, before, before.changed(jobs=(*before.jobs, job_id)))
            return new

        watched = names.JOB + job_id, *(names.STEP + call.key for call in needed)
        return self.redis.transaction(add, *watched, value_from_callable=True)

    def release(self, job_id: str) -> None:
        """Withdraw an ended job. A step that no job wants is gone, and its worker drops it."""

        def withdraw(entry: StepEntry) -> StepEntry:
            return entry.changed(jobs=tuple(job for job in entry.jobs if job != job_id))

        entries = list(filter(None, self.entries(self.redis.hkeys(names.STEPS_OF_JOB + job_id))))
        # Workers keep changing the open steps, so a transaction on many of them might never end.
        for key in [e.key for state in ("running", "queued") for e in entries if e.state == state]:
            self._change(key, withdraw)
        ended = [entry.key for entry in entries if entry.state not in _INDEXES]
        for start in range(0, len(ended), _STEPS_A_CHANGE):
            self._change_all(ended[start : start + _STEPS_A_CHANGE], withdraw)
        self.redis.srem(names.STARTED_JOBS, job_id)
        self.redis.delete(names.STEPS_OF_JOB + job_id)

    def forget(self, key: str) -> None:
        """Drop an ended step whose output has been lost. The jobs that want it ask again."""
        self._change(key, lambda e: e.changed(jobs=()) if e.output or e.failure else None)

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
        return _entries(self.redis, keys)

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

    def queued(self, service: str) -> set[str]:
        return self.redis.smembers(names.QUEUED_STEPS + service)

    def running_without_lease(self, services: Sequence[str]) -> list[str]:
        keys = list(self.redis.sunion([names.RUNNING_STEPS + service for service in services]))
        leases = self.redis.mget([names.LEASE + key for key in keys]) if keys else []
        return [key for key, lease in zip(keys, leases, strict=True) if lease is None]

    def load(self, service: str) -> ServiceLoad:
        pipe = self.redis.pipeline()
        pipe.scard(names.QUEUED_STEPS + service).scard(names.RUNNING_STEPS + service)
        pipe.hget(names.FINISHED_COUNTS, service).hget(names.FINISHED_SECONDS, service)
        queued, running, finished, seconds = pipe.execute()
        return ServiceLoad(queued, running, int(finished or 0), float(seconds or 0))

    def _change_held(self, key: str, holder: str, change: _Change) -> StepEntry | None:
        return self._change(key, lambda entry: change(entry) if entry.holder == holder else None)

    def _change(self, key: str, change: _Change) -> StepEntry | None:
        """The entry after the change. None if there is no entry, or `change` declines."""
        return self._change_all([key], change)[0]

    def _change_all(self, keys: Sequence[str], change: _Change) -> list[StepEntry | None]:
        def apply(pipe: Redis) -> list[StepEntry | None]:
            pairs = [(before, before and change(before)) for before in _entries(pipe, keys)]
            pipe.multi()
            for before, after in pairs:
                if after and after != before:
                    self._write(pipe, before, after)
            return [after for _, after in pairs]

        watched = [names.STEP + key for key in keys]
        return self.redis.transaction(apply, *watched, value_from_callable=True)

    def _write(self, pipe: Redis, before: StepEntry | None, after: StepEntry) -> None:
        """Queue the commands that store an entry and all that follows from it."""
        key, service = after.key, after.service
        if before and before.state in _INDEXES:
            pipe.srem(_INDEXES[before.state] + service, key)
        for job_id in before.jobs if before and before.state == "queued" else ():
            pipe.srem(queued_of(job_id, service), key)
        for job_id in after.jobs if after.state == "queued" else ():
            pipe.sadd(queued_of(job_id, service), key)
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


def _entries(redis: Redis, keys: Sequence[str]) -> list[StepEntry | None]:
    texts = redis.mget([names.STEP + key for key in keys]) if keys else []
    return [StepEntry.model_validate_json(text) if text else None for text in texts]
