"""What a job looks like from outside while it runs."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from conceptviews_shared.messages.base import Artifact, Call, Progress
from conceptviews_shared.records import Record

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
# A step with this in its title is announced before it runs.
DOWNLOADING = "downloading"


class StepStatus(Record):
    key: str
    service: str
    label: str
    state: State = "queued"
    progress: Progress | None = None
    cached: bool = False
    """Whether an earlier job had already done this step."""
    attempts: int = 0
    seconds: float | None = None

    @classmethod
    def of(cls, call: Call, cached: bool) -> Self:
        """The status of a step that a job has just reached."""
        state: State = "succeeded" if cached else "queued"
        return cls(key=call.key, service=call.service, label=call.label, state=state, cached=cached)


class JobStatus(Record):
    id: str
    kind: str
    title: str = ""
    """The names of the job's inputs."""
    created: datetime
    state: State = "queued"
    error: str | None = None
    bad_input: bool = False
    steps: list[StepStatus] = Field(default_factory=list)
    """The steps known so far. Later ones appear when their inputs exist."""
    files: dict[str, Artifact] = Field(default_factory=dict)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")

    def end(self, state: State, **outcome: object) -> Self:
        """The status once the job has ended, and with it the steps that were still open."""
        # A step's output is in the store a moment before its worker reports it.
        closed = {"state": "succeeded" if state == "succeeded" else "cancelled"}
        steps = [
            step.model_copy(update=closed) if step.state in ("queued", "running") else step
            for step in self.steps
        ]
        return self.model_copy(update={"state": state, "steps": steps, **outcome})


class JobPage(Record):
    jobs: list[JobStatus]
    """Newest first."""
    next: str | None
    """The cursor of the following page."""
