"""A store in a local folder."""

import os
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.storage.store import ROOT, Entry, Store, artifact_key


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()

    def _file(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            raise BadInput(f"{key}: this lies outside the store")
        return self.root / key

    def scratch(self) -> TemporaryDirectory[str]:
        # On the store's own file system, so that adopting a file is one atomic rename.
        parent = self.root / ROOT / "scratch"
        try:
            parent.mkdir(parents=True, exist_ok=True)
            return TemporaryDirectory(dir=parent)
        except (NotADirectoryError, PermissionError) as error:
            raise BadInput(
                f"{self.root}: cannot keep the cache here ({error.strerror}); set CONCEPTVIEWS_HOME"
            ) from error

    def adopt(self, key: str, file: Path) -> None:
        target = self._file(key)
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)

    def write(self, key: str, content: BinaryIO, size: int) -> None:
        with self.scratch() as folder:
            file = Path(folder, "value")
            with file.open("wb") as copy:
                shutil.copyfileobj(content, copy)
            self.adopt(key, file)

    def open(self, key: str) -> BinaryIO:
        return self._file(key).open("rb")

    def size(self, key: str) -> int:
        return self._file(key).stat().st_size

    def touch(self, key: str) -> bool:
        try:
            os.utime(self._file(key))
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def delete(self, key: str) -> None:
        self._file(key).unlink(missing_ok=True)

    def entries(self, prefix: str) -> Iterator[Entry]:
        files = (file for file in self._file(prefix).rglob("*") if file.is_file())
        for key in sorted(file.relative_to(self.root).as_posix() for file in files):
            try:
                stat = self._file(key).stat()
            except FileNotFoundError:  # Deleted since the listing.
                continue
            yield Entry(key, stat.st_size, datetime.fromtimestamp(stat.st_mtime, UTC))

    def path(self, artifact: Artifact) -> Path:
        return self._file(artifact_key(artifact))
