"""Jobs on a server: what `--server` and the public `Client` share."""

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO
from urllib.parse import quote

import httpx

from conceptviews.api.connection import Away, Connection, NotFound
from conceptviews.api.job_files import JobFiles
from conceptviews.api.staging import stage
from conceptviews.coordinator.embedded import Watcher
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.jobs import Job
from conceptviews_shared.messages.status import JobPage, JobStatus, StepStatus
from conceptviews_shared.runtime.settings import Settings
from conceptviews_shared.storage.store import describe

_BLOCK_BYTES = 2**20
# After an upload's last byte, a gateway copies all of it to S3 before it answers.
_UPLOAD_TIMEOUT = httpx.Timeout(60, connect=10, read=6 * 3600)


class Remote:
    """Answers are read with `extra="ignore"`, since a newer server may have more to say."""

    def __init__(self, server: str, token: str | None = None) -> None:
        if token is None and (configured := Settings().api_token):
            token = configured.get_secret_value()
        self._connection = Connection(server, token)
        self._submitted: set[str] = set()

    def run(self, job: Job, watch: Watcher, base: Path = Path()) -> JobFiles:
        return self.wait(self.submit(job, base), watch)

    def submit(self, job: Job, base: Path = Path()) -> str:
        body = stage(job, self._upload, base).model_dump_json()
        # The key makes it safe to ask again when the answer was lost.
        headers = {"Content-Type": "application/json", "Idempotency-Key": secrets.token_hex(16)}
        answer = self._connection.fetch("POST", "/jobs", content=body, headers=headers)
        self._submitted.add(job_id := json.loads(answer)["id"])
        return job_id

    def status(self, job_id: str) -> JobStatus:
        return _status(self._connection.fetch("GET", _path(job_id)))

    def cancel(self, job_id: str) -> JobStatus:
        return _status(self._connection.fetch("POST", _path(job_id, "cancel")))

    def jobs(self) -> Iterator[JobStatus]:
        query: dict[str, str] | None = {}
        while query is not None:
            answer = self._connection.fetch("GET", "/jobs", params=query)
            page = JobPage.model_validate_json(answer, extra="ignore")
            yield from page.jobs
            query = {"cursor": page.next} if page.next else None

    def wait(self, job_id: str, watch: Watcher) -> JobFiles:
        try:
            job = self._connection.persist(lambda: self._follow(job_id, watch))
        except KeyboardInterrupt:
            if job_id in self._submitted:
                with suppress(Away), self._connection.stream("POST", _path(job_id, "cancel")):
                    pass
            raise
        if job.state == "cancelled":
            raise JobFailed(f"job {job_id} was cancelled")
        if job.state == "failed":
            raise (BadInput if job.bad_input else JobFailed)(job.error)
        return JobFiles(list(job.files), lambda name: self._download(job, name))

    def _follow(self, job_id: str, watch: Watcher) -> JobStatus:
        steps: dict[str, StepStatus] = {}
        with self._connection.stream("GET", _path(job_id, "events")) as response:
            for event in _events(response):
                job = _status(event)
                steps.update((step.key, step) for step in job.steps)
                watch(list(steps.values()))
                if job.ended:
                    return job
        raise Away("it closed the stream of events")

    @cached_property
    def _max_upload_bytes(self) -> int:
        try:
            return json.loads(self._connection.fetch("GET", "/limits"))["max_upload_bytes"]
        except (NotFound, json.JSONDecodeError) as error:
            raise BadInput(f"{self._connection.server}: not a conceptviews server") from error

    def _upload(self, file: Path) -> Artifact:
        if (size := file.stat().st_size) > (limit := self._max_upload_bytes):
            raise BadInput(f"{file}: its {size:,} bytes are over the server's limit of {limit:,}")
        artifact = describe(file)
        with suppress(NotFound):
            self._connection.fetch("HEAD", f"/artifacts/{artifact.digest}")
            return artifact

        def send() -> Artifact:
            with file.open("rb") as content:
                blocks = iter(lambda: content.read(_BLOCK_BYTES), b"")
                with self._connection.stream(
                    "POST", "/artifacts", content=blocks, timeout=_UPLOAD_TIMEOUT
                ) as response:
                    return Artifact.model_validate_json(response.read(), extra="ignore")

        return self._connection.persist(send)

    @contextmanager
    def _download(self, job: JobStatus, name: str) -> Iterator[BinaryIO]:
        """Through a temporary file, so that a broken transfer can start again."""

        def receive() -> str:
            content.seek(0)
            content.truncate()
            digest = hashlib.sha256()
            with self._connection.stream("GET", _path(job.id, "files", name)) as response:
                for block in response.iter_bytes():
                    digest.update(block)
                    content.write(block)
            return digest.hexdigest()

        with TemporaryFile() as content:
            if self._connection.persist(receive) != job.files[name].digest:
                raise JobFailed(f"{name}: the server sent other bytes than the job stored")
            content.seek(0)
            yield content


def _path(job_id: str, *rest: str) -> str:
    return "/".join(["/jobs", quote(job_id, safe=""), *map(quote, rest)])


def _status(answer: bytes) -> JobStatus:
    return JobStatus.model_validate_json(answer, extra="ignore")


def _events(response: httpx.Response) -> Iterator[bytes]:
    # Not `iter_lines`, which also splits at the Unicode line breaks that a name may hold.
    unread = b""
    for chunk in response.iter_bytes():
        *lines, unread = (unread + chunk).split(b"\n")
        yield from (line.removeprefix(b"data:") for line in lines if line.startswith(b"data:"))
