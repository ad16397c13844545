"""The graph of steps that a job takes, found by replaying its plan.

A step's key depends on its inputs' content, and the number of shards on the data, so the graph
cannot be listed in advance. A plan is instead a coroutine that awaits steps. It has no effects and
no event loop: replaying it runs as far as the finished steps allow and collects those that are
ready. So a coordinator needs to remember nothing, and any of them can carry on with any job.
"""

from collections.abc import Awaitable, Callable, Coroutine, Iterable
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, Generic, TypeVar, overload

from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.messages.base import Artifact, Call, Failure, Outputs
from conceptviews_shared.runtime.artifacts import load
from conceptviews_shared.storage.garbage import reachable
from conceptviews_shared.storage.store import Damaged, Store, step_key

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
Plan = Callable[[], Coroutine[Any, Any, A]]


class Waiting(Exception):
    """This branch of the plan needs a step that has not finished."""


class JobProgress(Generic[A]):
    """How far a job's plan has come. Every coordinator follows its jobs with this."""

    result: A
    """What the plan has returned, once it is `done`."""

    def __init__(self, plan: Plan[A], store: Store, *, look_in_store: bool) -> None:
        """With `look_in_store`, a replay carries on past the steps that earlier jobs have done."""
        self.done = False
        self.outputs: dict[str, Artifact] = {}
        self._plan, self._store, self._look_in_store = plan, store, look_in_store
        self._read: Callable[[Artifact, Any], Any] = cache(partial(load, store=store))
        self._reached: dict[str, Call] = {}
        self._followed: dict[object, list[Any]] = {}
        self._damaged: set[Artifact] = set()
        self._stale = True

    def advance(self) -> list[Call]:
        """Replay the plan if a step has finished, and return the steps that it newly reaches.

        Raises Damaged if a step's output, or one of the job's files, is not whole.
        """
        if not self._stale:
            return []
        self._stale, self._followed = False, {}
        known, token = len(self._reached), _progress.set(self)
        try:
            self._plan().send(None)
            raise TypeError("a plan may await only steps and other plans")
        except Waiting:
            pass
        except StopIteration as end:
            for file in end.value.files.values() if isinstance(end.value, Outputs) else ():
                if not self._store.holds(file):
                    raise Damaged(file) from None
            self.result, self.done = end.value, True
        finally:
            _progress.reset(token)
        return list(self._reached.values())[known:]

    def finish(self, key: str, outcome: Artifact | Failure) -> None:
        """Note how a step has ended. Raises Damaged, BadInput or JobFailed if it failed."""
        if isinstance(outcome, Artifact):
            self.outputs[key], self._stale = outcome, True
        elif outcome.damaged:
            raise Damaged(outcome.damaged)
        else:
            raise (BadInput if outcome.bad_input else JobFailed)(outcome.message)

    def start_over(self, damaged: Artifact) -> list[str]:
        """Forget each finished step that lacks a file, so that it runs again. Returns their keys.

        A power cut damages many files at once, so all are looked at. Raises Damaged for a file
        that comes up a second time: no step makes it, as with an upload, or the disk is failing.
        """
        if damaged in self._damaged:
            raise Damaged(damaged)
        self._damaged.add(damaged)
        holds = cache(self._store.holds)
        broken = [
            key
            for key, output in self.outputs.items()
            if not all(map(holds, reachable(self._store, [output])))
        ]
        for key in broken:
            self._store.delete(step_key(key))
        self.outputs.clear()
        self._reached.clear()
        self._stale = True
        return broken


_progress: ContextVar[JobProgress[Any]] = ContextVar("progress")
_subject: ContextVar[str] = ContextVar("subject", default="")


def output_of(call: Call) -> Artifact:
    """Note that the plan has reached a step, and return its output or raise Waiting."""
    job = _progress.get()
    if call.key not in job._reached:
        job._reached[call.key] = call.model_copy(update={"label": _subject.get() + call.label})
        if job._look_in_store and (output := job._store.step_output(call.key)):
            job.outputs[call.key] = output
    if call.key not in job.outputs:
        raise Waiting
    return job.outputs[call.key]


def read(artifact: Artifact, kind: type[A]) -> A:
    """A stored value, for a plan that must look into it. A job reads each only once."""
    return _progress.get()._read(artifact, kind)


async def about(subject: str, branch: Awaitable[A]) -> A:
    """Follow a branch, with `subject` (a model's name, say) before the titles of its steps."""
    token = _subject.set(f"{_subject.get()}{subject}: ")
    try:
        return await branch
    finally:
        _subject.reset(token)


def once(plan: Callable[..., Awaitable[A]]) -> Callable[..., Coroutine[Any, Any, A]]:
    """Follow a plan only once in a replay for the same arguments, even if it has to wait."""

    async def follow(*arguments: object) -> A:
        followed, key = _progress.get()._followed, (plan, arguments)
        if key not in followed:
            followed[key] = []
            followed[key].append(await plan(*arguments))
        if not followed[key]:
            raise Waiting
        return followed[key][0]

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
