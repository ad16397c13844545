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
