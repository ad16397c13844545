"""Which server runs which job, where several without Redis share a folder.

Each keeps a folder of its own locked, with an empty file for every job that it has taken on.
The system frees the lock when the server dies, and with it the jobs.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class Ownership:
    def __init__(self, servers: Path) -> None:
        self._servers = servers
        with self._alone():
            self._own = Path(tempfile.mkdtemp(dir=servers))
            self._lock = os.open(self._own, os.O_RDONLY)
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def take(self, job_id: str) -> None:
        """A new job, before its record is saved."""
        with suppress(FileNotFoundError):  # Once closed, a job waits for the next server.
            (self._own / job_id).touch()

    def adopt(self, job_ids: Iterable[str]) -> list[str]:
        """Take those of the jobs that no live server has, and return them."""
        with self._alone():
            taken = {job for folder in self._servers.glob("*/") for job in _jobs_if_alive(folder)}
            free = [job_id for job_id in job_ids if job_id not in taken]
            for job_id in free:
                self.take(job_id)
        return free

    def let_go(self, job_id: str) -> None:
        (self._own / job_id).unlink(missing_ok=True)

    def close(self) -> None:
        with self._alone():
            if self._own.exists():
                shutil.rmtree(self._own)
                os.close(self._lock)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        self._servers.mkdir(parents=True, exist_ok=True)
        with _opened(self._servers) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def _jobs_if_alive(folder: Path) -> list[str]:
    with _opened(folder) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return [file.name for file in folder.iterdir()]
    shutil.rmtree(folder, ignore_errors=True)
    return []


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
