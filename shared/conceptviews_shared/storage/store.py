"""Content-addressed artifacts and step records, on top of any keyed storage."""

import hashlib
import io
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, TypeVar

from pydantic import ValidationError

from conceptviews_shared.errors import JobFailed
from conceptviews_shared.messages.base import Artifact, StepRecord
from conceptviews_shared.records import Record
from conceptviews_shared.storage.disk import private_folder, writing_into

M = TypeVar("M", bound=Record)

# The format version of the layout. A store may hold users' own files beside it.
ROOT = "conceptviews-v1"
# Earlier releases kept the embeddings of users' vocabularies beside it.
_PHRASES = "phrases"
_BLOCK_BYTES = 2**20


class Damaged(JobFailed):
    """An artifact is gone, or its content is not what its digest says."""

    def __init__(self, artifact: Artifact) -> None:
        super().__init__(
            f"the stored file {artifact_key(artifact)} is damaged or gone, through no fault of "
            "your input; start the job again, which stores it anew"
        )
        self.artifact = artifact


@dataclass(frozen=True)
class Entry:
    key: str
    size: int
    modified: datetime


def artifact_key(artifact: Artifact) -> str:
    return f"{ROOT}/artifacts/{artifact.digest[:2]}/{artifact.digest}"


def step_key(key: str) -> str:
    return f"{ROOT}/steps/{key[:2]}/{key}"


class Store(ABC):
    """Every write is atomic and durable. Every read of an artifact checks its digest."""

    def __init__(self, home: Path) -> None:
        """`home` is the local folder that scratch files go into."""
        self.home = home.absolute()
        for name in (ROOT, _PHRASES):
            if os.access(self.home / name, os.W_OK):
                private_folder(self.home, name)

    @abstractmethod
    def write(self, key: str, content: BinaryIO, size: int) -> None: ...

    @abstractmethod
    def open(self, key: str) -> AbstractContextManager[BinaryIO]:
        """Stream a value. Raises FileNotFoundError if there is none."""

    @abstractmethod
    def size(self, key: str) -> int:
        """Raises FileNotFoundError if there is no such value."""

    @abstractmethod
    def touch(self, key: str) -> bool:
        """Mark a value as just used, so that `gc` spares it. False if there is none."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove a value, if there is one."""

    @abstractmethod
    def entries(self, prefix: str) -> Iterator[Entry]:
        """The values under the folder `prefix`, at any depth, sorted by key."""

    @abstractmethod
    def path(self, artifact: Artifact) -> Path:
        """The artifact as a local file with no suffix, for reading only. Raises Damaged."""

    def release_paths(self) -> None:  # noqa: B027
        """Say that the files from `path` are no longer in use, in case they are only copies."""

    @abstractmethod
    def _new_scratch(self) -> TemporaryDirectory[str]: ...

    @contextmanager
    def scratch(self) -> Iterator[str]:
        """A temporary folder on a disk that is large enough for artifacts."""
        advice = "run `conceptviews gc`, or set CONCEPTVIEWS_HOME to a folder with more room"
        # The inner one sees the disk before the scratch files are removed.
        with (
            writing_into(self.home, advice),
            self._new_scratch() as folder,
            writing_into(self.home, advice),
        ):
            yield folder

    def holds(self, artifact: Artifact) -> bool:
        """Whether the artifact is here and whole, as far as that is cheap to tell."""
        with suppress(FileNotFoundError):
            return self.size(artifact_key(artifact)) == artifact.size
        return False

    def reuse(self, artifact: Artifact) -> bool:
        """Mark the artifact as just used. False if it has to be stored, or stored again."""
        return self.touch(artifact_key(artifact)) and self.holds(artifact)

    def adopt(self, artifact: Artifact, file: Path) -> None:
        """Store a scratch file that the caller has hashed. It may be gone afterwards."""
        if not self.reuse(artifact):
            with file.open("rb") as content:
                self.write(artifact_key(artifact), content, artifact.size)

    def put(self, write: Callable[[Path], object]) -> Artifact:
        """Store the file that `write` makes at the path it is given."""
        with self.scratch() as folder:
            file = Path(folder, "artifact")
            write(file)
            self.adopt(artifact := describe(file), file)
        return artifact

    def put_file(self, file: Path) -> Artifact:
        if self.reuse(artifact := describe(file)):
            return artifact
        # The copy is hashed again, since a checkpoint may be rewritten while we read it.
        return self.put(lambda copy: shutil.copyfile(file, copy))

    def put_bytes(self, content: bytes) -> Artifact:
        artifact = Artifact(digest=hashlib.sha256(content).hexdigest(), size=len(content))
        if not self.reuse(artifact):
            self.write_bytes(artifact_key(artifact), content)
        return artifact

    def put_message(self, message: Record) -> Artifact:
        return self.put_bytes(message.model_dump_json().encode())

    def blocks(self, artifact: Artifact) -> Iterator[bytes]:
        """The artifact's content. Raises Damaged in place of its last block."""
        digest, key = hashlib.sha256(), artifact_key(artifact)
        try:
            with self.open(key) as content:
                digest.update(block := content.read(_BLOCK_BYTES))
                while following := content.read(_BLOCK_BYTES):
                    yield block
                    digest.update(block := following)
        except FileNotFoundError:
            raise Damaged(artifact) from None
        if digest.hexdigest() != artifact.digest:
            self.delete(key)  # Or a store that goes by sizes would take it for whole again.
            raise Damaged(artifact)
        yield block

    def get_bytes(self, artifact: Artifact) -> bytes:
        return b"".join(self.blocks(artifact))

    def get_message(self, artifact: Artifact, kind: type[M]) -> M:
        return kind.model_validate_json(self.get_bytes(artifact))

    def write_bytes(self, key: str, content: bytes) -> None:
        self.write(key, io.BytesIO(content), len(content))

    def read_bytes(self, key: str) -> bytes:
        with self.open(key) as content:
            return content.read()

    def record_step(self, key: str, output: Artifact) -> None:
        self.write_bytes(step_key(key), StepRecord(output=output).model_dump_json().encode())

    def step_output(self, key: str) -> Artifact | None:
        """The stored output of the step with this key, if it has ever succeeded.

        A record that a power cut or a cleaner has damaged counts as none, so the step runs again.
        """
        if not self.touch(step_key(key)):
            return None
        try:
            output = StepRecord.model_validate_json(self.read_bytes(step_key(key))).output
        except (FileNotFoundError, ValidationError):
            return None
        return output if self.holds(output) else None


def describe(file: Path) -> Artifact:
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
        return Artifact(digest=digest, size=content.tell())
