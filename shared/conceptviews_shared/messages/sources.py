"""Where a job's inputs come from: files, buckets, published models and the caller's memory."""

import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SerializationInfo, field_serializer
from pydantic.json_schema import SkipJsonSchema

from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import FOR_KEY, Artifact
from conceptviews_shared.published import PUBLISHED_NAME, PUBLISHERS, Published, names_a_model
from conceptviews_shared.records import Record

RESOURCE_FIELD = '"in_memory":'
"""What the JSON of a message has if it holds a resource, at any depth."""
_LENT: dict[str, Any] = {}


class Resource(Record):
    """Stands for such an object in a job or a step. A step that holds one runs in that process."""

    in_memory: str
    """A random name. The object may change unseen, so no later job reuses such a step."""

    @property
    def value(self) -> Any:
        if self.in_memory not in _LENT:
            raise BadInput("an object in memory can only be used by the process that has it")
        return _LENT[self.in_memory]


@contextmanager
def lend(value: object) -> Iterator[Resource]:
    """Let steps in this process use `value`, while the context lasts."""
    resource = Resource(in_memory=secrets.token_hex(16))
    _LENT[resource.in_memory] = value
    try:
        yield resource
    finally:
        del _LENT[resource.in_memory]


class PackedImages(Record):
    """A run of a data set's images: a zip file of them, in their order."""

    artifact: Artifact
    count: int = Field(ge=1)


class Upload(Record):
    """A user's file or folder in the store."""

    name: str = Field(min_length=1, max_length=4096)
    """The path as the user gave it, for error messages. It is never opened."""
    artifact: Artifact
    folder: bool = False
    """Whether the artifact is a folder's content, packed as a zip file."""
    images: tuple[PackedImages, ...] = Field(default=(), exclude_if=lambda images: not images)
    """The images of a data set whose artifact only names them: a table, or empty files."""

    @property
    def filename(self) -> str:
        """The only part of `name` that a step's output may depend on."""
        return PurePosixPath(self.name).name

    @field_serializer("name")
    def _same_key_in_any_folder(self, name: str, info: SerializationInfo) -> str:
        return self.filename if info.context == FOR_KEY else name


class LocalPath(Record):
    """A path on the user's machine. It becomes an `Upload` before the job starts."""

    path: str = Field(min_length=1)
    is_data: bool = Field(default=False, exclude=True)
    """Then its images are staged in shards."""


class BucketPrefix(Record):
    """The objects under one prefix of the configured bucket."""

    prefix: str = Field(min_length=1, max_length=1024)
    as_of: float = Field(default_factory=time.time)
    """When the job was made. Without it, a listing would be reused after the bucket changed."""

    @property
    def name(self) -> str:
        return f"bucket:{self.prefix}"


class Batches(Record):
    """A Dataset or a DataLoader in the caller's process."""

    batches: Resource


class OpenedData(Record):
    """Data that the caller has opened, to run a model on without copying it into the store."""

    name: str
    opened: Resource


def _spelled_out(source: Any, *, published: bool = False, data: bool = False) -> Any:
    """Let people write a source as they do on the command line."""
    if isinstance(source, dict | Record):
        return source
    if isinstance(source, str):
        if published and names_a_model(source):
            if source.startswith(PUBLISHERS) and not re.fullmatch(PUBLISHED_NAME, source):
                raise ValueError(
                    f"{source!r} should be keras:NAME or hf:OWNER/NAME[@REVISION], "
                    "or timm:NAME or torchvision:NAME"
                )
            return {"model": source}
        if data and source.startswith("bucket:"):
            return {"prefix": source.removeprefix("bucket:")}
    path = os.fspath(source) if isinstance(source, os.PathLike) else source
    if not isinstance(path, str) or not path or "\0" in path:
        raise ValueError("give the path of a file or folder")
    return {"path": path, "is_data": data}


# The schema is the server's, which refuses paths and objects in memory.
_Local = SkipJsonSchema[LocalPath]
_as_model = BeforeValidator(partial(_spelled_out, published=True))
_as_data = BeforeValidator(partial(_spelled_out, data=True))
File = Annotated[Upload | _Local, BeforeValidator(_spelled_out)]
ModelSource = Annotated[Upload | Published | _Local, _as_model]
AnyModel = Annotated[Upload | Published | _Local | SkipJsonSchema[Resource], _as_model]
DataSource = Annotated[Upload | BucketPrefix | _Local, _as_data]
AnyData = Annotated[Upload | BucketPrefix | _Local | SkipJsonSchema[Batches], _as_data]


def uploaded(source: Record) -> Upload:
    """Narrow a staged job's `File` to the `Upload` that it is by then."""
    assert isinstance(source, Upload), "a job is staged before it is planned"
    return source


def staged(data: Record | None) -> Upload | BucketPrefix:
    """As `uploaded`, for a `DataSource`."""
    assert isinstance(data, Upload | BucketPrefix), "a job is staged before it is planned"
    return data
