"""A step on its way to a worker, and what comes back."""

from typing import Self

from conceptviews_shared.messages.base import Artifact, Digest, Message, Service, Step


class Call(Message):
    """A step in a form that can be routed without knowing its type."""

    key: Digest
    service: Service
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


class Progress(Message):
    """How far a running step has come, in units of its own."""

    done: float
    total: float | None = None


class Failure(Message):
    """Why a step, and with it a job, gave no output."""

    message: str
    bad_input: bool


class StepRecord(Message):
    """Stored under a step's key once it has succeeded."""

    format: int = 1
    output: Artifact
