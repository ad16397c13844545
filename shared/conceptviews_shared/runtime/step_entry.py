"""The life of a step on workers: queued, leased at most three times, and ended."""

import logging
from typing import Self

from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.calls import Failure, Progress
from conceptviews_shared.messages.status import State
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.logs import log

MAX_ATTEMPTS = 3


class StepEntry(Record):
    """A step that at least one open job wants. Jobs that reach the same step share its entry."""

    key: str
    service: str
    kind: str
    label: str
    jobs: tuple[str, ...]
    state: State = "queued"
    attempts: int = 0
    holder: str | None = None
    """Names the running attempt. Only it may renew the lease or end the step."""
    progress: Progress | None = None
    seconds: float | None = None
    output: Artifact | None = None
    failure: Failure | None = None

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def claimed(self, holder: str) -> Self:
        if self.state != "queued":
            return self
        return self.changed(state="running", holder=holder, attempts=self.attempts + 1)

    def handed_back(self) -> Self:
        """The worker is stopping, which is not the step's fault."""
        return self._queued_again().changed(attempts=self.attempts - 1)

    def ended(self, outcome: Artifact | Failure, seconds: float | None = None) -> Self:
        if isinstance(outcome, Artifact):
            return self.changed(state="succeeded", holder=None, output=outcome, seconds=seconds)
        if not outcome.bad_input and not outcome.damaged:
            if self.attempts < MAX_ATTEMPTS:
                return self._queued_again()
            message = f"gave up after {MAX_ATTEMPTS} attempts. {outcome.message}"
            outcome = Failure(message=message, bad_input=False)
        return self.changed(state="failed", holder=None, failure=outcome, seconds=seconds)

    def _queued_again(self) -> Self:
        return self.changed(state="queued", holder=None, progress=None)


def log_step(step: StepEntry, event: str, level: int = logging.INFO) -> None:
    jobs = " ".join(f"job={job}" for job in step.jobs)
    # The label holds users' names: its repr keeps it on one line.
    log.log(level, "%s step=%s %s %r: %s", jobs, step.key[:12], step.service, step.label, event)


def log_outcome(step: StepEntry) -> None:
    if step.output:
        log_step(step, f"succeeded in {step.seconds:.2f} s")
    elif step.failure:
        log_step(step, f"failed: {step.failure.message!r}", logging.WARNING)
    else:
        log_step(step, "queued again", logging.WARNING)
