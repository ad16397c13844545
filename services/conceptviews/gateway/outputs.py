"""A finished job's files."""

from itertools import chain
from pathlib import PurePosixPath
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path
from fastapi.responses import StreamingResponse

from conceptviews.gateway.backend import TheBackend
from conceptviews.gateway.jobs import TheJob
from conceptviews.gateway.problems import documented
from conceptviews_shared.errors import Conflict
from conceptviews_shared.storage.store import Damaged

_MEDIA_TYPES = {
    ".csv": "text/csv",
    ".html": "text/html",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}
# Outputs are made from users' files. The sandbox gives each an origin of its own, with no cookie
# and no way into the API, while a report's own scripts still run.
_SANDBOX = (
    "sandbox allow-scripts allow-downloads; default-src 'none'; img-src data: blob:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'; frame-ancestors 'none'"
)

routes = APIRouter(
    prefix="/jobs/{id}",
    tags=["outputs"],
    default_response_class=StreamingResponse,
    responses=documented(404, 409, 422),
)


def _gives(media_type: str, schema: dict[str, str]) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {"schema": schema}}}}


@routes.get(
    "/result", summary="Get result.json", responses=_gives("application/json", {"type": "object"})
)
def result(job: TheJob, backend: TheBackend) -> StreamingResponse:
    return file(job, "result.json", backend)


@routes.get("/report", summary="Get report.html", responses=_gives("text/html", {"type": "string"}))
def report(job: TheJob, backend: TheBackend) -> StreamingResponse:
    return file(job, "report.html", backend)


@routes.get(
    "/files/{name:path}",
    summary="Get any of a job's files",
    responses=_gives("*/*", {"type": "string", "format": "binary"}),
)
def file(
    job: TheJob, name: Annotated[str, Path(examples=["resnet18/view.npz"])], backend: TheBackend
) -> StreamingResponse:
    """`name` is a key of the job's `files`."""
    if job.state != "succeeded":
        raise Conflict(f"this job has no files: its state is {job.state}")
    if name not in job.files:
        raise HTTPException(404, "this job has no such file")
    blocks = backend.store.blocks(job.files[name])
    try:
        first = next(blocks)  # While a failure can still set the status.
    except Damaged as error:
        raise HTTPException(
            404, "this file is gone from the store, or damaged; run the job again"
        ) from error
    return StreamingResponse(
        chain([first], blocks),
        media_type=_MEDIA_TYPES.get(PurePosixPath(name).suffix, "application/octet-stream"),
        headers={"Content-Length": str(job.files[name].size), "Content-Security-Policy": _SANDBOX},
    )
