"""Files on their way into the store, and the sizes that a zip file among them declares.

`zipfile` loads a whole directory before it gives the first entry, which for a million images is
more memory than a gateway has. So the directory is read here, as in PKWARE's APPNOTE, section 4.3.
"""

import hashlib
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Annotated, BinaryIO

import fastapi
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from conceptviews.gateway import examples
from conceptviews.gateway.backend import Backend, TheBackend
from conceptviews.gateway.problems import documented
from conceptviews_shared.files.archives import past_limits
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.records import Record
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import artifact_key

_BLOCK_BYTES = 2**20
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

routes = APIRouter(tags=["uploads"])
_ENTRY = struct.Struct("<4s20xL3H12x")  # Unpacked size; lengths of name, extra fields and comment.
_END = struct.Struct("<12xL6x")  # The directory's length.
_END_64 = struct.Struct("<4s36xQ8x4s16x")  # The same, with the locator that follows it.
_EXTRA_FIELD = struct.Struct("<2H")
_LONGEST_COMMENT = 0xFFFF
_SEE_ZIP64 = 0xFFFFFFFF


class Limits(Record):
    max_upload_bytes: int
    max_unpacked_bytes: int
    max_entries: int
    max_pixels: int
    max_queued_jobs: int
    has_bucket: bool
    """Whether a job may name a prefix of the server's bucket as its data."""


@routes.post(
    "/artifacts",
    status_code=201,
    summary="Upload a file",
    responses=examples.answer(201, examples.ARTIFACT) | documented(413, 415, 507),
    openapi_extra={"requestBody": {"content": _FILE}},
)
async def upload(request: Request, backend: TheBackend) -> Artifact:
    """The body is the file's bytes. Send a folder as a zip file. A job names what is returned."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise HTTPException(415, "send the file's bytes, not a form: curl -X POST -T FILE URL")
    # An artifact's key is its hash, so it waits on disk until its last byte is known.
    with backend.store.scratch() as folder:
        file = Path(folder, "upload")
        artifact = await _receive(request, file, backend.settings.max_upload_bytes)
        await run_in_threadpool(_keep, backend, artifact, file)
    return artifact


@routes.head(
    "/artifacts/{digest}",
    summary="Ask whether a file is here already",
    response_class=Response,
    responses={200: {"description": "It is here."}, 404: {"description": "It is not."}}
    | documented(422),
)
def has_upload(
    digest: Annotated[str, fastapi.Path(pattern=r"^[0-9a-f]{64}$", examples=[examples.DIGEST])],
    backend: TheBackend,
    size: Annotated[int | None, fastapi.Query(ge=0)] = None,
) -> Response:
    """`digest` is the SHA-256 of the file. With its `size`, a damaged copy counts as none."""
    store, artifact = backend.store, Artifact(digest=digest, size=size or 0)
    found = store.touch(artifact_key(artifact)) if size is None else store.reuse(artifact)
    return Response(status_code=200 if found else 404)


@routes.get("/limits", summary="Read the limits on uploads and jobs")
async def limits(backend: TheBackend) -> Limits:
    limits = backend.settings.model_dump(include=set(Limits.model_fields))
    return Limits(**limits, has_bucket=backend.settings.s3_endpoint is not None)


async def _receive(request: Request, file: Path, limit: int) -> Artifact:
    """Write the request's body to a file, a block at a time and outside the event loop."""
    too_large = HTTPException(413, f"an upload may hold {limit:,} bytes at most")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    digest, block, size = hashlib.sha256(), bytearray(), 0

    def write_block() -> None:
        digest.update(block)
        content.write(block)
        block.clear()

    with file.open("wb") as content:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > limit:
                raise too_large
            block += chunk
            if len(block) >= _BLOCK_BYTES:
                await run_in_threadpool(write_block)
        await run_in_threadpool(write_block)
    return Artifact(digest=digest.hexdigest(), size=size)


def _keep(backend: Backend, artifact: Artifact, file: Path) -> None:
    try:
        _check_zip(file, artifact.size, backend.settings)
        backend.store.adopt(artifact, file)
    finally:
        file.unlink(missing_ok=True)  # Here, as removing a large file would stall the event loop.


def _check_zip(file: Path, size: int, settings: Settings) -> None:
    """A tar has no directory, and is held to the same limits by the step that unpacks it."""
    with file.open("rb") as content:
        for entries, unpacked in enumerate(accumulate(unpacked_sizes(content)), 1):
            if cause := past_limits(
                settings, entries=entries, unpacked_bytes=unpacked, packed_bytes=size
            ):
                raise HTTPException(413, f"the zip file is too large: {cause}")


def unpacked_sizes(file: BinaryIO) -> Iterator[int]:
    """Each entry's size. It stops where the file is damaged or no zip, which its job will say."""
    with suppress(struct.error):
        if file.read(4) != b"PK\x03\x04" or (start := _directory_start(file)) < 0:
            return
        file.seek(start)
        while True:
            signature, size, name, extra, comment = _ENTRY.unpack(file.read(_ENTRY.size))
            if signature != b"PK\x01\x02":
                return
            rest = file.read(name + extra + comment)
            yield _zip64_size(rest[name : name + extra]) if size == _SEE_ZIP64 else size


def _directory_start(file: BinaryIO) -> int:
    """Negative if there is none."""
    file_size = file.seek(0, os.SEEK_END)
    offset = file.seek(max(0, file_size - _END_64.size - _END.size - _LONGEST_COMMENT))
    tail = file.read()
    if (end := tail.rfind(b"PK\x05\x06", 0, len(tail) - _END.size + 4)) < 0:
        return -1
    if (end_64 := end - _END_64.size) >= 0:
        signature, length, locator = _END_64.unpack_from(tail, end_64)
        if (signature, locator) == (b"PK\x06\x06", b"PK\x06\x07"):
            return offset + end_64 - length
    return offset + end - _END.unpack_from(tail, end)[0]


def _zip64_size(extra: bytes) -> int:
    at = 0
    while True:
        tag, length = _EXTRA_FIELD.unpack_from(extra, at)
        at += _EXTRA_FIELD.size
        if tag == 1:
            return struct.unpack_from("<Q", extra, at)[0]
        at += length
