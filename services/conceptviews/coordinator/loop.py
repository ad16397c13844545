"""The coordinator as a service: it gives jobs their turns, and sends lost steps out again."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from redis import RedisError

from conceptviews.coordinator.on_redis import RedisCoordinator
from conceptviews.registry import SERVICES, parse_job, plan_of
from conceptviews_shared.errors import Unavailable, UnknownJob
from conceptviews_shared.messages.base import Artifact, Call, Outputs
from conceptviews_shared.runtime.celery_app import StepQueues, celery_app
from conceptviews_shared.runtime.coordinator import failure_fields
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.runtime.plan import JobProgress, Plan
from conceptviews_shared.runtime.redis_state import reaching_redis
from conceptviews_shared.runtime.step_board import StepBoard, log_outcome, log_step
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import Damaged, Store

_IDLE_SECONDS = 0.5
_OUTAGE_SECONDS = 1.0


class CoordinatorLoop:
    def __init__(self, store: Store, settings: Settings, heartbeat_file: Path | None) -> None:
        self._board = RedisCoordinator(store, settings)
        self._queues = StepQueues(celery_app(settings), self._board.redis)
        self._heartbeat_file = heartbeat_file
        self._round_seconds = min(2, settings.lease_seconds / 4)
        self._stopping = threading.Event()
        self._followers: dict[str, Follower] = {}
        self._due: set[str] = set()
        self._next_round = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        # Two threads, so that waiting for the store never holds up the reconciler.
        for work in (self._follow_jobs, self._reconcile):
            threading.Thread(target=self._keep_at, args=[work], daemon=True).start()
        log.info("coordinating")
        try:
            yield
        finally:
            self._stopping.set()  # There is nothing to save or to wait for.

    def _keep_at(self, work: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            try:
                with reaching_redis():
                    work()
            except (Unavailable, OSError) as error:
                log.warning("waiting: %s", error)
            except Exception:
                log.exception("the coordinator starts over")
            self._stopping.wait(_OUTAGE_SECONDS)

    def _reconcile(self) -> None:
        reconciler = Reconciler(self._board.steps, self._queues)
        while not self._stopping.is_set():
            reconciler.reconcile()
            if self._heartbeat_file:
                self._heartbeat_file.touch()
            self._stopping.wait(self._round_seconds)

    def _follow_jobs(self) -> None:
        while not self._stopping.is_set():
            # News may have gone to a coordinator that then died, so look at every job in turn.
            if time.monotonic() >= self._next_round:
                self._board.restore()
                self._due = self._board.unsettled()
                self._followers = {j: f for j, f in self._followers.items() if j in self._due}
                self._next_round = time.monotonic() + self._board.steps.lease_seconds
            rest = min(map(self._rest_left, self._due), default=_IDLE_SECONDS)
            self._due.update(self._board.woken(min(rest, _IDLE_SECONDS)))
            for job_id in sorted(self._due):
                if self._rest_left(job_id) <= 0 and not self._turn(job_id):
                    self._due.remove(job_id)

    def _rest_left(self, job_id: str) -> float:
        follower = self._followers.get(job_id)
        return follower.rested_at - time.monotonic() if follower else 0

    def _turn(self, job_id: str) -> bool:
        """True if the job needs another turn. After an error, its follower starts afresh."""
        follower = self._followers.pop(job_id, None)
        try:
            if not self._board.is_open(job_id):
                self._board.settle(job_id)
                return False
            if follower is None:
                plan = plan_of(parse_job(self._board.record(job_id).job))
                follower = Follower(job_id, plan, self._board, self._queues)
        except (UnknownJob, ValueError) as error:  # A newer release's job must not block the rest.
            log.warning("job=%s is left to another coordinator: %r", job_id, error)
            return False
        try:
            again = follower.turn()
        except Forgotten:
            return True
        except (Unavailable, RedisError):
            raise
        except Exception as error:
            self._board.end(job_id, "failed", **failure_fields(error))
            return True
        self._followers[job_id] = follower
        return again


# A Redis that hangs raises no error. It shows as this share of a lease between two rounds.
_OUTAGE_SHARE = 2 / 3


class Reconciler:
    """Resends steps whose worker or message is gone. Make a new one after an outage of Redis."""

    def __init__(self, steps: StepBoard, queues: StepQueues) -> None:
        self._steps = steps
        self._queues = queues
        self._last_round = -math.inf
        self._leases_count_from = math.inf
        self._without_message: dict[str, set[str]] = {service: set() for service in SERVICES}

    def reconcile(self) -> None:
        expired, now = self._steps.running_without_lease(SERVICES), time.monotonic()
        if now - self._last_round > _OUTAGE_SHARE * self._steps.lease_seconds:
            # Leases ran out while Redis was away, through no fault of the workers.
            self._leases_count_from = now + self._steps.lease_seconds
        self._last_round = now
        if now >= self._leases_count_from:
            for key in expired:
                self._check_lease(key)
        for service in SERVICES:
            self._check_messages(service)

    def _check_lease(self, key: str) -> None:
        if step := self._steps.take_back(key):
            log_step(step, f"attempt {step.attempts} lost its worker", logging.WARNING)
            log_outcome(step)
            if step.state == "queued":
                self._queues.publish(step)

    def _check_messages(self, service: str) -> None:
        """A message may be on its way into or out of the queue, so it must be missed twice."""
        missing: set[str] = set()
        # Reading a long queue is dear.
        if self._queues.length(service) < self._steps.load(service).queued:
            missing = self._steps.queued(service) - self._queues.waiting(service)
        lost = missing & self._without_message[service]
        self._without_message[service] = missing - lost
        for step in filter(None, self._steps.entries(list(lost))):
            log_step(step, "its message was lost, and is sent again", logging.WARNING)
            self._queues.publish(step)


# A sweep reaches thousands of steps at once, and other jobs want their turn.
_STEPS_A_TURN = 100
# Each step is first looked for in the store. One at a time, at the 20 ms of a distant bucket,
# that would be 50 steps a second.
_LOOKS_AT_ONCE = 16
# Steps that finish during a rest share one replay, which keeps a job under a fifth of a core.
_REST_FACTOR = 4


class Forgotten(Exception):
    """Redis no longer has a step that the follower is waiting for."""


class Follower:
    """Follows one job's plan on workers.

    It only saves work: all that it knows is in Redis and the store as well, and all that it does
    may be done twice. So it can be thrown away at any time, and several may follow one job.
    """

    def __init__(
        self, job_id: str, plan: Plan[Outputs], board: RedisCoordinator, queues: StepQueues
    ) -> None:
        self._job_id = job_id
        self._board = board
        self._queues = queues
        self._progress = JobProgress(plan, board.records.store, look_in_store=False)
        self._awaited: set[str] = set()
        self._ready: list[Call] = []
        self.rested_at = 0.0
        """The earliest time of `time.monotonic` at which to replay the plan again."""

    def turn(self) -> bool:
        """Take the job as far as it can go now. True if it needs another turn without news.

        Raises BadInput or JobFailed if the job has failed.
        """
        if not self._ready:
            started = time.thread_time()
            try:
                self._advance()
            except Damaged as error:
                self._start_over(error.artifact)
                return True
            self.rested_at = time.monotonic() + _REST_FACTOR * (time.thread_time() - started)
        if self._progress.done:
            self._board.end(self._job_id, "succeeded", files=self._progress.result.files)
        if self._progress.done or not self._ready:
            return False
        self._ask_for(self._ready[:_STEPS_A_TURN])
        del self._ready[:_STEPS_A_TURN]
        if self._ready or not self._awaited:
            self.rested_at = 0.0
        return True  # A step that it now shares with another job may have finished already.

    def _advance(self) -> None:
        for step in self._board.steps.entries(list(self._awaited)):
            if step is None:
                raise Forgotten
            if step.failure and step.failure.damaged:
                self._board.steps.forget(step.key)
            if outcome := step.output or step.failure:
                self._awaited.remove(step.key)
                self._progress.finish(step.key, outcome)
        self._ready = self._progress.advance()

    def _start_over(self, damaged: Artifact) -> None:
        log.warning(
            "job=%s met the damaged file %s and makes it again", self._job_id, damaged.digest
        )
        for key in self._progress.start_over(damaged):
            self._board.steps.forget(key)
        self._board.steps.release(self._job_id)
        self._awaited.clear()

    def _ask_for(self, calls: Sequence[Call]) -> None:
        position = len(self._progress.outputs) + len(self._awaited)
        keys = [call.key for call in calls]
        with ThreadPoolExecutor(_LOOKS_AT_ONCE) as threads:
            looks = zip(keys, threads.map(self._board.records.store.step_output, keys), strict=True)
            cached = {key: output for key, output in looks if output}
        new = self._board.steps.want(self._job_id, calls, position, cached)
        for key, output in cached.items():
            self._progress.finish(key, output)
        self._awaited.update(key for key in keys if key not in cached)
        for step in new:
            self._queues.publish(step)
