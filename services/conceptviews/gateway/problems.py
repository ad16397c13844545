"""Every refusal is a status and `{"detail": "the cause"}`."""

import json
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect

from conceptviews.registry import job_types
from conceptviews_shared.errors import (
    BadInput,
    Conflict,
    DiskFull,
    QueueFull,
    Unavailable,
    UnknownJob,
)
from conceptviews_shared.validation import field_errors

_MEANINGS = {
    400: "The body could not be read.",
    401: "The token is missing or wrong.",
    403: "The request came from another site's page.",
    404: "There is no such thing.",
    409: "This does not fit the job's state, or its Idempotency-Key.",
    413: "The body, or the zip file in it, is past a limit.",
    415: "The body is a form. Send the file's bytes alone.",
    422: "The request is not valid.",
    429: "The queue is full. Try again later.",
    503: "Redis or the store is away. Try again later.",
    507: "The server's disk is full.",
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "30"},
    503: {"Retry-After": "5"},
}
_STATUS_OF: dict[type[Exception], int] = {
    ClientDisconnect: 400,
    UnknownJob: 404,
    Conflict: 409,
    BadInput: 422,
    RequestValidationError: 422,
    QueueFull: 429,
    Unavailable: 503,
    DiskFull: 507,
}
_PROBLEM = {
    "title": "Problem",
    "type": "object",
    "properties": {"detail": {"type": "string", "examples": ["a model needs data to run on"]}},
    "required": ["detail"],
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's refusals, for OpenAPI."""
    content = {"application/json": {"schema": _PROBLEM}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def problem(status: int, detail: str) -> Response:
    # As ASCII, since the detail may quote text that is not valid Unicode.
    body = json.dumps({"detail": detail})
    return Response(body, status, _HEADERS.get(status), media_type="application/json")


def answer_errors(app: FastAPI) -> None:
    async def answer(_: Request, error: Exception) -> Response:
        status = next(code for kind, code in _STATUS_OF.items() if isinstance(error, kind))
        return problem(status, _cause(error) or _MEANINGS[status])

    for kind in _STATUS_OF:
        app.add_exception_handler(kind, answer)


def _cause(error: Exception) -> str:
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):
            return "send the job as JSON, with Content-Type: application/json"
        if (first := error.errors()[0])["type"] == "json_invalid":
            return f"the body is not JSON: {first['ctx']['error']} at character {first['loc'][-1]}"
        # Each location starts with the part of the request: body, query, path or header.
        errors = (each | {"loc": each["loc"][1:]} for each in error.errors())
        return "; ".join(map(str, field_errors(errors, job_types())))
    if isinstance(error, DiskFull):
        return f"on the server, {error}"
    return "there is no job with this id" if isinstance(error, UnknownJob) else str(error)
