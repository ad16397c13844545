"""What an analysis declares, so that `analyze` can run it without knowing it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from conceptviews_shared.messages.base import Artifact, Part
from conceptviews_shared.messages.views import Extracted
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.plan import once

SECOND_MODEL = "a second model"
ONE_LABEL = "a single class for each row"


@dataclass(frozen=True, eq=False)
class Case:
    """One model of a job, as its analyses see it during one replay."""

    job: Any
    name: str
    extracted: Extracted

    @property
    def view(self) -> Artifact:
        return self.extracted.view

    @property
    def seed(self) -> int:
        return self.job.seed

    def lacks(self, need: "str | Analysis") -> str | None:
        """What is missing for an analysis, or `need` itself if it is a trait that is missing."""
        if isinstance(need, Analysis):
            needs = need.needs if need.multilabel else [ONE_LABEL, *need.needs]
            return next(filter(None, map(self.lacks, needs)), None)
        return None if need in self.extracted.traits else need

    async def _wants(self, analysis: "Analysis") -> bool:
        """Whether the `only_if` holds, of this analysis and of those that it needs."""
        needed = [await self._wants(need) for need in analysis.needs if isinstance(need, Analysis)]
        return all(needed) and (not analysis.only_if or await analysis.only_if(self))

    async def if_wanted(self, analysis: "Analysis") -> Part | None:
        return await analysis(self) if await self._wants(analysis) else None


@dataclass(frozen=True, eq=False)
class Analysis:
    """A plan that adds to the report. Another analysis builds on it with `await analysis(case)`."""

    plan: Callable[[Any], Awaitable[Part]]
    """Takes a `Case`, or the list of all cases if it needs a second model."""
    title: str | None
    """What the report calls it where it is left out, if that is worth a line."""
    result: type[Record]
    """The type of the part's summary."""
    page: str | None = None
    """The module of the `page/` beside it whose `present(subject, result)` gives its sections.

    Write "module:function" for a function of another name, and ":function" for one in the
    `__init__.py` of `page/`."""
    needs: Sequence["str | Analysis"] = ()
    """Other analyses, and any of "a head", "labels", "texts", "pictures" and "a second model"."""
    multilabel: bool = False
    """Whether it can read a multi-label view. All others are left out for one."""
    options: Mapping[str, type[Record]] = field(default_factory=dict)
    """The fields that it adds to the job."""
    absent: Mapping[str, object] = field(default_factory=dict)
    """Its fields of `result.json` where it is left out."""
    check: Callable[[Any, list[Artifact]], Awaitable[None]] | None = None
    """Refuses a job whose options fit none of its views. It is first called with no views."""
    only_if: Callable[[Case], Awaitable[bool]] | None = None
    """Where this is false it would add nothing, so it is skipped, as are those that need it."""

    @property
    def name(self) -> str:
        """That of its plan. Pages find its result under this name."""
        return self.plan.__name__

    async def __call__(self, case: Case) -> Part:
        return await once(self.plan)(case)

    def present(self, subject: object, result: Record) -> Any:
        """Its page is imported only now, since drawing takes libraries that planning does not."""
        folder = self.plan.__module__.rpartition(".")[0].removesuffix(".steps")
        module, _, function = str(self.page).partition(":")
        page = import_module(f".{module}", f"{folder}.page")
        return getattr(page, function or "present")(subject, result)


def analysis(
    title: str | None, result: type[Record], **fields: Any
) -> Callable[[Callable[[Any], Awaitable[Part]]], Analysis]:
    """Make a plan an `Analysis` with these fields."""
    return lambda plan: Analysis(plan, title, result, **fields)
