"""Following a plan on this machine. The store is the only state, so a stopped job resumes."""

import queue
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from typing import Literal, TypeVar

from conceptviews_shared.messages.base import Artifact, Call, Failure, Progress
from conceptviews_shared.messages.sources import RESOURCE_FIELD
from conceptviews_shared.messages.status import StepStatus
from conceptviews_shared.runtime.plan import JobProgress, Plan
from conceptviews_shared.runtime.processes import (
    Reply,
    StepProcess,
    attempt,
    step_environment,
    step_process,
)
from conceptviews_shared.runtime.steps import StepRunner
from conceptviews_shared.settings import Settings, cores
from conceptviews_shared.storage.garbage import references
from conceptviews_shared.storage.store import Damaged, Store
from conceptviews_shared.threads import thread_pools

A = TypeVar("A")
Here = Literal["none", "small", "all"]
Watcher = Callable[[Sequence[StepStatus]], None]
_STOP_POLL_SECONDS = 0.2
# A subprocess costs seconds of imports. It pays once a job has run for this long and could use
# more of them, or where a step's inputs are so large that it might take the caller's memory.
_SMALL_SECONDS, _SMALL_BYTES = 5, 256 * 2**20


class _Stopped(Exception):
    """It unwinds through the leases, so that a killed process is not lent again."""


class LocalJob(JobProgress[A]):
    """Which of a job's steps wait, run and have finished."""

    def __init__(self, plan: Plan[A], store: Store) -> None:
        super().__init__(plan, store, look_in_store=True)
        self.queued: deque[Call] = deque()
        self.began = time.monotonic()
        self._steps: dict[str, StepStatus] = {}
        self._started: dict[str, float] = {}

    def queue_ready(self) -> bool:
        """Queue the steps that have become ready. True once the plan has returned."""
        # A sweep has thousands of steps, so replay only when there is nothing left to start.
        for call in () if self.queued else self.advance():
            cached = call.key in self.outputs
            self._steps.setdefault(call.key, StepStatus.of(call, cached))
            if not cached:
                self.queued.append(call)
        return self.done

    def start_next(self) -> Call:
        call = self.queued.popleft()
        self._started[call.key] = time.monotonic()
        self._update(call.key, state="running", attempts=1)
        return call

    def note(self, key: str, reply: Reply) -> None:
        if isinstance(reply, Progress):
            return self._update(key, progress=reply)
        state = "succeeded" if isinstance(reply, Artifact) else "failed"
        self._update(key, state=state, seconds=time.monotonic() - self._started[key])
        return self.finish(key, reply)

    def recover(self, damaged: Artifact) -> None:
        """Call this with no step running. Steps whose files are all whole stay finished."""
        whole = set(self.outputs).difference(self.start_over(damaged))
        self._steps = {key: step for key, step in self._steps.items() if key in whole}
        self.queued.clear()

    def _update(self, key: str, **changes: object) -> None:
        self._steps[key] = self._steps[key].model_copy(update=changes)

    def steps(self) -> list[StepStatus]:
        return list(self._steps.values())


@dataclass(frozen=True)
class EmbeddedRunner:
    store: Store
    settings: Settings
    step_module: str
    """The module that a step process runs."""
    here: Here = "none"
    """Which steps run in this process. A server runs none here, as it must outlive them."""

    def run(self, plan: Plan[A], watch: Watcher = lambda steps: None) -> A:
        """What the plan returns. Raises BadInput or JobFailed, and leaves no step running."""
        self.take_turn(job := LocalJob(plan, self.store), watch)
        return job.result

    def take_turn(
        self,
        job: LocalJob[A],
        watch: Watcher,
        stop: threading.Event | None = None,
        give_way: Callable[[], bool] = lambda: False,
    ) -> None:
        """Run until the job is done, or its running steps have ended while `give_way` holds.

        Once `stop` is set, its running steps are killed.
        """
        while True:
            try:
                return self._run_steps(job, watch, stop or threading.Event(), give_way)
            except Damaged as error:
                job.recover(error.artifact)
            except _Stopped:
                return None

    def _run_steps(
        self, job: LocalJob[A], watch: Watcher, stop: threading.Event, give_way: Callable[[], bool]
    ) -> None:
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
                while not job.queue_ready():
                    if not give_way() and job.queued and len(running) < self.settings.processes:
                        if self._belongs_here(call := job.start_next(), job):
                            self._run_here(call, job, watch)
                            continue
                        lease = leases.enter_context(ExitStack())
                        environment = step_environment(self.settings)
                        process = lease.enter_context(step_process(self.step_module, environment))
                        running[call.key] = process, lease
                        threads.submit(see_through, process, call)
                    elif running:
                        watch(job.steps())
                        key, reply = _next_reply(replies, stop)
                        if not isinstance(reply, Progress):
                            running.pop(key)[1].close()
                        job.note(key, reply)
                    else:
                        return
            finally:
                for process, _ in running.values():
                    process.kill()
                watch(job.steps())

    def _belongs_here(self, call: Call, job: LocalJob[A]) -> bool:
        if self.here != "small":
            return self.here == "all"
        short = self.settings.processes == 1 or time.monotonic() - job.began < _SMALL_SECONDS
        size = sum(each.size for each in references(call.fields.encode()))
        return RESOURCE_FIELD in call.fields or (
            short and size < _SMALL_BYTES and not call.framework
        )

    def _run_here(self, call: Call, job: LocalJob[A], watch: Watcher) -> None:
        def report(reply: Reply) -> None:
            job.note(call.key, reply)
            watch(job.steps())

        watch(job.steps())
        # What matters reaches the user as a notice, wherever the step runs.
        with warnings.catch_warnings(action="ignore"), _at_most(self.settings.threads):
            outcome = attempt(StepRunner(self.store, self.settings), call, report)
        report(outcome)


def _at_most(threads: int) -> AbstractContextManager[object]:
    """Hold the loaded libraries to so many threads, as its environment does for a step process."""
    if threads >= cores():
        return nullcontext()
    import scipy.linalg  # noqa: F401  It brings its own BLAS, which a step would load too late.

    pools = thread_pools()
    more = [pool["num_threads"] for pool in pools.info() if pool["num_threads"] > threads]
    return pools.select(num_threads=more).limit(limits=threads)


def _next_reply(
    replies: queue.SimpleQueue[tuple[str, Reply]], stop: threading.Event
) -> tuple[str, Reply]:
    while not stop.is_set():
        with suppress(queue.Empty):
            return replies.get(timeout=_STOP_POLL_SECONDS)
    raise _Stopped
