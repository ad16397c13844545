"""Artifacts of a remote store as local files, shared by the processes of one machine.

Each process has a folder of its own, which it keeps locked. A copy in use has a hard link there,
so no other process can evict it, and whatever a killed process leaves is found by its free lock.
"""

import fcntl
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from conceptviews_shared.storage.disk import private_folder
from conceptviews_shared.storage.store import ROOT, describe

# A folder is made first and locked second, so a young one may be unlocked and yet alive.
_TIME_TO_LOCK_SECONDS = 60
# Listing many small copies costs more than a small step, so a process may add this much unchecked.
_UNCHECKED_SHARE = 0.001


class LocalCopies:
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
