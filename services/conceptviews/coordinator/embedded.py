"""Following a plan with local processes. The store is the only state, so a stopped job resumes."""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass

from conceptviews.coordinator.job_progress import JobProgress
from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.messages.calls import Call, Failure
from conceptviews_shared.messages.status import StepStatus
from conceptviews_shared.runtime.plan import JobPlan
from conceptviews_shared.runtime.processes import Reply, StepProcess, step_environment, step_process
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import Damaged, Store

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

    def run(self, job_plan: JobPlan, watch: Watcher) -> Outputs:
        """Raises BadInput or JobFailed, and leaves no step running."""
        outputs = self.take_turn(JobProgress(job_plan, self.store), watch)
        assert outputs, "only `give_way` ends a turn early"
        return outputs

    def take_turn(
        self,
        progress: JobProgress,
        watch: Watcher,
        cancel: threading.Event | None = None,
        give_way: Callable[[], bool] = lambda: False,
    ) -> Outputs | None:
        """As `run`, but None once the running steps have ended while `give_way` holds.

        Raises Cancelled once `cancel` is set.
        """
        while True:
            try:
                return self._run_steps(progress, watch, cancel, give_way)
            except Damaged as error:
                progress.start_over(error.artifact)

    def _run_steps(
        self,
        progress: JobProgress,
        watch: Watcher,
        cancel: threading.Event | None,
        give_way: Callable[[], bool],
    ) -> Outputs | None:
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
                    free = 0 if give_way() else self.settings.processes - len(running)
                    if not free and not running:
                        return None
                    for call in progress.start(free):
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
        return step_process(self.step_module, step_environment(self.settings))


def _next_reply(
    replies: queue.SimpleQueue[tuple[str, Reply]], cancel: threading.Event | None
) -> tuple[str, Reply]:
    while not (cancel and cancel.is_set()):
        try:
            return replies.get(timeout=_CANCEL_POLL_SECONDS)
        except queue.Empty:
            continue
    raise Cancelled
