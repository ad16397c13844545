"""How a job that has no record, such as a local command's, tells `gc` what it needs."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import Field, ValidationError

from conceptviews_shared.messages.base import Artifact, Outputs
from conceptviews_shared.records import Record
from conceptviews_shared.storage.store import ROOT, Store

RUNS = f"{ROOT}/runs"
_HEARTBEAT_SECONDS = 30


class Needs(Record):
    format: int = 1
    since: datetime | None = None
    """While the job runs, it needs all that was used since it began."""
    files: list[Artifact] = Field(default_factory=list)
    """Afterwards it needs only its outputs, until they have been saved."""


class Run:
    """Renews its note in the store until `end`. The note of a process that died goes stale."""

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


def needs_of_runs(store: Store, alive_since: datetime) -> Iterator[Needs]:
    for entry in store.entries(RUNS):
        if entry.modified >= alive_since:
            with suppress(FileNotFoundError):
                try:
                    yield Needs.model_validate_json(store.read_bytes(entry.key))
                except ValidationError:  # Damaged, or of another release. It may yet be alive.
                    yield Needs(since=entry.modified)
