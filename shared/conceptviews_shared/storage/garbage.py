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
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import Field, ValidationError

from conceptviews_shared.errors import UnknownJob
from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.records import Record
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.job_records import JobRecords
from conceptviews_shared.storage.store import ROOT, Entry, Store, artifact_key

_REFERENCE = re.compile(rb'"digest": ?"([0-9a-f]{64})", ?"size": ?(\d{1,18})[,}]')
_LONGEST_REFERENCE = 128

RUNS = f"{ROOT}/runs"
_HEARTBEAT_SECONDS = 30

SIGNED_OUT = f"{ROOT}/signed-out"
"""A gateway's notes of sessions that have ended early. Each must outlast its cookie."""
_LONGER_THAN_A_SESSION = timedelta(days=8)
# A run or an upload that has been silent for this long is dead. It also covers clocks that differ.
_SILENCE = timedelta(minutes=10)


def references(text: bytes) -> Iterator[Artifact]:
    for digest, size in _REFERENCE.findall(text):
        yield Artifact(digest=digest.decode(), size=int(size))


def references_in(store: Store, key: str) -> Iterator[Artifact]:
    """Only messages refer to artifacts, and a message is a JSON object or list."""
    with suppress(FileNotFoundError), store.open(key) as content:
        if (text := content.read(1)) in (b"{", b"["):
            while block := content.read(2**20):
                text = text[-_LONGEST_REFERENCE:] + block  # A reference may straddle two blocks.
                yield from references(text)


def reachable(store: Store, artifacts: Iterable[Artifact]) -> set[Artifact]:
    """`artifacts`, and every one that they refer to, directly or not."""
    found = set(artifacts)
    unread = list(found)
    while unread:
        more = set(references_in(store, artifact_key(unread.pop()))) - found
        found |= more
        unread += more
    return found


class Needs(Record):
    format: int = 1
    since: datetime | None = None
    """While the job runs, it needs all that was used since it began."""
    files: list[Artifact] = Field(default_factory=list)
    """Afterwards it needs only its outputs, until they have been saved."""


class Run:
    """Tells `gc` what a job without a record, such as a local command's, still needs.

    It renews a note in the store until `end`, so the note of a process that died goes stale.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._key = store, f"{RUNS}/{secrets.token_hex(12)}"
        self._ended = threading.Event()
        self._note(Needs(since=datetime.now(UTC)))
        threading.Thread(target=self._beat, daemon=True).start()

    def keep_only(self, outputs: Outputs) -> None:
        self._note(Needs(files=list(outputs.files.values())))

    def end(self) -> None:
        self._ended.set()
        self._store.delete(self._key)

    def _note(self, needs: Needs) -> None:
        self._needs = needs.model_dump_json().encode()
        self._store.write_bytes(self._key, self._needs)

    def _beat(self) -> None:
        while not self._ended.wait(_HEARTBEAT_SECONDS):
            with suppress(OSError):  # The job itself will tell of a full disk.
                if not self._store.touch(self._key):
                    self._store.write_bytes(self._key, self._needs)


@dataclass(frozen=True)
class Freed:
    files: int
    size: int
    held_since: datetime | None
    """When the oldest unfinished job began, if that spared more than the grace period."""


def collect_garbage(store: Store, grace: timedelta, *, dry_run: bool = False) -> Freed:
    now = datetime.now(UTC)
    needs = [*_needs_of_jobs(store), *_needs_of_runs(store, now - _SILENCE)]
    of_jobs = {file for each in needs for file in each.files}
    starts = [each.since for each in needs if each.since]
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
    sweep(store.entries(RUNS), now - _SILENCE)
    sweep(store.entries(SIGNED_OUT), now - _LONGER_THAN_A_SESSION)
    # Listed anew, since jobs have gone on meanwhile.
    kept = (e.key for e in store.entries(f"{ROOT}/steps") if not dry_run or e.modified >= cutoff)
    outputs = (output for key in kept for output in references_in(store, key))
    needed = set(map(artifact_key, reachable(store, {*of_jobs, *outputs})))
    sweep(entry for entry in _sharded(store, "artifacts") if entry.key not in needed)
    for folder, size in _abandoned_scratch(store, min(cutoff, now - _SILENCE)):
        sizes.append(size)
        if not dry_run:
            shutil.rmtree(folder, ignore_errors=True)
    return Freed(len(sizes), sum(sizes), min(starts) if cutoff < now - grace else None)


def _needs_of_jobs(store: Store) -> Iterator[Needs]:
    """A job that is kept needs its files, and an unfinished one its uploads too."""
    records = JobRecords(store)
    for job_id in records.ids():
        with suppress(UnknownJob):
            record = records.load(job_id, steps=False)
            yield Needs(files=list(record.status.files.values()))
            if not record.status.ended:
                uploads = references(record.model_dump_json(include={"job"}).encode())
                yield Needs(since=record.status.created, files=list(uploads))


def _needs_of_runs(store: Store, alive_since: datetime) -> Iterator[Needs]:
    for entry in store.entries(RUNS):
        if entry.modified >= alive_since:
            try:
                yield Needs.model_validate_json(store.read_bytes(entry.key))
            except FileNotFoundError:  # It has just ended.
                continue
            except ValidationError:  # Damaged, or of another release. It may yet be alive.
                yield Needs(since=entry.modified)


def _sharded(store: Store, kind: str) -> Iterator[Entry]:
    """A folder at a time, so that an entry's age is read just before it is acted on."""
    for shard in range(256):
        yield from store.entries(f"{ROOT}/{kind}/{shard:02x}")


def _abandoned_scratch(store: Store, before: datetime) -> Iterator[tuple[Path, int]]:
    """The working folders that killed processes left, each with its size."""
    if not isinstance(store, FolderStore):
        return
    for folder in (store.root / ROOT / "scratch").glob("*"):
        with suppress(FileNotFoundError):  # It is in use, then.
            stats = [os.lstat(path) for path in (folder, *folder.rglob("*"))]
            if max(stat.st_mtime for stat in stats) < before.timestamp():
                yield folder, sum(stat.st_size for stat in stats)
