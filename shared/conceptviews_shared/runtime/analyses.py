"""What an analysis declares, so that `analyze` can run it without knowing it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.views import Extracted
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.plan import Plan

SECOND_MODEL = "a second model"


@dataclass(frozen=True)
class Analyser:
    name: str
    """By which other analyses need it, and ask for its result."""
    title: str | None
    """What the report calls it where it is left out, if that is worth a line."""
    plan: Callable[[Any], Awaitable[Part]]
    """Takes a `Case`, or the list of all cases if it needs a second model."""
    result: type[Record]
    """Of the part's summary."""
    page: str | None = None
    """The module in its `page/` whose `present(subject, result)` gives a `Presentation`."""
    needs: Sequence[str] = ()
    """Of "a head", "labels", "pictures", "a second model", and other analyses' names."""
    options: Mapping[str, type[Record]] = field(default_factory=dict)
    """The fields that it adds to the job."""
    absent: Mapping[str, object] = field(default_factory=dict)
    """Its fields of `result.json` where it is left out."""
    check: Callable[[Plan, Any, list[Artifact]], Awaitable[None]] | None = None
    """Refuses options that fit no view. It is also called with none, before any is extracted."""
    only_if: Callable[["Case"], Awaitable[bool]] | None = None
    """Where this is false it would add nothing, so it is skipped, as are those that need it."""


@dataclass(frozen=True)
class Case:
    """One model of a job, as its analyses see it."""

    plan: Plan
    job: Any
    name: str
    extracted: Extracted
    analysers: Mapping[str, Analyser]

    @property
    def view(self) -> Artifact:
        return self.extracted.view

    async def result(self, name: str) -> Part:
        return await self.analysers[name].plan(self)

    async def wants(self, name: str) -> bool:
        if not (analyser := self.analysers.get(name)):
            return True
        wanted = all([await self.wants(need) for need in analyser.needs])
        return wanted and (not analyser.only_if or await analyser.only_if(self))

    def lacks(self, need: str) -> str | None:
        """What is missing for an analysis, or `need` itself if it is a trait that is missing."""
        if need in self.analysers:
            return next(filter(None, map(self.lacks, self.analysers[need].needs)), None)
        traits = [*self.extracted.traits, *(["pictures"] if self.extracted.has_pictures else [])]
        return None if need in traits else need
