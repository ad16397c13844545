"""Freeing what no job has used for a while: mark and sweep, safe while jobs run.

A job touches each step record and upload that it uses. So whatever a running job depends on is
newer than the job's start, or is referred to by a step record that is. Old step records go first,
and only then the artifacts that no surviving record leads to: wherever this is stopped, each record
that is left still has all its files.
"""

import os
import re
import secrets
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.runtime.coordinator import UnknownJob
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.job_records import JobRecords
from conceptviews_shared.storage.store import ROOT, Entry, Store, artifact_key

_RUNS = f"{ROOT}/runs"
_HEARTBEAT_SECONDS = 30
# A run or an upload that has been silent for this long is dead. It also covers clocks that differ.
_SILENCE = timedelta(minutes=10)
_REFERENCE = re.compile(rb'"digest": ?"([0-9a-f]{64})"')


@dataclass(frozen=True)
class Freed:
    files: int
    size: int
    held_since: datetime | None
    """When the oldest unfinished job began, if that spared more than the grace period."""


@contextmanager
def in_use(store: Store) -> Iterator[None]:
    """Tell `collect_garbage` about a job that has no record, such as a local command's."""
    key, done = f"{_RUNS}/{secrets.token_hex(12)}", threading.Event()
    began = datetime.now(UTC).isoformat().encode()

    def beat() -> None:
        while not done.wait(_HEARTBEAT_SECONDS):
            store.write_bytes(key, began)

    store.write_bytes(key, began)
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        store.delete(key)


def collect_garbage(store: Store, grace: timedelta, *, dry_run: bool = False) -> Freed:
    now = datetime.now(UTC)
    of_jobs, starts = _held_by_jobs(store)
    starts += _starts_of_runs(store, now)
    cutoff = min([now - grace, *(start - _SILENCE for start in starts)])
    sizes = []

    def sweep(entries: Iterable[Entry], before: datetime = cutoff) -> None:
        for entry in entries:
            if entry.modified < before:
                sizes.append(entry.size)
                if not dry_run:
                    store.delete(entry.key)

    sweep(_sharded(store, "steps"))
    sweep(store.entries(f"{ROOT}/checkpoints"))
    sweep(store.entries(_RUNS), now - _SILENCE)
    # Listed anew, since jobs have gone on meanwhile.
    kept = (e.key for e in store.entries(f"{ROOT}/steps") if not dry_run or e.modified >= cutoff)
    needed = _reachable(store, {*of_jobs, *kept})
    sweep(entry for entry in _sharded(store, "artifacts") if entry.key not in needed)
    for folder, size in _abandoned_scratch(store, min(cutoff, now - _SILENCE)):
        sizes.append(size)
        if not dry_run:
            shutil.rmtree(folder, ignore_errors=True)
    return Freed(len(sizes), sum(sizes), min(starts) if cutoff < now - grace else None)


def _held_by_jobs(store: Store) -> tuple[set[str], list[datetime]]:
    """The keys of kept jobs' files and unfinished jobs' uploads, and when the latter began."""
    records, keys, starts = JobRecords(store), set[str](), []
    for job_id in records.ids():
        with suppress(UnknownJob):
            record = records.load(job_id, steps=False)
            keys.update(map(artifact_key, record.status.files.values()))
            if not record.status.ended:
                keys.update(_references(record.job.model_dump_json().encode()))
                starts.append(record.status.created)
    return keys, starts


def _starts_of_runs(store: Store, now: datetime) -> Iterator[datetime]:
    for entry in store.entries(_RUNS):
        if entry.modified >= now - _SILENCE:
            with suppress(FileNotFoundError):
                yield datetime.fromisoformat(store.read_bytes(entry.key).decode())


def _sharded(store: Store, kind: str) -> Iterator[Entry]:
    """A folder at a time, so that an entry's age is read just before it is acted on."""
    for shard in range(256):
        yield from store.entries(f"{ROOT}/{kind}/{shard:02x}")


def _reachable(store: Store, keys: set[str]) -> set[str]:
    """`keys`, and those of every artifact that their values refer to, directly or not."""
    unread = list(keys)
    while unread:
        found = set(_references_in(store, unread.pop())) - keys
        keys |= found
        unread += found
    return keys


def _references_in(store: Store, key: str) -> Iterator[str]:
    """Only messages refer to artifacts, and a message is a JSON object."""
    with suppress(FileNotFoundError), store.open(key) as content:
        if (text := content.read(1)) == b"{":
            while block := content.read(2**20):
                text = text[-100:] + block  # A reference may straddle two blocks.
                yield from _references(text)


def _references(text: bytes) -> Iterator[str]:
    for digest in _REFERENCE.findall(text):
        yield artifact_key(Artifact(digest=digest.decode(), size=0))


def _abandoned_scratch(store: Store, before: datetime) -> Iterator[tuple[Path, int]]:
    """The working folders that killed processes left, each with its size."""
    if not isinstance(store, FolderStore):
        return
    for folder in (store.root / ROOT / "scratch").glob("*"):
        with suppress(FileNotFoundError):  # It is in use, then.
            stats = [os.lstat(path) for path in (folder, *folder.rglob("*"))]
            if max(stat.st_mtime for stat in stats) < before.timestamp():
                yield folder, sum(stat.st_size for stat in stats)
