"""What a job looks like from outside while it runs."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.calls import Progress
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


class JobPage(Record):
    jobs: list[JobStatus]
    """Newest first."""
    next: str | None
    """The cursor of the following page."""
