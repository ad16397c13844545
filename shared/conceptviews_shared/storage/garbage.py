"""Freeing what no job has used for a while: mark and sweep, safe while jobs run.

A job touches each step record and upload that it uses. So whatever a running job depends on is
newer than the job's start, or is referred to by a step record that is. Old step records go first,
and only then the artifacts that no surviving record leads to: wherever this is stopped, each record
that is left still has all its files.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from conceptviews_shared.errors import UnknownJob
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.job_records import JobRecords
from conceptviews_shared.storage.references import reachable, references, references_in
from conceptviews_shared.storage.runs import RUNS, needs_of_runs
from conceptviews_shared.storage.store import ROOT, Entry, Store, artifact_key

SIGNED_OUT = f"{ROOT}/signed-out"
"""A gateway's notes of sessions that have ended early. Each must outlast its cookie."""
_LONGER_THAN_A_SESSION = timedelta(days=8)
# A run or an upload that has been silent for this long is dead. It also covers clocks that differ.
_SILENCE = timedelta(minutes=10)


@dataclass(frozen=True)
class Freed:
    files: int
    size: int
    held_since: datetime | None
    """When the oldest unfinished job began, if that spared more than the grace period."""


def collect_garbage(store: Store, grace: timedelta, *, dry_run: bool = False) -> Freed:
    now = datetime.now(UTC)
    of_jobs, starts = _held_by_jobs(store)
    for needs in needs_of_runs(store, now - _SILENCE):
        of_jobs.update(needs.files)
        starts += [needs.since] if needs.since else []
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


def _held_by_jobs(store: Store) -> tuple[set[Artifact], list[datetime]]:
    """Kept jobs' files and unfinished jobs' uploads, and when the latter began."""
    records, files, starts = JobRecords(store), set[Artifact](), []
    for job_id in records.ids():
        with suppress(UnknownJob):
            record = records.load(job_id, steps=False)
            files.update(record.status.files.values())
            if not record.status.ended:
                files.update(references(record.model_dump_json(include={"job"}).encode()))
                starts.append(record.status.created)
    return files, starts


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
