"""A worker's attempt at a step: lease it, run it in a step process, and commit the outcome.

The lease is renewed from outside the step's process. So a step cannot starve it by holding the
interpreter lock, a crash is seen at once, and cancelling is a kill.
"""

import logging
import math
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from conceptviews_shared.errors import Unavailable
from conceptviews_shared.messages.base import Artifact, Call, Failure, Progress
from conceptviews_shared.runtime import redis_state as names
from conceptviews_shared.runtime.celery_app import StepQueues
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.runtime.processes import StepProcess
from conceptviews_shared.runtime.redis_state import Redis, queued_of, reaching_redis
from conceptviews_shared.runtime.step_board import StepBoard, StepEntry, log_outcome, log_step

T = TypeVar("T")

# A renewal also carries the step's progress and brings word of a cancel, so it is frequent.
_RENEW_SECONDS = 0.3


class _Stopped(Exception):
    pass


class Attempts:
    def __init__(
        self,
        board: StepBoard,
        queues: StepQueues,
        services: Sequence[str],
        lend_process: Callable[[], AbstractContextManager[StepProcess]],
        stop_seconds: float,
    ) -> None:
        self._board = board
        self._queues = queues
        self._turns = Turns(board.redis, services)
        self._lend_process = lend_process
        self._stop_seconds = stop_seconds
        self._stop_at = math.inf

    @property
    def stopping(self) -> bool:
        return self._stop_at < math.inf

    def stop_soon(self) -> None:
        self._stop_at = min(self._stop_at, time.monotonic() + self._stop_seconds)

    def attempt(self, key: str) -> None:
        holder = uuid.uuid4().hex
        if not (claimed := self._patiently(lambda: self._claim(key, holder))):
            log.info("step=%s: skipped a message, as the step is not waiting", key[:12])
            return
        step, call = claimed
        key = step.key
        log_step(step, f"attempt {step.attempts} started")
        started = time.monotonic()
        outcome = self._run(call, holder)
        seconds = time.monotonic() - started
        with suppress(Unavailable), reaching_redis():
            self._turns.charge(step.jobs, seconds)
        # A supervisor may signal all of a worker's processes, which is not the step's fault.
        crashed = isinstance(outcome, Failure) and not outcome.bad_input
        if outcome is None or (self.stopping and crashed):
            after = self._patiently(lambda: self._board.hand_back(key, holder))
        else:
            after = self._patiently(lambda: self._board.finish(key, holder, outcome, seconds))
        if after is None:
            log_step(step, "dropped, as it was cancelled or given to another worker")
            return
        if isinstance(outcome, Failure) and not after.failure:
            log_step(after, f"attempt {step.attempts} failed: {outcome.message!r}", logging.WARNING)
        log_outcome(after)
        if after.state == "queued":
            with suppress(Unavailable):  # Then the reconciler sends it.
                self._queues.publish(after)

    def _claim(self, key: str, holder: str) -> tuple[StepEntry, Call] | None:
        """Lease the step that the message names, or one that goes before it."""
        (named,) = self._board.entries([key])
        first = named and named.state == "queued" and self._turns.goes_before(named.jobs)
        if named and first and (claimed := self._board.claim(first, holder)):
            with suppress(Unavailable):  # Then the reconciler sends it.
                self._queues.publish(named)
            return claimed
        return self._board.claim(key, holder)

    def _run(self, call: Call, holder: str) -> Artifact | Failure | None:
        """None if the step was stopped."""
        latest: deque[Progress | None] = deque([None], maxlen=1)
        with (
            suppress(_Stopped),
            self._lend_process() as process,
            ThreadPoolExecutor(1) as thread,
        ):
            outcome = thread.submit(process.run, call, latest.append)
            while not wait([outcome], _RENEW_SECONDS).done:
                if self._overdue() or not self._still_held(call.key, holder, latest[0]):
                    process.kill()
                    raise _Stopped  # So that its process is not lent again.
            return outcome.result()
        return None

    def _still_held(self, key: str, holder: str, progress: Progress | None) -> bool:
        with suppress(Unavailable), reaching_redis():
            return self._board.renew(key, holder, progress)
        return True  # While Redis is away nobody else can take the step, so carry on.

    def _overdue(self) -> bool:
        return time.monotonic() >= self._stop_at

    def _patiently(self, ask: Callable[[], T]) -> T | None:
        """Ask Redis until it answers, or the worker must stop."""
        while True:
            with suppress(Unavailable), reaching_redis():
                return ask()
            if self._overdue():
                return None
            time.sleep(_RENEW_SECONDS)


_RIVALS = 32
# A job's next step is queued a moment after its last has ended. A worker that took a long step
# in that moment would make a small job wait once for each step that it has.
_LINGER_SECONDS = 1.0
_POLL_SECONDS = 0.02


@dataclass
class Turns:
    """Decides whose step a worker takes next.

    Celery's queues are first come, first served. So a worker that gets a message looks for a job
    that has had less of the workers' time than the message's, and runs a step of that one instead.
    """

    redis: Redis
    services: Sequence[str]
    """Those of this worker."""
    _just_served: dict[str, float] = field(default_factory=dict)

    def charge(self, jobs: Sequence[str], seconds: float) -> None:
        """Note that this worker has just spent `seconds` on a step of these jobs."""
        self._add(jobs, seconds)
        self._just_served = dict.fromkeys(jobs, time.monotonic() + _LINGER_SECONDS)

    def goes_before(self, jobs: Sequence[str]) -> str | None:
        """The key of a queued step whose job has a better claim than any of `jobs`."""
        awaited, self._just_served = self._just_served, {}
        while rivals := self._less_served(jobs):
            if key := self._queued_step(rivals):
                return key
            if not (late := [job for job in rivals if awaited.get(job, 0) > time.monotonic()]):
                break
            time.sleep(_POLL_SECONDS)
            self._add(late, _POLL_SECONDS)  # So waiting in vain cannot become the rule.
        return None

    def _less_served(self, jobs: Sequence[str]) -> list[str]:
        least = self.redis.zrange(names.SERVED, 0, _RIVALS - 1, withscores=True)
        own = min((served for job, served in least if job in jobs), default=math.inf)
        return [job for job, served in least if served < own]

    def _queued_step(self, jobs: Sequence[str]) -> str | None:
        pipe = self.redis.pipeline(transaction=False)
        for job in jobs:
            for service in self.services:
                pipe.srandmember(queued_of(job, service))  # At random, so workers seldom collide.
        return next(filter(None, pipe.execute()), None)

    def _add(self, jobs: Sequence[str], seconds: float) -> None:
        for job in jobs:
            self.redis.zadd(names.SERVED, {job: seconds}, xx=True, incr=True)
