"""Following one job's plan on workers.

A follower only saves work: all that it knows is in Redis and the store as well, and all that it
does may be done twice. So it can be thrown away at any time, and several may follow one job.
"""

import time
from collections import deque

from conceptviews.coordinator.job_board import JobBoard
from conceptviews.coordinator.plan import JobPlan, Replayer
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.calls import Call
from conceptviews_shared.runtime.celery_app import StepQueues

# A sweep reaches thousands of steps at once, and other jobs want their turn.
_STEPS_A_TURN = 100
# Steps that finish during a rest share one replay, which keeps a job under a fifth of a core.
_REST_FACTOR = 4


class Forgotten(Exception):
    """Redis no longer has a step that the follower is waiting for."""


class Follower:
    def __init__(self, job_id: str, plan: JobPlan, board: JobBoard, queues: StepQueues) -> None:
        self._job_id = job_id
        self._board = board
        self._queues = queues
        self._replayer = Replayer(plan, board.records.store)
        self._outputs: dict[str, Artifact] = {}
        self._awaited: set[str] = set()
        self._reached: deque[Call] = deque()
        self._stale = True
        self.rested_at = 0.0
        """No turn is worth its cost before this time of `time.monotonic`."""

    def turn(self) -> bool:
        """Take the job as far as it can go now. True if it needs another turn without news."""
        if not self._reached:
            started = time.thread_time()
            self._advance()
            self.rested_at = time.monotonic() + _REST_FACTOR * (time.thread_time() - started)
        if not self._reached:
            return False
        for _ in range(min(len(self._reached), _STEPS_A_TURN)):
            self._ask_for(self._reached.popleft())
        if self._reached or not self._awaited:
            self.rested_at = 0.0
        return True  # A step that it now shares with another job may have finished already.

    def _advance(self) -> None:
        for step in self._board.steps.entries(list(self._awaited)):
            if step is None:
                raise Forgotten
            if failure := step.failure:
                outcome = {"error": failure.message, "bad_input": failure.bad_input}
                return self._board.end(self._job_id, "failed", **outcome)
            if step.output:
                self._awaited.remove(step.key)
                self._outputs[step.key], self._stale = step.output, True
        if not self._stale:
            return None
        frontier, self._stale = self._replayer.advance(self._outputs.get), False
        if frontier.outputs:
            return self._board.end(self._job_id, "succeeded", files=frontier.outputs.files)
        known = self._outputs.keys() | self._awaited
        return self._reached.extend(call for call in frontier.calls if call.key not in known)

    def _ask_for(self, call: Call) -> None:
        position = len(self._outputs) + len(self._awaited)
        output = self._replayer.store.step_output(call.key)
        new = self._board.steps.want(self._job_id, call, position, cached=output is not None)
        if output:
            self._outputs[call.key], self._stale = output, True
        else:
            self._awaited.add(call.key)
        if new:
            self._queues.publish(new)
