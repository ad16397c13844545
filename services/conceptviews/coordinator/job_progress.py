"""The steps of a job that runs on local processes."""

import time

from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.messages.calls import Call, Failure
from conceptviews_shared.messages.status import StepStatus
from conceptviews_shared.runtime.healing import Healer
from conceptviews_shared.runtime.plan import JobPlan, Replayer
from conceptviews_shared.runtime.processes import Reply
from conceptviews_shared.storage.store import Damaged, Store


class JobProgress:
    """Which of a job's steps wait, run and have finished."""

    def __init__(self, job_plan: JobPlan, store: Store) -> None:
        self._replayer = Replayer(job_plan, store)
        self._healer = Healer(store)
        self._outputs: dict[str, Artifact | None] = {}
        self._steps: dict[str, StepStatus] = {}
        self._started: dict[str, float] = {}
        self._queued: list[Call] = []
        self._stale = True

    def advance(self) -> Outputs | None:
        # A sweep has thousands of steps: replay only when there is nothing left to start.
        if not self._stale or self._queued:
            return None
        self._stale = False
        frontier = self._replayer.advance(self._output)
        for call in frontier.calls:
            if call.key not in self._steps:
                cached = self._outputs[call.key] is not None
                self._steps[call.key] = StepStatus(
                    key=call.key,
                    service=call.service,
                    label=call.label,
                    state="succeeded" if cached else "queued",
                    cached=cached,
                )
                if not cached:
                    self._queued.append(call)
        return frontier.outputs

    def _output(self, key: str) -> Artifact | None:
        if key not in self._outputs:
            self._outputs[key] = self._replayer.store.step_output(key)
        return self._outputs[key]

    def start(self, count: int) -> list[Call]:
        calls, self._queued = self._queued[:count], self._queued[count:]
        for call in calls:
            self._started[call.key] = time.monotonic()
            self._update(call.key, state="running", attempts=1)
        return calls

    def note(self, key: str, reply: Reply) -> None:
        seconds = time.monotonic() - self._started[key]
        if isinstance(reply, Failure):
            if reply.damaged:
                raise Damaged(reply.damaged)
            self._update(key, state="failed", seconds=seconds)
            raise (BadInput if reply.bad_input else JobFailed)(reply.message)
        if isinstance(reply, Artifact):
            self._update(key, state="succeeded", seconds=seconds)
            self._outputs[key], self._stale = reply, True
        else:
            self._update(key, progress=reply)

    def start_over(self, damaged: Artifact) -> None:
        """With no step running. Steps whose files are all whole stay finished."""
        broken = set(self._healer.forget(damaged, self._outputs))
        self._outputs = {k: out for k, out in self._outputs.items() if out and k not in broken}
        self._steps = {key: step for key, step in self._steps.items() if key in self._outputs}
        self._queued, self._stale = [], True

    def _update(self, key: str, **changes: object) -> None:
        self._steps[key] = self._steps[key].model_copy(update=changes)

    def steps(self) -> list[StepStatus]:
        return list(self._steps.values())
