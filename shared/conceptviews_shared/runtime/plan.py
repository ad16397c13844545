"""The graph of steps that a job takes, found by replaying its plan.

A step's key depends on its inputs' content, and the number of shards on the data, so the graph
cannot be listed in advance. A plan is instead a coroutine that awaits steps. It has no effects and
no event loop: replaying it runs as far as the finished steps allow and collects those that are
ready. So a coordinator needs to remember nothing, and any of them can carry on with any job.
"""

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast, overload

from conceptviews_shared.messages.base import Artifact, Output, Outputs, Step
from conceptviews_shared.messages.calls import Call
from conceptviews_shared.records import Record
from conceptviews_shared.storage.store import Damaged, Store

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")


class _Waiting(Exception):
    """This branch of the plan needs a step that has not finished."""


@dataclass(frozen=True)
class Plan:
    _store: Store
    _finished: Callable[[str], Artifact | None]
    _parsed: dict[str, Record]
    _calls: dict[str, Call] = field(default_factory=dict)
    _subject: str = ""
    offers: Mapping[str, Callable[..., Awaitable[Any]]] = field(default_factory=dict)

    def about(self, subject: str) -> "Plan":
        """The same plan, with `subject` (a model's name, say) before its steps' titles."""
        return replace(self, _subject=f"{self._subject}{subject}: ")

    async def ask(self, result: str, *arguments: object) -> Any:
        """A result that some other service offers under this name."""
        return await self.offers[result](self, *arguments)

    async def stored(self, step: Step) -> Artifact:
        """The step's output as a stored message, to hand on without reading it."""
        call = Call.of(step, self._subject + step.title)
        self._calls.setdefault(call.key, call)
        if output := self._finished(call.key):
            return output
        raise _Waiting

    async def run(self, step: Step[Output]) -> Output:
        """The step's output."""
        stored = await self.stored(step)
        kind = step.output_type()
        if not isinstance(self._parsed.get(stored.digest), kind):
            self._parsed[stored.digest] = self._store.get_message(stored, kind)
        return cast(Output, self._parsed[stored.digest])


async def each(branches: Iterable[Awaitable[A]]) -> list[A]:
    """Follow branches that do not depend on each other, so that their steps can run at once."""
    results, waiting = [], False
    for branch in branches:
        try:
            results.append(await branch)
        except _Waiting:
            waiting = True
    if waiting:
        raise _Waiting
    return results


@overload
async def together(a: Awaitable[A], b: Awaitable[B], /) -> tuple[A, B]: ...
@overload
async def together(a: Awaitable[A], b: Awaitable[B], c: Awaitable[C], /) -> tuple[A, B, C]: ...
async def together(*branches: Awaitable[Any]) -> tuple[Any, ...]:
    """`each`, for branches of different types."""
    return tuple(await each(branches))


@dataclass(frozen=True)
class Frontier:
    """How far a job has come."""

    calls: list[Call]
    """Every step reached, finished or ready to run, in the plan's order."""
    outputs: Outputs | None
    """None until the last step has finished."""


JobPlan = Callable[[Plan], Coroutine[Any, Any, Outputs]]


@dataclass(frozen=True)
class Replayer:
    """Replays one job's plan, and reads each step's output from the store only once."""

    job_plan: JobPlan
    store: Store
    _parsed: dict[str, Record] = field(default_factory=dict)

    def advance(self, finished: Callable[[str], Artifact | None]) -> Frontier:
        """`finished` gives the stored output of the step with a key, or None if it has none.

        Raises Damaged if a step's output, or one of the job's files, is not whole.
        """
        plan = Plan(self.store, finished, self._parsed)
        try:
            self.job_plan(plan).send(None)
        except _Waiting:
            return Frontier(list(plan._calls.values()), None)
        except StopIteration as end:
            for file in end.value.files.values():
                if not self.store.holds(file):
                    raise Damaged(file) from None
            return Frontier(list(plan._calls.values()), end.value)
        raise TypeError("a plan may await only steps and other plans")
