"""Following a plan with local processes. The store is the only state, so a stopped job resumes."""

import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass

from conceptviews.coordinator.plan import JobPlan, Replayer
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.messages.calls import Call, Failure
from conceptviews_shared.messages.status import StepStatus
from conceptviews_shared.runtime.processes import Reply, StepProcess, step_process, thread_limits
from conceptviews_shared.runtime.settings import Settings
from conceptviews_shared.storage.store import Store

Watcher = Callable[[Sequence[StepStatus]], None]
_CANCEL_POLL_SECONDS = 0.2


class Cancelled(Exception):
    pass


@dataclass(frozen=True)
class EmbeddedRunner:
    store: Store
    settings: Settings
    step_module: str
    """The module that a step process runs."""

    def run(
        self, job_plan: JobPlan, watch: Watcher, cancel: threading.Event | None = None
    ) -> Outputs:
        """Raises BadInput, JobFailed or Cancelled, and leaves no step running."""
        progress = _JobProgress(Replayer(job_plan, self.store))
        replies: queue.SimpleQueue[tuple[str, Reply]] = queue.SimpleQueue()
        running: dict[str, tuple[StepProcess, ExitStack]] = {}

        def see_through(process: StepProcess, call: Call) -> None:
            def send(reply: Reply) -> None:
                replies.put((call.key, reply))

            try:
                send(process.run(call, send))
            except Exception as error:  # Or the job would wait for ever.
                send(Failure(message=f"{call.label}: {error!r}", bad_input=False))

        with ExitStack() as leases, ThreadPoolExecutor(self.settings.processes) as threads:
            try:
                while (outputs := progress.advance()) is None:
                    for call in progress.start(self.settings.processes - len(running)):
                        lease = leases.enter_context(ExitStack())
                        process = lease.enter_context(self._process())
                        running[call.key] = process, lease
                        threads.submit(see_through, process, call)
                    watch(progress.steps())
                    key, reply = _next_reply(replies, cancel)
                    if isinstance(reply, Artifact | Failure):
                        running.pop(key)[1].close()
                    progress.note(key, reply)
            finally:
                for process, _ in running.values():
                    process.kill()
                watch(progress.steps())
        return outputs

    def _process(self) -> AbstractContextManager[StepProcess]:
        threads = max(1, self.settings.threads // self.settings.processes)
        home = {"CONCEPTVIEWS_HOME": str(self.settings.home.absolute())}
        return step_process(self.step_module, {**os.environ, **thread_limits(threads), **home})


def _next_reply(
    replies: queue.SimpleQueue[tuple[str, Reply]], cancel: threading.Event | None
) -> tuple[str, Reply]:
    while not (cancel and cancel.is_set()):
        try:
            return replies.get(timeout=_CANCEL_POLL_SECONDS)
        except queue.Empty:
            continue
    raise Cancelled


class _JobProgress:
    """Which of a job's steps wait, run and have finished."""

    def __init__(self, replayer: Replayer) -> None:
        self._replayer = replayer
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
            self._update(key, state="failed", seconds=seconds)
            raise (BadInput if reply.bad_input else JobFailed)(reply.message)
        if isinstance(reply, Artifact):
            self._update(key, state="succeeded", seconds=seconds)
            self._outputs[key], self._stale = reply, True
        else:
            self._update(key, progress=reply)

    def _update(self, key: str, **changes: object) -> None:
        self._steps[key] = self._steps[key].model_copy(update=changes)

    def steps(self) -> list[StepStatus]:
        return list(self._steps.values())
