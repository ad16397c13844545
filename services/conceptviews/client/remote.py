"""Jobs on a server: what `--server` and the public `Client` share."""

import hashlib
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import BinaryIO
from urllib.parse import quote

import httpx

from conceptviews.client.connection import Away, Connection, NotFound
from conceptviews.client.outputs import JobFiles, digests_of_inputs
from conceptviews.client.staging import stage
from conceptviews.coordinator.embedded import Watcher
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.messages.base import Artifact, Job, Progress
from conceptviews_shared.messages.status import JobStatus, StepStatus
from conceptviews_shared.storage.disk import writing_into
from conceptviews_shared.storage.store import describe

_BLOCK_BYTES = 2**20
# After an upload's last byte, a gateway copies all of it to S3 before it answers.
_UPLOAD_TIMEOUT = httpx.Timeout(60, connect=10, read=6 * 3600)


class Remote(Connection):
    """Answers are read with `extra="ignore"`, since a newer server may have more to say."""

    def __init__(self, server: str, token: str | None = None) -> None:
        super().__init__(server, token)
        self._submitted: set[str] = set()

    def submit(self, job: Job, watch: Watcher, base: Path = Path()) -> str:
        staged = stage(job, lambda file: self.upload(file, watch, file.name), base)
        body = staged.model_dump_json()
        # The key makes it safe to ask again when the answer was lost.
        headers = {"Content-Type": "application/json", "Idempotency-Key": secrets.token_hex(16)}
        answer = self.fetch("POST", "/jobs", content=body, headers=headers)
        self._submitted.add(job_id := json.loads(answer)["id"])
        return job_id

    @cached_property
    def _upload_limit(self) -> int:
        try:
            return json.loads(self.fetch("GET", "/limits"))["max_upload_bytes"]
        except (NotFound, json.JSONDecodeError) as error:
            raise BadInput(f"{self.server}: not a conceptviews server") from error

    def upload(self, file: Path, watch: Watcher, name: str) -> Artifact:
        """Send a file unless the server has it. To `watch`, this looks like one more step."""
        if (size := file.stat().st_size) > (limit := self._upload_limit):
            del self._upload_limit  # It may be raised before the next try.
            raise BadInput(f"{name}: its {size:,} bytes are over the server's limit of {limit:,}")
        digest = describe(file).digest
        with suppress(NotFound):
            self.fetch("HEAD", f"/artifacts/{digest}", params={"size": size})
            return Artifact(digest=digest, size=size)

        began = time.monotonic()
        step = StepStatus(key=digest, service="extraction", label=f"uploading {name}")

        def blocks() -> Iterator[bytes]:
            with file.open("rb") as content:
                while block := content.read(_BLOCK_BYTES):
                    progress = Progress(done=content.tell(), total=size)
                    watch([step.model_copy(update={"state": "running", "progress": progress})])
                    yield block

        def send() -> Artifact:
            request = self.stream("POST", "/artifacts", content=blocks(), timeout=_UPLOAD_TIMEOUT)
            with request as response:
                return Artifact.model_validate_json(response.read(), extra="ignore")

        try:
            artifact = self.persist(send)
        except BadInput as error:  # The server does not know the file's name.
            raise BadInput(f"{name}: {error}") from error
        watch([step.model_copy(update={"state": "succeeded", "seconds": time.monotonic() - began})])
        return artifact

    def delete(self, job_id: str) -> None:
        with suppress(NotFound):  # The answer to an earlier attempt may have been lost.
            self.fetch("DELETE", job_path(job_id))

    def wait(self, job_id: str, watch: Watcher) -> JobFiles:
        try:
            job = self.persist(lambda: self._follow(job_id, watch))
        except KeyboardInterrupt:
            if job_id in self._submitted:
                with suppress(Away), self.stream("POST", job_path(job_id, "cancel")):
                    pass
            raise
        if job.state == "cancelled":
            raise JobFailed(f"job {job_id} was cancelled")
        if job.state == "failed":
            raise (BadInput if job.bad_input else JobFailed)(job.error)
        inputs = digests_of_inputs(self.fetch("GET", job_path(job_id, "request")))
        return JobFiles(list(job.files), partial(self._download, job), job.kind, inputs)

    def _follow(self, job_id: str, watch: Watcher) -> JobStatus:
        steps: dict[str, StepStatus] = {}
        with self.stream("GET", job_path(job_id, "events")) as response:
            for event in _events(response):
                job = status_of(event)
                steps.update((step.key, step) for step in job.steps)
                watch(list(steps.values()))
                if job.ended:
                    return job
        raise Away("it closed the stream of events")

    @contextmanager
    def _download(self, job: JobStatus, name: str) -> Iterator[BinaryIO]:
        def receive() -> str:
            content.seek(0)
            content.truncate()
            digest = hashlib.sha256()
            with self.stream("GET", job_path(job.id, "files", name)) as response:
                for block in response.iter_bytes():
                    digest.update(block)
                    content.write(block)
            return digest.hexdigest()

        with TemporaryFile() as content:
            with writing_into(Path(gettempdir()), "free some space, or set TMPDIR"):
                try:
                    digest = self.persist(receive)
                except NotFound as error:  # The server has lost it, which is no fault of the input.
                    raise JobFailed(str(error)) from error
            if digest != job.files[name].digest:
                raise JobFailed(f"{name}: the server sent other bytes than the job stored")
            content.seek(0)
            yield content


def job_path(job_id: str, *rest: str) -> str:
    return "/".join(["/jobs", quote(job_id, safe=""), *map(quote, rest)])


def status_of(answer: bytes) -> JobStatus:
    return JobStatus.model_validate_json(answer, extra="ignore")


def _events(response: httpx.Response) -> Iterator[bytes]:
    # Not `iter_lines`, which also splits at the Unicode line breaks that a name may hold.
    unread = b""
    for chunk in response.iter_bytes():
        *lines, unread = (unread + chunk).split(b"\n")
        yield from (line.removeprefix(b"data:") for line in lines if line.startswith(b"data:"))
