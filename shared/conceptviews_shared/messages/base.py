"""What every message is made of."""

import hashlib
from typing import Annotated, ClassVar, Generic, Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field

Service = Literal[
    "extraction",
    "scaling",
    "comparison",
    "lattice",
    "explanation",
    "training",
    "documents",
    "reporting",
]
SERVICES: tuple[Service, ...] = get_args(Service)

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

# The serialisation context under which a message leaves out what cannot change a result.
FOR_KEY = "for a step's key"


class Message(BaseModel):
    """Immutable, strict about unknown fields, and free of NaN, which JSON cannot hold."""

    # Schemas are built on first use, so that a command pays only for the messages it sends.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Artifact(Message):
    """A file in the store, named by the SHA-256 of its content."""

    digest: Digest
    size: int = Field(ge=0)


class Notice(Message):
    """Something that the reader of a result should know before trusting it."""

    code: str
    message: str


class Part(Message):
    """What one service adds to a job's outputs."""

    summary: Artifact
    """A stored message, for the result and the report."""
    files: dict[str, Artifact] = Field(default_factory=dict)
    """Files that the user gets as they are, by name."""


class Outputs(Message):
    """A finished job's files, by relative path. `result.json` is always among them."""

    files: dict[str, Artifact]


Output = TypeVar("Output", bound=Message)


class Step(Message, Generic[Output]):
    """One unit of work for one service. Its fields alone decide its output."""

    service: ClassVar[Service]
    title: ClassVar[str]
    """What a progress bar says, such as "counting concepts"."""
    version: ClassVar[int] = 1
    """Raise it when the same fields would give another output, or stale outputs are reused."""

    @classmethod
    def output_type(cls) -> type[Output]:
        """The `X` of the `Step[X]` that this class extends."""
        generics = (vars(base).get("__pydantic_generic_metadata__") for base in cls.__mro__)
        return next(generic["args"][0] for generic in generics if generic and generic["args"])

    def key(self) -> str:
        """A hash of the step's kind, code version, parameters and inputs' content."""
        fields = self.model_dump_json(context=FOR_KEY)
        identity = f"{self.service}.{type(self).__name__}/{self.version}/{fields}"
        return hashlib.sha256(identity.encode()).hexdigest()
