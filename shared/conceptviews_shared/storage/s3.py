"""A store in a bucket of MinIO or any other S3, with local copies of its artifacts."""

import fcntl
import io
import os
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import urllib3
from minio import Minio
from minio.credentials import Credentials, IamAwsProvider, Provider, StaticProvider
from minio.error import MinioException, S3Error

from conceptviews_shared.errors import BadInput, DiskFull, Unavailable
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.disk import private_folder
from conceptviews_shared.storage.store import ROOT, Entry, Store, describe

# S3 renews an object's time only by copying it, which takes minutes for a data set.
# An empty object under this prefix stands for "the key that follows was used now".
_USED = f"{ROOT}/used/"
_PART_BYTES = 8 * 2**20
_MAX_PARTS = 10_000
_BUFFER_BYTES = 2**20
_RESUMES = 5
_ENDPOINT = re.compile(r"(?P<scheme>https?)://(?P<address>([\w.-]+|\[[\w:]+\])(:\d{1,5})?)/?")
_BUCKET = re.compile(r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]")
_REGION = re.compile(r"[a-zA-Z0-9]([\w-]{0,61}[a-zA-Z0-9])?", re.ASCII)
_BAD_NAME = ("XMinioInvalidObjectName", "XMinioInvalidResourceName", "KeyTooLongError")
_REFUSED = ("AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch")
_FULL = ("XMinioStorageFull", "XMinioAdminBucketQuotaExceeded", "QuotaExceeded")
_KEYS_REFUSED = "check CONCEPTVIEWS_S3_ACCESS_KEY and CONCEPTVIEWS_S3_SECRET_KEY"
_ROLE_REFUSED = "check what this machine's role may do"


class S3Store(Store):
    """Raises `Unavailable` when S3 is away: after about a minute if `patient`, else at once."""

    def __init__(self, settings: Settings, patient: bool) -> None:
        super().__init__(settings.home)
        url = _ENDPOINT.fullmatch(settings.s3_endpoint or "")
        if not url:
            raise BadInput("CONCEPTVIEWS_S3_ENDPOINT: give a URL such as http://localhost:9000")
        if not _BUCKET.fullmatch(settings.s3_bucket):
            raise BadInput("CONCEPTVIEWS_S3_BUCKET: give 3 to 63 of a-z, 0-9, dots and hyphens")
        if not _REGION.fullmatch(settings.s3_region or "auto"):
            raise BadInput("CONCEPTVIEWS_S3_REGION: give a name such as eu-central-1")
        retry = urllib3.Retry(
            total=60 if patient else 5,
            connect=None if patient else 1,
            read=None if patient else 1,
            backoff_factor=0.2,
            backoff_max=1,
            # R2 and Google Cloud Storage answer 429 to a second write of a key within a second.
            status_forcelist=[429, 500, 502, 503, 504],
            allowed_methods=None,
        )
        timeout = urllib3.Timeout(connect=3, read=60 if patient else 10)
        self._client = Minio(
            endpoint=url["address"],
            credentials=_keys(settings),
            region=settings.s3_region,
            secure=url["scheme"] == "https",
            http_client=urllib3.PoolManager(maxsize=40, retries=retry, timeout=timeout),
        )
        self._bucket = settings.s3_bucket
        self._refused = _ROLE_REFUSED if settings.s3_role else _KEYS_REFUSED
        self._bucket_exists = False
        self._copies = LocalCopies(self.home, settings.cache_bytes)

    @contextmanager
    def _asking_for(self, key: str) -> Iterator[None]:
        """Give the client's errors the types that a folder's would have."""
        if key.startswith("/") or ".." in key.split("/"):
            raise BadInput(f"{key}: this lies outside the store")
        try:
            if not self._bucket_exists:
                self._create_bucket()
            yield
        except S3Error as error:
            if error.code == "NoSuchKey":
                raise FileNotFoundError(key) from error
            if error.code in _BAD_NAME:
                raise BadInput(f"{key}: S3 allows no such name") from error
            answer = f"the S3 bucket {self._bucket} answered {error.code}"
            if error.code == "NoSuchBucket":  # It was removed. The next request makes it again.
                self._bucket_exists = False
                raise Unavailable(answer) from error
            if error.code in _REFUSED:
                answer += f"; {self._refused}"
            if error.code in _FULL:
                raise DiskFull(f"{answer}: it is full; run `conceptviews gc`") from error
            raise OSError(answer) from error
        except (urllib3.exceptions.HTTPError, MinioException) as error:
            raise Unavailable("no S3 store answers at CONCEPTVIEWS_S3_ENDPOINT") from error

    def _create_bucket(self) -> None:
        if not self._client.bucket_exists(self._bucket):
            try:
                self._client.make_bucket(self._bucket)
            except S3Error as error:
                if error.code != "BucketAlreadyOwnedByYou":  # Processes start at the same time.
                    raise
        self._bucket_exists = True

    def write(self, key: str, content: BinaryIO, size: int) -> None:
        with self._asking_for(key):
            self._client.put_object(
                self._bucket,
                key,
                content,
                size,
                part_size=max(_PART_BYTES, -(-size // _MAX_PARTS)),
                num_parallel_uploads=1,  # So that memory holds one part.
            )

    def open(self, key: str) -> BinaryIO:
        def request(headers: dict[str, Any]) -> urllib3.BaseHTTPResponse:
            with self._asking_for(key):
                return self._client.get_object(self._bucket, key, request_headers=headers)

        return io.BufferedReader(_Download(request))

    def size(self, key: str) -> int:
        with self._asking_for(key):
            return self._client.stat_object(self._bucket, key).size or 0

    def touch(self, key: str) -> bool:
        try:
            self.size(key)
        except FileNotFoundError:
            return False
        self.write_bytes(_USED + key, b"")
        return True

    def delete(self, key: str) -> None:
        for each in (key, _USED + key):
            # Google Cloud Storage answers 404 where S3 answers that all is well.
            with suppress(FileNotFoundError), self._asking_for(each):
                self._client.remove_object(self._bucket, each)

    def entries(self, prefix: str) -> Iterator[Entry]:
        folder = f"{PurePosixPath(prefix)}/".removeprefix("./")
        with self._asking_for(folder):
            used = {entry.key: entry.modified for entry in self._list(_USED + folder)}
            for entry in self._list(folder):
                if not entry.key.startswith(_USED):
                    modified = max(entry.modified, used.get(_USED + entry.key, entry.modified))
                    yield Entry(entry.key, entry.size, modified)

    def _list(self, folder: str) -> Iterator[Entry]:
        for found in self._client.list_objects(self._bucket, folder, recursive=True):
            if found.object_name and found.last_modified and not found.is_dir:
                yield Entry(found.object_name, found.size or 0, found.last_modified)

    def path(self, artifact: Artifact) -> Path:
        def download(file: Path) -> None:
            with file.open("wb") as copy:
                copy.writelines(self.blocks(artifact))

        return self._copies.path(artifact.digest, artifact.size, download)

    def release_paths(self) -> None:
        self._copies.release()

    def _new_scratch(self) -> TemporaryDirectory[str]:
        return self._copies.scratch()


def _keys(settings: Settings) -> Provider:
    if settings.s3_role:
        return _RoleKeys()
    if not settings.s3_access_key or not settings.s3_secret_key:
        raise BadInput(
            "set CONCEPTVIEWS_S3_ACCESS_KEY and CONCEPTVIEWS_S3_SECRET_KEY too, "
            "or on AWS CONCEPTVIEWS_S3_ROLE=true"
        )
    return StaticProvider(settings.s3_access_key, settings.s3_secret_key.get_secret_value())


class _RoleKeys(IamAwsProvider):
    """The keys of the pod's, task's or instance's role, fetched again before they expire."""

    def __init__(self) -> None:
        super().__init__(http_client=urllib3.PoolManager(retries=2, timeout=5))

    def retrieve(self) -> Credentials:
        try:
            return super().retrieve()
        except (ValueError, urllib3.exceptions.HTTPError) as error:
            raise Unavailable(f"CONCEPTVIEWS_S3_ROLE: the role gave no keys: {error}") from error


class _Download(io.RawIOBase):
    """An object's bytes. Where the connection breaks, it asks for the rest of the same version."""

    def __init__(self, request: Callable[[dict[str, Any]], urllib3.BaseHTTPResponse]) -> None:
        self._request = request
        self._position = 0
        self._response = request({})
        self._version = self._response.headers["ETag"]

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(_BUFFER_BYTES), b""))

    def readinto(self, buffer: Any) -> int:
        for _ in range(_RESUMES):
            with suppress(urllib3.exceptions.HTTPError):
                count = self._response.readinto(buffer)
                self._position += count
                return count
            rest = {"Range": f"bytes={self._position}-", "If-Match": self._version}
            self._response = self._request(rest)
        raise Unavailable("the S3 store keeps breaking off a download")

    def close(self) -> None:
        if hasattr(self, "_response"):
            self._response.close()
            self._response.release_conn()
        super().close()


# A folder is made first and locked second, so a young one may be unlocked and yet alive.
_TIME_TO_LOCK_SECONDS = 60
# Listing many small copies costs more than a small step, so a process may add this much unchecked.
_UNCHECKED_SHARE = 0.001


class LocalCopies:
    """Artifacts of a remote store as local files, shared by the processes of one machine.

    Each process has a folder of its own, which it keeps locked. A copy in use has a hard link
    there, so no other process can evict it, and what a killed process leaves has a free lock.
    """

    def __init__(self, home: Path, max_bytes: int) -> None:
        self._home = home
        self._copies = home / ROOT / "s3" / "copies"
        self._processes = home / ROOT / "s3" / "processes"
        self._max_bytes = max_bytes
        self._unchecked_bytes = max_bytes
        self._own: TemporaryDirectory[str] | None = None
        self._making_own = threading.Lock()

    def scratch(self) -> TemporaryDirectory[str]:
        own = self._own_folder()
        for folder in self._processes.iterdir():
            _remove_if_abandoned(folder)
        return TemporaryDirectory(dir=own)

    def path(self, digest: str, size: int, download: Callable[[Path], None]) -> Path:
        """The copy of an artifact, which stays until `release`."""
        in_use = self._own_folder() / "in-use" / digest
        in_use.parent.mkdir(exist_ok=True)
        with suppress(FileExistsError, FileNotFoundError):
            in_use.hardlink_to(self._copies / digest)
            if describe(in_use).digest != digest:
                in_use.unlink()
                (self._copies / digest).unlink()
        if not in_use.exists():
            self._make_room(size)
            with self.scratch() as folder:
                download(draft := Path(folder, digest))
                with suppress(FileExistsError):  # Another process was quicker.
                    (self._copies / digest).hardlink_to(draft)
                draft.replace(in_use)
        os.utime(in_use)
        return in_use

    def release(self) -> None:
        """Let go of every path handed out so far."""
        shutil.rmtree(self._own_folder() / "in-use", ignore_errors=True)
        self._make_room(0)

    def _make_room(self, size: int) -> None:
        """Remove copies that nobody uses, the least recently used first."""
        self._unchecked_bytes += size
        if self._unchecked_bytes < self._max_bytes * _UNCHECKED_SHARE:
            return
        copies = []
        for copy in os.scandir(self._copies):
            with suppress(FileNotFoundError):
                copies.append((copy.stat(), copy.path))
        total = size + sum(stat.st_size for stat, _ in copies)
        for stat, path in sorted(copies, key=lambda copy: copy[0].st_mtime_ns):
            if total > self._max_bytes and stat.st_nlink == 1:
                Path(path).unlink(missing_ok=True)
                total -= stat.st_size
        if total <= self._max_bytes:
            self._unchecked_bytes = 0

    def _own_folder(self) -> Path:
        with self._making_own:
            # It is a cache, so its owner may clear it at any time.
            private_folder(self._home, ROOT)
            self._copies.mkdir(parents=True, exist_ok=True)
            if self._own is None or not Path(self._own.name).exists():
                self._processes.mkdir(exist_ok=True)
                self._own = TemporaryDirectory(dir=self._processes)
                fcntl.flock(os.open(self._own.name, os.O_RDONLY), fcntl.LOCK_EX)
            return Path(self._own.name)


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(FileNotFoundError, BlockingIOError):
        if time.time() - folder.stat().st_mtime > _TIME_TO_LOCK_SECONDS:
            lock = os.open(folder, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder, ignore_errors=True)
            finally:
                os.close(lock)
