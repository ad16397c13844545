"""What passes between any two services: artifacts, steps and jobs."""

from typing import Annotated

from pydantic import Field

from conceptviews_shared.records import Record

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]

# The serialisation context under which a message leaves out what cannot change a result.
FOR_KEY = "for a step's key"


class Artifact(Record):
    """A file in the store, named by the SHA-256 of its content."""

    digest: Digest
    size: int = Field(ge=0)


class Part(Record):
    """What one service adds to a job's outputs."""

    summary: Artifact
    """A stored message, for the result and the report."""
    files: dict[str, Artifact] = Field(default_factory=dict)
    """Files that the user gets as they are, by name."""
    intermediates: dict[str, Artifact] = Field(default_factory=dict)
    """What other analyses build on, by name."""
    pictured: Artifact | None = None
    """A stored `ObjectList` of the objects that its section shows."""

    def prefixed(self, prefix: str, name: str) -> "Part":
        """The same part with only one of its files, whose name gets a prefix."""
        return self.model_copy(update={"files": {prefix + name: self.files[name]}})


class Outputs(Record):
    """Files for the user, by relative path. A finished job's include `result.json`."""

    files: dict[str, Artifact]


class Job(Record):
    """All that a user asks for at once. Each kind narrows `kind` to its own name."""

    kind: str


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
