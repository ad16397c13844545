"""Whose step a worker takes next.

Celery's queues are first come, first served. So a worker that gets a message looks for a job that
has had less of the workers' time than the message's, and runs a step of that one instead.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from conceptviews_shared.runtime import redis_state as names
from conceptviews_shared.runtime.redis_state import Redis, queued_of

_RIVALS = 32
# A job's next step is queued a moment after its last has ended. A worker that took a long step
# in that moment would make a small job wait once for each step that it has.
_LINGER_SECONDS = 1.0
_POLL_SECONDS = 0.02


@dataclass
class Turns:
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
