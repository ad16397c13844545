"""Running one step, the same way in a local process and on a Celery worker."""

import hashlib
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conceptviews_shared.messages.base import Artifact, Part, Step
from conceptviews_shared.messages.calls import Call, Progress
from conceptviews_shared.records import Record
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import ROOT, Store

if TYPE_CHECKING:
    from conceptviews_shared.views.view import View

PROGRESS_INTERVAL_SECONDS = 0.1


@dataclass
class StepContext:
    """What a step may use beside its own fields. None of it changes the step's output."""

    store: Store
    settings: Settings
    scratch: Path
    """An empty folder that lasts as long as the step."""
    _key: str
    _report: Callable[[Progress], None]
    _reported_at: float = 0.0

    def progress(self, done: float, total: float | None = None) -> None:
        """Say how far the step has come. Cheap enough to call in a loop."""
        if time.monotonic() - self._reported_at >= PROGRESS_INTERVAL_SECONDS:
            self._reported_at = time.monotonic()
            self._report(Progress(done=done, total=total))

    def view(self, stored: Artifact) -> "View":
        from conceptviews_shared.views.view_file import open_view

        return open_view(self.store.path(stored))

    def part(self, summary: Record, files: Mapping[str, bytes], **others: Any) -> Part:
        stored = {name: self.store.put_bytes(content) for name, content in files.items()}
        return Part(summary=self.store.put_message(summary), files=stored, **others)

    def save_checkpoint(self, state: bytes) -> None:
        """Keep `state` for the next attempt, should this one be stopped."""
        self.store.write_bytes(_checkpoint_key(self._key), state + hashlib.sha256(state).digest())

    def checkpoint(self) -> bytes | None:
        """What an earlier attempt at this step saved last, unless that is damaged."""
        try:
            stored = self.store.read_bytes(_checkpoint_key(self._key))
        except FileNotFoundError:
            return None
        state, digest = stored[:-32], stored[-32:]
        return state if hashlib.sha256(state).digest() == digest else None


StepTable = Mapping[type[Step], Callable[[Any, StepContext], Record]]
"""A service's steps, each with the function that does it."""


def step_table(*functions: Callable[[Any, StepContext], Record]) -> StepTable:
    """Each function does the kind of step that its argument `step` is annotated with."""
    return {function.__annotations__["step"]: function for function in functions}


@dataclass(frozen=True)
class StepRunner:
    steps_of: Callable[[str], StepTable]
    store: Store
    settings: Settings

    def run(self, call: Call, report: Callable[[Progress], None]) -> Artifact:
        """Do the step unless it has been done, and return its stored output."""
        if output := self.store.step_output(call.key):
            return output
        table = self.steps_of(call.service)
        kind = {(k.__name__, k.version): k for k in table}.get((call.kind, call.version))
        if kind is None:
            raise RuntimeError(
                f"this worker has no version {call.version} of the step {call.kind}: "
                "run the same release of conceptviews everywhere"
            )
        with self.store.scratch() as scratch:
            context = StepContext(self.store, self.settings, Path(scratch), call.key, report)
            message = table[kind](kind.model_validate_json(call.fields), context)
        output = self.store.put_message(message)
        self.store.record_step(call.key, output)
        self.store.delete(_checkpoint_key(call.key))
        return output


def _checkpoint_key(key: str) -> str:
    return f"{ROOT}/checkpoints/{key}"
