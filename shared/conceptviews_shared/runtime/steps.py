"""Steps: typed functions that a plan awaits, and that run in any process that has the store."""

import hashlib
import inspect
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import create_model

from conceptviews_shared.errors import Unavailable
from conceptviews_shared.messages.base import FOR_KEY, Artifact, Call, Outputs, Part, Progress
from conceptviews_shared.messages.views import ObjectList
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.artifacts import field_type, keep
from conceptviews_shared.runtime.plan import output_of, read
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import ROOT, Store

R = TypeVar("R")
PROGRESS_INTERVAL_SECONDS = 0.1
_SOURCE_SUFFIXES = {".py", ".html", ".js", ".css", ".txt"}


@dataclass
class StepContext:
    """What a step gets in its parameter `context`. None of it changes the step's output."""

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

    def keep(self, value: object) -> Artifact:
        """Store a view, an array, bytes, or anything that JSON can hold."""
        return keep(value, self.store)

    def outputs(self, files: Mapping[str, object]) -> Outputs:
        """Store files for the user, by their names."""
        return Outputs(files={name: self.keep(value) for name, value in files.items()})

    def part(
        self,
        summary: object,
        files: Mapping[str, object] | None = None,
        pictured: ObjectList | Artifact | None = None,
        intermediates: Mapping[str, object] | None = None,
    ) -> Part:
        """Store all that an analysis gives."""
        return Part(
            summary=self.keep(summary),
            files=self.outputs(files or {}).files,
            intermediates=self.outputs(intermediates or {}).files,
            pictured=pictured and self.keep(pictured),
        )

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


@dataclass
class Step(Generic[R]):
    """One unit of work for one service. Its arguments alone decide its output."""

    function: Callable[..., R]
    title: str
    service: str
    version: int | None
    framework: Callable[[Any], bool] | bool

    async def __call__(self, *arguments: Any, **named: Any) -> R:
        """The step's output. A plan passes an artifact for each parameter of a stored type."""
        return read(await self.stored(*arguments, **named), self._signature.return_annotation)

    async def stored(self, *arguments: Any, **named: Any) -> Artifact:
        """The step's output as an artifact, to hand on without reading it."""
        return output_of(self.call(*arguments, **named))

    def call(self, *arguments: Any, **named: Any) -> Call:
        """The call with these arguments. Its key is a hash of them, and of the step's code."""
        message = self.message(**self._signature.bind(*arguments, **named).arguments)
        kind, version = self.function.__name__, self.version or code_version()
        identity = f"{self.service}.{kind}/{version}/{message.model_dump_json(context=FOR_KEY)}"
        return Call(
            key=hashlib.sha256(identity.encode()).hexdigest(),
            service=self.service,
            module=self.function.__module__,
            kind=kind,
            version=version,
            fields=message.model_dump_json(),
            label=self.title,
            framework=self.framework(message) if callable(self.framework) else self.framework,
        )

    def run(self, call: Call, context: StepContext) -> R:
        arguments = dict(self.message.model_validate_json(call.fields, context=context.store))
        if "context" in inspect.signature(self.function).parameters:
            arguments["context"] = context
        return self.function(**arguments)

    @cached_property
    def message(self) -> type[Record]:
        """The Pydantic message that has a field for each parameter."""
        fields: dict[str, Any] = {
            name: (field_type(each.annotation), ... if each.default is each.empty else each.default)
            for name, each in self._signature.parameters.items()
        }
        return create_model(self.function.__name__, __base__=Record, **fields)

    @cached_property
    def _signature(self) -> inspect.Signature:
        whole = inspect.signature(self.function)
        return whole.replace(
            parameters=[p for p in whole.parameters.values() if p.name != "context"]
        )


STEPS: dict[tuple[str, str], Step[Any]] = {}
"""Every step that has been imported, by its service and name."""


def step(
    title: str,
    *,
    version: int | None = None,
    framework: Callable[[Any], bool] | bool = False,
    service: str | None = None,
) -> Callable[[Callable[..., R]], Step[R]]:
    """Make a function a step.

    Args:
        title: What a progress bar says, such as "counting concepts".
        version: Only for a step so expensive that its outputs should outlast an upgrade. Raise it
            when the same arguments would give another output. Other keys hold a hash of the code.
        framework: Whether it loads TensorFlow or PyTorch, and so needs a process of its own.
            This may be a function of its message.
        service: Whose workers do it, if not those of the service in whose folder it is defined.
    """

    def declare(function: Callable[..., R]) -> Step[R]:
        owner = service or function.__module__.split(".")[1]
        declared = Step(function, title, owner, version, framework)
        known = STEPS.setdefault((owner, function.__name__), declared)
        assert known.function.__module__ == function.__module__, "two steps have one name"
        return declared

    return declare


@cache
def code_version() -> str:
    """A hash of the source of conceptviews, with its templates and scripts."""
    digest = hashlib.sha256()
    for root in (Path(str(files(name))) for name in ("conceptviews", "conceptviews_shared")):
        for file in sorted(each for each in root.rglob("*") if each.suffix in _SOURCE_SUFFIXES):
            digest.update(file.relative_to(root).as_posix().encode() + file.read_bytes())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class StepRunner:
    """Runs steps, the same way in the caller's process, in a subprocess and on a Celery worker."""

    store: Store
    settings: Settings

    def run(self, call: Call, report: Callable[[Progress], None]) -> Artifact:
        """Do the step unless it has been done, and return its stored output."""
        while True:
            try:
                return self._run(call, report)
            except Unavailable:  # An outage of the store uses up no attempt, however long it is.
                time.sleep(1)
            finally:
                self.store.release_paths()

    def _run(self, call: Call, report: Callable[[Progress], None]) -> Artifact:
        if output := self.store.step_output(call.key):
            return output
        with self.store.scratch() as scratch:
            context = StepContext(self.store, self.settings, Path(scratch), call.key, report)
            output = context.keep(_step_for(call).run(call, context))
        self.store.record_step(call.key, output)
        self.store.delete(_checkpoint_key(call.key))
        return output


def _step_for(call: Call) -> Step[Any]:
    """Its module is imported only now, so that a worker loads only its own service's code."""
    if call.module.startswith("conceptviews."):
        import_module(call.module)
    found = STEPS.get((call.service, call.kind))
    if not found or call.version != (found.version or code_version()):
        raise RuntimeError(
            f"this process has other code for the step {call.kind} than the one that planned the "
            "job: run the same release of conceptviews everywhere, and restart after an upgrade"
        )
    return found


def _checkpoint_key(key: str) -> str:
    return f"{ROOT}/checkpoints/{key}"
