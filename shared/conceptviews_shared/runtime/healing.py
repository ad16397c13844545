"""Carrying on with a job after a file that it needs has turned out damaged, or gone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.storage.references import reachable
from conceptviews_shared.storage.store import Damaged, Store, step_key


@dataclass(frozen=True)
class Healer:
    """One for each job."""

    store: Store
    _met: set[Artifact] = field(default_factory=set)

    def forget(self, damaged: Artifact, outputs: Mapping[str, Artifact | None]) -> list[str]:
        """Forget each finished step that lacks a file, so that it runs again. Returns their keys.

        A power cut damages many files at once, so all are looked at. Raises Damaged for a file
        that comes up a second time: no step makes it, as with an upload, or the disk is failing.
        """
        if damaged in self._met:
            raise Damaged(damaged)
        self._met.add(damaged)
        holds = cache(self.store.holds)
        broken = [
            key
            for key, output in outputs.items()
            if output and not all(map(holds, reachable(self.store, [output])))
        ]
        for key in broken:
            self.store.delete(step_key(key))
        return broken
