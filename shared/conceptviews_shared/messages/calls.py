"""A step on its way to a worker, and what comes back."""

from typing import Self

from conceptviews_shared.messages.base import Artifact, Digest, Step
from conceptviews_shared.records import Record


class Call(Record):
    """A step in a form that can be routed without knowing its type."""

    key: Digest
    service: str
    kind: str
    version: int
    fields: str
    """The step as JSON."""
    label: str

    @classmethod
    def of(cls, step: Step, label: str) -> Self:
        return cls(
            key=step.key(),
            service=step.service,
            kind=type(step).__name__,
            version=step.version,
            fields=step.model_dump_json(),
            label=label,
        )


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
