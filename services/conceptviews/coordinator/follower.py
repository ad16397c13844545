"""Following one job's plan on workers.

A follower only saves work: all that it knows is in Redis and the store as well, and all that it
does may be done twice. So it can be thrown away at any time, and several may follow one job.
"""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from conceptviews.coordinator.job_progress import JobProgress
from conceptviews.coordinator.on_redis import JobBoard
from conceptviews_shared.messages.base import Artifact, Call, Outputs
from conceptviews_shared.runtime.celery_app import StepQueues
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.runtime.plan import Plan
from conceptviews_shared.storage.store import Damaged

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
    def __init__(
        self, job_id: str, plan: Plan[Outputs], board: JobBoard, queues: StepQueues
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
