"""The graph of steps that a job takes, found by replaying its plan.

A step's key depends on its inputs' content, and the number of shards on the data, so the graph
cannot be listed in advance. A plan is instead a coroutine that awaits steps. It has no effects and
no event loop: replaying it runs as far as the finished steps allow and collects those that are
ready. So a coordinator needs to remember nothing, and any of them can carry on with any job.
"""

from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, TypeVar, overload

from conceptviews_shared.messages.base import Artifact, Call, Outputs
from conceptviews_shared.runtime.artifacts import load
from conceptviews_shared.storage.store import Damaged, Store

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
P = ParamSpec("P")
Plan = Callable[[], Coroutine[Any, Any, A]]


class Waiting(Exception):
    """This branch of the plan needs a step that has not finished."""


@dataclass
class Replay(Generic[A]):
    """One job's plan, which reads each step's output from the store only once."""

    plan: Plan[A]
    store: Store
    finished: Callable[[str], Artifact | None]
    """Gives the stored output of the step with a key, or None if it has none."""
    calls: dict[str, Call] = field(default_factory=dict)
    """Every step that the last replay reached, finished or ready to run, in the plan's order."""
    _values: dict[tuple[str, Any], Any] = field(default_factory=dict)

    def run(self) -> A:
        """What the plan returns.

        Raises Waiting until its last step has finished, and Damaged if a step's output, or one of
        the job's files, is not whole.
        """
        self.calls, token = {}, _replay.set(self)
        try:
            self.plan().send(None)
        except StopIteration as end:
            for file in end.value.files.values() if isinstance(end.value, Outputs) else ():
                if not self.store.holds(file):
                    raise Damaged(file) from None
            return end.value
        finally:
            _replay.reset(token)
        raise TypeError("a plan may await only steps and other plans")


_replay: ContextVar[Replay[Any]] = ContextVar("replay")
_subject: ContextVar[str] = ContextVar("subject", default="")


def output_of(call: Call) -> Artifact:
    """Note that the plan has reached a step, and return its output or raise Waiting."""
    replay = _replay.get()
    if call.key not in replay.calls:
        replay.calls[call.key] = call.model_copy(update={"label": _subject.get() + call.label})
    if output := replay.finished(call.key):
        return output
    raise Waiting


def read(artifact: Artifact, kind: type[A]) -> A:
    """A stored value, for a plan that must look into it."""
    replay, key = _replay.get(), (artifact.digest, kind)
    if key not in replay._values:
        replay._values[key] = load(artifact, kind, replay.store)
    return replay._values[key]


async def about(subject: str, branch: Awaitable[A]) -> A:
    """Follow a branch, with `subject` (a model's name, say) before the titles of its steps."""
    token = _subject.set(f"{_subject.get()}{subject}: ")
    try:
        return await branch
    finally:
        _subject.reset(token)


def once(plan: Callable[P, Awaitable[A]]) -> Callable[P, Coroutine[Any, Any, A]]:
    """Follow a plan only once for the same arguments. Make it anew in each replay."""
    results: dict[object, list[A]] = {}

    async def follow(*arguments: P.args, **named: P.kwargs) -> A:
        key = arguments, *named.items()
        if key not in results:
            results[key] = []
            results[key].append(await plan(*arguments, **named))
        if not results[key]:
            raise Waiting
        return results[key][0]

    return follow


async def each(branches: Iterable[Awaitable[A]]) -> list[A]:
    """Follow branches that do not depend on each other, so that their steps can run at once."""
    results, waiting = [], False
    for branch in branches:
        try:
            results.append(await branch)
        except Waiting:
            waiting = True
    if waiting:
        raise Waiting
    return results


@overload
async def together(a: Awaitable[A], b: Awaitable[B], /) -> tuple[A, B]: ...
@overload
async def together(a: Awaitable[A], b: Awaitable[B], c: Awaitable[C], /) -> tuple[A, B, C]: ...
async def together(*branches: Awaitable[Any]) -> tuple[Any, ...]:
    """`each`, for branches of different types."""
    return tuple(await each(branches))
