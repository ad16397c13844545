"""How far a job's plan has come. Every coordinator follows its jobs with this."""

import traceback
from contextlib import suppress
from functools import cache
from typing import Generic, TypeVar

from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.messages.base import Artifact, Call, Failure
from conceptviews_shared.runtime.plan import Plan, Replay, Waiting
from conceptviews_shared.storage.garbage import reachable
from conceptviews_shared.storage.store import Damaged, Store, step_key

A = TypeVar("A")


class JobProgress(Generic[A]):
    result: A
    """What the plan has returned, once it is `done`."""

    def __init__(self, plan: Plan[A], store: Store, *, look_in_store: bool) -> None:
        """With `look_in_store`, a replay carries on past the steps that earlier jobs have done."""
        self.done = False
        self.reached: set[str] = set()
        self.outputs: dict[str, Artifact] = {}
        self._store = store
        self._replay = Replay(plan, store, self._stored if look_in_store else self.outputs.get)
        self._stale = True
        self._damaged: set[Artifact] = set()

    def _stored(self, key: str) -> Artifact | None:
        unknown = key not in self.reached and key not in self.outputs
        if unknown and (output := self._store.step_output(key)):
            self.outputs[key] = output
        return self.outputs.get(key)

    def advance(self) -> list[Call]:
        """Replay the plan if a step has finished, and return the steps that it newly reaches."""
        if not self._stale:
            return []
        self._stale = False
        with suppress(Waiting):
            self.result, self.done = self._replay.run(), True
        new = [call for key, call in self._replay.calls.items() if key not in self.reached]
        self.reached.update(call.key for call in new)
        return new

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
        self.reached.clear()
        self._stale = True
        return broken


def failure_fields(error: Exception) -> dict[str, object]:
    """The fields of a job's status that say why it failed."""
    if isinstance(error, BadInput | JobFailed):
        return {"error": str(error), "bad_input": isinstance(error, BadInput)}
    return {"error": f"planning: {''.join(traceback.format_exception(error))}"}
