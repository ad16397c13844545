"""Jobs on a server: what `--server` and the public `Client` share."""

import json
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import httpx

from conceptviews.client.connection import Away, Connection, NotFound, download, upload
from conceptviews.client.outputs import JobFiles, digests_of_inputs
from conceptviews.client.staging import stage
from conceptviews.coordinator.embedded import Watcher
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.messages.base import Artifact, Job
from conceptviews_shared.messages.status import JobPage, JobStatus, StepStatus
from conceptviews_shared.settings import Settings


class Remote:
    """Answers are read with `extra="ignore"`, since a newer server may have more to say."""

    def __init__(self, server: str, token: str | None = None) -> None:
        if token is None and (configured := Settings().api_token):
            token = configured.get_secret_value()
        self._connection = Connection(server, token)
        self._submitted: set[str] = set()

    def run(self, job: Job, watch: Watcher, base: Path = Path()) -> JobFiles:
        return self.wait(self.submit(job, watch, base), watch)

    def submit(self, job: Job, watch: Watcher, base: Path = Path()) -> str:
        staged = stage(job, lambda file: self.upload(file, watch), base)
        body = staged.model_dump_json()
        # The key makes it safe to ask again when the answer was lost.
        headers = {"Content-Type": "application/json", "Idempotency-Key": secrets.token_hex(16)}
        answer = self._connection.fetch("POST", "/jobs", content=body, headers=headers)
        self._submitted.add(job_id := json.loads(answer)["id"])
        return job_id

    def upload(self, file: Path, watch: Watcher, name: str | None = None) -> Artifact:
        return upload(self._connection, file, watch, name or file.name)

    def delete(self, job_id: str) -> None:
        with suppress(NotFound):  # The answer to an earlier attempt may have been lost.
            self._connection.fetch("DELETE", _path(job_id))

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
        return JobFiles(
            list(job.files),
            lambda name: download(self._connection, _path(job_id, "files", name), job.files[name]),
            job.kind,
            self._inputs(job_id),
        )

    def _inputs(self, job_id: str) -> set[str]:
        with suppress(NotFound):  # An older server does not say.
            return digests_of_inputs(self._connection.fetch("GET", _path(job_id, "request")))
        return set()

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
