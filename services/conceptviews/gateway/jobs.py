"""Starting, following and ending jobs, and what a job may name on a server."""

import asyncio
import time
from collections.abc import AsyncIterable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse
from pydantic_core import PydanticSerializationError

from conceptviews.gateway import examples
from conceptviews.gateway.backend import Backend, TheBackend
from conceptviews.gateway.problems import documented
from conceptviews.registry import any_job
from conceptviews_shared.errors import BadInput, Unavailable, UnknownJob
from conceptviews_shared.messages.base import Artifact, Job
from conceptviews_shared.messages.sources import BucketPrefix, LocalPath, Resource, Upload
from conceptviews_shared.messages.status import JobPage, JobStatus
from conceptviews_shared.messages.views import NetworkInput
from conceptviews_shared.records import Record, nested
from conceptviews_shared.storage.job_records import JOB_ID
from conceptviews_shared.storage.store import ROOT, Store, artifact_key

MAX_JOB_BYTES = 16 * 2**20
# A sweep has thousands of steps. This keeps a page of the list to a few megabytes.
STEPS_A_PAGE = 10_000

if TYPE_CHECKING:
    AnyJob = Job
else:
    AnyJob = any_job()

routes = APIRouter(prefix="/jobs", tags=["jobs"])
JobId = Annotated[str, Path(alias="id", examples=[examples.JOB_ID])]


class Submitted(Record):
    id: str


@routes.post(
    "",
    status_code=202,
    summary="Start a job",
    max_body_size=MAX_JOB_BYTES,
    responses=examples.answer(202, {"id": examples.JOB_ID}) | documented(400, 409, 413, 422, 429),
)
def submit(
    job: Annotated[AnyJob, Body(openapi_examples=examples.JOBS)],
    backend: TheBackend,
    response: Response,
    key: Annotated[str | None, Header(alias="Idempotency-Key", max_length=255)] = None,
) -> Submitted:
    """A job names uploads, prefixes of the bucket and published models, and never a path.

    The same job with the same Idempotency-Key gets the same id, so it is safe to send again.
    """
    admit(job, backend)
    job_id = backend.coordinator.submit(job, key or None)
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return Submitted(id=job_id)


@routes.post(
    "/check",
    status_code=204,
    summary="Check a job's fields",
    max_body_size=MAX_JOB_BYTES,
    responses=documented(400, 413, 422),
)
def check_job(job: Annotated[AnyJob, Body(openapi_examples=examples.JOBS)]) -> None:
    """Starts nothing, and does not look for the job's uploads. So ask before you send them."""


@routes.get(
    "",
    summary="List jobs, newest first",
    responses=examples.answer(200, examples.JOB_LIST) | documented(422),
)
def list_jobs(
    backend: TheBackend,
    cursor: Annotated[str | None, Query(pattern=JOB_ID)] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    brief: Annotated[bool, Query(description="Leave `steps` and `files` empty.")] = False,
) -> JobPage:
    """For the following page, pass `next` as `cursor`. It is null on the last.

    A page of jobs with very many steps ends before `limit`.
    """
    page = backend.coordinator.jobs(cursor, limit)
    if brief:
        jobs = [job.model_copy(update={"files": {}}) for job in page.jobs]
        return JobPage(jobs=jobs, next=page.next)
    jobs, steps = [], 0
    for listed in page.jobs:
        if steps >= STEPS_A_PAGE:
            return JobPage(jobs=jobs, next=jobs[-1].id)
        with suppress(UnknownJob):  # Deleted since the listing.
            jobs.append(backend.coordinator.status(listed.id))
            steps += len(jobs[-1].steps)
    return JobPage(jobs=jobs, next=page.next)


@routes.get(
    "/{id}",
    summary="Read a job's state and steps",
    responses=examples.answer(200, examples.STATUS) | documented(404, 422),
)
def job_status(job_id: JobId, backend: TheBackend) -> JobStatus:
    """Steps appear as their inputs come to exist. `files` fills when the job succeeds."""
    return backend.coordinator.status(job_id)


@routes.get(
    "/{id}/request", summary="Read a job's inputs and options", responses=documented(404, 422)
)
def job_request(job_id: JobId, backend: TheBackend) -> dict[str, Any]:
    """The job as it was sent, with every default filled in. Change it, and send it again."""
    return backend.coordinator.request(job_id)


TheJob = Annotated[JobStatus, Depends(job_status)]


@routes.get(
    "/{id}/events",
    summary="Follow a job",
    response_class=EventSourceResponse,
    responses=documented(404, 422),
)
async def events(job: TheJob, request: Request, backend: TheBackend) -> AsyncIterable[JobStatus]:
    """Server-sent events, each the job's status, until it has ended.

    The first has every step so far, and each later one only the steps that changed: merge them by
    `key`. If the stream closes before the job has ended, open it again.
    """
    yield job
    began, took = time.monotonic(), 0.0
    with suppress(UnknownJob, Unavailable):
        while not job.ended and not request.app.state.stopping():
            await asyncio.sleep(_pause(time.monotonic() - began, took))
            asked = time.monotonic()
            before, job = job, await run_in_threadpool(backend.coordinator.status, job.id)
            known = {step.key: step for step in before.steps}
            changed = [step for step in job.steps if step != known.get(step.key)]
            took = time.monotonic() - asked
            if changed or job.state != before.state:
                yield job.model_copy(update={"steps": changed})


def _pause(followed: float, last_look: float) -> float:
    """Seconds until the next look at a job.

    A cached job ends within milliseconds, a long one needs four looks a second at most, and a
    sweep's thousands of steps should take no more than a tenth of a core.
    """
    return max(min(0.02 + followed / 2, 0.25), min(10 * last_look, 3))


@routes.post("/{id}/cancel", summary="Stop a job", responses=documented(404, 409, 422))
def cancel(job_id: JobId, backend: TheBackend) -> JobStatus:
    """Its running steps stop too. A job that has ended stays as it is."""
    return backend.coordinator.cancel(job_id)


@routes.delete(
    "/{id}", status_code=204, summary="Forget an ended job", responses=documented(404, 409, 422)
)
def delete(job_id: JobId, backend: TheBackend) -> None:
    """Its files stay in the store until `conceptviews gc` frees them."""
    backend.coordinator.delete(job_id)


def admit(job: Job, backend: Backend) -> None:
    """Raise BadInput unless the job can be run without reaching anything else on the server."""
    try:
        job.model_dump_json()
    except PydanticSerializationError as error:
        raise BadInput("the job holds text that is not valid Unicode") from error
    for part in nested(job):
        if isinstance(part, NetworkInput) and part.trust:
            raise BadInput("trust: a server never runs a model's own code; run this job locally")
        if isinstance(part, Resource):
            raise BadInput("a server cannot reach an object in the caller's memory")
        if isinstance(part, LocalPath):
            raise BadInput(
                f"{part.path}: a server opens no paths or URLs; "
                "send the file to POST /v1/artifacts and name that upload"
            )
        if isinstance(part, Upload):
            for artifact in (part.artifact, *(each.artifact for each in part.images)):
                _check_upload(artifact, part.name, backend.store)
        if isinstance(part, BucketPrefix):
            _check_prefix(part.prefix, has_bucket=backend.settings.s3_endpoint is not None)


def _check_upload(artifact: Artifact, name: str, store: Store) -> None:
    if not store.touch(key := artifact_key(artifact)):
        raise BadInput(f"{name}: the server has no such upload; upload it again")
    # Steps hold this size against their limits.
    if (size := store.size(key)) != artifact.size:
        raise BadInput(f"{name}: its size is {size}, not {artifact.size}")


def _check_prefix(prefix: str, *, has_bucket: bool) -> None:
    folders = prefix.replace("\\", "/").removesuffix("/").split("/")
    if not prefix.isprintable() or any(folder.strip() in ("", ".", "..") for folder in folders):
        raise BadInput(f"bucket:{prefix}: name a folder of the bucket, such as images/val")
    if folders[0].casefold() == ROOT:
        raise BadInput(f"bucket:{prefix}: this is where conceptviews keeps its own files")
    if not has_bucket:
        raise BadInput(f"bucket:{prefix}: this server has no bucket; upload the data")
