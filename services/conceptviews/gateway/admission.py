"""What a job may name on a server: uploads, prefixes of the bucket, and published models."""

from pydantic_core import PydanticSerializationError

from conceptviews.gateway.backend import Backend
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact, Job
from conceptviews_shared.messages.resources import Resource
from conceptviews_shared.messages.sources import BucketPrefix, LocalPath, Upload
from conceptviews_shared.messages.views import NetworkInput
from conceptviews_shared.records import nested
from conceptviews_shared.storage.store import ROOT, Store, artifact_key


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
