"""A step on its way to a worker, and what comes back."""

from conceptviews_shared.messages.base import Artifact, Digest
from conceptviews_shared.records import Record


class Call(Record):
    """A step with its arguments, in a form that can be routed without importing the step."""

    key: Digest
    service: str
    module: str = ""
    kind: str
    """The name of the step's function."""
    version: int | str
    """The step's own, or else a hash of the code that planned it."""
    fields: str
    """The arguments as JSON."""
    label: str
    framework: bool = False


class Progress(Record):
    """How far a running step has come, in units of its own."""

    done: float
    total: float | None = None


class Failure(Record):
    """Why a step, and with it a job, gave no output."""

    message: str
    bad_input: bool
    damaged: Artifact | None = None
    """A stored file that the step found damaged or gone. Its job then makes that file again."""


class StepRecord(Record):
    """Stored under a step's key once it has succeeded."""

    format: int = 1
    output: Artifact
