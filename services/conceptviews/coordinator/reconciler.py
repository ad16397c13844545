"""Finding steps whose worker or message is gone, and sending them out again."""

import logging
import math
import time

from conceptviews.registry import SERVICES
from conceptviews_shared.runtime.celery_app import StepQueues
from conceptviews_shared.runtime.step_board import StepBoard
from conceptviews_shared.runtime.step_entry import log_outcome, log_step

# A Redis that hangs raises no error. It shows as this share of a lease between two rounds.
_OUTAGE_SHARE = 2 / 3


class Reconciler:
    """Make a new one whenever Redis has been away."""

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
