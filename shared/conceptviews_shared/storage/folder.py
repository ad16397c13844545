"""A store in a local folder."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.storage.disk import private_folder, replace_durably, unusable_home
from conceptviews_shared.storage.store import ROOT, Damaged, Entry, Store, artifact_key, describe

# Hashing a smaller file again costs next to nothing.
_REMEMBERED_BYTES = 2**20


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self.root = self.home
        self._verified: dict[str, tuple[int, int, int]] = {}

    def _file(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            raise BadInput(f"{key}: this lies outside the store")
        return self.root / key

    def _new_scratch(self) -> TemporaryDirectory[str]:
        # On the store's own file system, so that adopting a file is one atomic rename.
        parent = private_folder(self.root, ROOT) / "scratch"
        try:
            parent.mkdir(exist_ok=True)
            return TemporaryDirectory(dir=parent)
        except PermissionError as error:
            raise unusable_home(self.root, error) from error

    def adopt(self, artifact: Artifact, file: Path) -> None:
        if not self.reuse(artifact):
            version = _version(file)  # Renaming keeps it, so the file need not be hashed again.
            self._move_in(key := artifact_key(artifact), file)
            self._remember(key, version)

    def _move_in(self, key: str, file: Path) -> None:
        target = self._file(key)
        target.parent.mkdir(parents=True, exist_ok=True)
        replace_durably(file, target)

    def write(self, key: str, content: BinaryIO, size: int) -> None:
        with self.scratch() as folder:
            file = Path(folder, "value")
            with file.open("wb") as copy:
                shutil.copyfileobj(content, copy)
            self._move_in(key, file)

    def open(self, key: str) -> BinaryIO:
        return self._file(key).open("rb")

    def size(self, key: str) -> int:
        return self._file(key).stat().st_size

    def touch(self, key: str) -> bool:
        file = self._file(key)
        try:
            unchanged = key in self._verified and self._verified[key] == _version(file)
            os.utime(file)
            if unchanged:
                self._remember(key, _version(file))
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def delete(self, key: str) -> None:
        self._file(key).unlink(missing_ok=True)

    def entries(self, prefix: str) -> Iterator[Entry]:
        folders = os.walk(self._file(prefix), onerror=_raise_if_a_fault)
        files = (Path(folder, name) for folder, _, names in folders for name in names)
        for key in sorted(file.relative_to(self.root).as_posix() for file in files):
            try:
                stat = self._file(key).stat()
            except FileNotFoundError:  # Deleted since the listing.
                continue
            yield Entry(key, stat.st_size, datetime.fromtimestamp(stat.st_mtime, UTC))

    def holds(self, artifact: Artifact) -> bool:
        """A process hashes a large file once, and again only if it has changed."""
        file = self._file(key := artifact_key(artifact))
        with suppress(FileNotFoundError, NotADirectoryError):
            version = _version(file)
            if self._verified.get(key) == version or describe(file).digest == artifact.digest:
                self._remember(key, version)
                return version[0] == artifact.size
        return False

    def _remember(self, key: str, version: tuple[int, int, int]) -> None:
        if version[0] > _REMEMBERED_BYTES:
            self._verified[key] = version

    def path(self, artifact: Artifact) -> Path:
        if not self.holds(artifact):
            raise Damaged(artifact)
        return self._file(artifact_key(artifact))


def _version(file: Path) -> tuple[int, int, int]:
    stat = file.stat()
    return stat.st_size, stat.st_ino, stat.st_mtime_ns


def _raise_if_a_fault(error: OSError) -> None:
    """A folder may be gone or another user's. After a fault, `gc` would delete what is in use."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError | PermissionError):
        raise error
