"""Files to and from a server, streamed. A broken transfer starts again."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import BinaryIO
from urllib.parse import unquote

import httpx

from conceptviews.api.connection import Connection, NotFound
from conceptviews.coordinator.embedded import Watcher
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.calls import Progress
from conceptviews_shared.messages.status import StepStatus
from conceptviews_shared.storage.disk import writing_into
from conceptviews_shared.storage.store import describe

_BLOCK_BYTES = 2**20
# After an upload's last byte, a gateway copies all of it to S3 before it answers.
_UPLOAD_TIMEOUT = httpx.Timeout(60, connect=10, read=6 * 3600)


def upload(connection: Connection, file: Path, watch: Watcher) -> Artifact:
    """Send a file unless the server has it. To `watch`, the transfer looks like one more step."""
    if (size := file.stat().st_size) > (limit := _max_upload_bytes(connection)):
        raise BadInput(f"{file.name}: its {size:,} bytes are over the server's limit of {limit:,}")
    digest = describe(file).digest
    with suppress(NotFound):
        connection.fetch("HEAD", f"/artifacts/{digest}", params={"size": size})
        return Artifact(digest=digest, size=size)

    began = time.monotonic()
    step = StepStatus(key=digest, service="extraction", label=f"uploading {file.name}")

    def blocks() -> Iterator[bytes]:
        with file.open("rb") as content:
            while block := content.read(_BLOCK_BYTES):
                progress = Progress(done=content.tell(), total=size)
                watch([step.model_copy(update={"state": "running", "progress": progress})])
                yield block

    def send() -> Artifact:
        request = connection.stream("POST", "/artifacts", content=blocks(), timeout=_UPLOAD_TIMEOUT)
        with request as response:
            return Artifact.model_validate_json(response.read(), extra="ignore")

    try:
        artifact = connection.persist(send)
    except BadInput as error:  # The server does not know the file's name.
        raise BadInput(f"{file.name}: {error}") from error
    watch([step.model_copy(update={"state": "succeeded", "seconds": time.monotonic() - began})])
    return artifact


def _max_upload_bytes(connection: Connection) -> int:
    try:
        return json.loads(connection.fetch("GET", "/limits"))["max_upload_bytes"]
    except (NotFound, json.JSONDecodeError) as error:
        raise BadInput(f"{connection.server}: not a conceptviews server") from error


@contextmanager
def download(connection: Connection, path: str, expected: Artifact) -> Iterator[BinaryIO]:
    def receive() -> str:
        content.seek(0)
        content.truncate()
        digest = hashlib.sha256()
        with connection.stream("GET", path) as response:
            for block in response.iter_bytes():
                digest.update(block)
                content.write(block)
        return digest.hexdigest()

    with TemporaryFile() as content:
        with writing_into(Path(gettempdir()), "free some space, or set TMPDIR"):
            try:
                digest = connection.persist(receive)
            except NotFound as error:  # The server has lost it, which is no fault of the input.
                raise JobFailed(str(error)) from error
        if digest != expected.digest:
            raise JobFailed(f"{unquote(path)}: the server sent other bytes than the job stored")
        content.seek(0)
        yield content
