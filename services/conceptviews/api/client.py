"""The Python client of a conceptviews server."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from conceptviews.client.outputs import OutputFolder
from conceptviews.client.progress import progress_bars
from conceptviews.client.remote import Remote, job_path, status_of
from conceptviews.registry import parse_job
from conceptviews_shared.messages.status import JobPage, JobStatus


class Client:
    """Runs jobs on the server at the URL `server`, and rides out its restarts.

    `token` defaults to `CONCEPTVIEWS_API_TOKEN`, and then to the token that your own `serve` made
    on this machine.

    Methods raise `BadInput` for what the caller can mend, and `JobFailed` otherwise.

        client = Client("http://localhost:8000")
        job = client.submit({"kind": "analyze", "views": ["tanh.npz", "relu.npz"]})
        result = client.wait(job)
        client.save(job, "out")
    """

    def __init__(self, server: str, *, token: str | None = None) -> None:
        self._remote = Remote(server, token)

    def submit(self, job: Mapping[str, Any], *, progress: bool = True) -> str:
        """Start a job, given as in a job file, and return its id.

        The local files and folders that it names are uploaded, unless the server has them.
        """
        with progress_bars(progress) as watch:
            return self._remote.submit(parse_job(dict(job)), watch)

    def status(self, job_id: str) -> JobStatus:
        """The job's `state`, `error`, `steps` and `files`, as `GET /v1/jobs/{id}` gives them."""
        return status_of(self._remote.fetch("GET", job_path(job_id)))

    def wait(self, job_id: str, *, progress: bool = True) -> dict[str, Any]:
        """Follow a job to its end, and return its `result.json`.

        Ctrl-C cancels the job if this client submitted it.
        """
        with progress_bars(progress) as watch:
            return self._remote.wait(job_id, watch).result()

    def save(self, job_id: str, folder: str | os.PathLike[str]) -> None:
        """Wait for a job, and write its files into `folder`."""
        OutputFolder(Path(folder)).check("result.json")
        self._remote.wait(job_id, lambda _: None).save(Path(folder))

    def cancel(self, job_id: str) -> JobStatus:
        """Stop a job. One that has ended stays as it is."""
        return status_of(self._remote.fetch("POST", job_path(job_id, "cancel")))

    def jobs(self) -> Iterator[JobStatus]:
        """The status of every job on the server, newest first."""
        query: dict[str, str] | None = {}
        while query is not None:
            answer = self._remote.fetch("GET", "/jobs", params=query)
            page = JobPage.model_validate_json(answer, extra="ignore")
            yield from page.jobs
            query = {"cursor": page.next} if page.next else None
