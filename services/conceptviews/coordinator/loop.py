"""The coordinator as a service: it gives jobs their turns, and sends lost steps out again."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from redis import RedisError

from conceptviews.coordinator.follower import Follower, Forgotten
from conceptviews.coordinator.job_progress import failure_fields
from conceptviews.coordinator.on_redis import job_board
from conceptviews.registry import SERVICES, parse_job, plan_of
from conceptviews_shared.errors import Unavailable, UnknownJob
from conceptviews_shared.runtime.celery_app import StepQueues, celery_app
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.runtime.redis_state import reaching_redis
from conceptviews_shared.runtime.step_board import StepBoard, log_outcome, log_step
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import Store

_IDLE_SECONDS = 0.5
_OUTAGE_SECONDS = 1.0


class CoordinatorLoop:
    def __init__(self, store: Store, settings: Settings, heartbeat_file: Path | None) -> None:
        self._board = job_board(store, settings)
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
