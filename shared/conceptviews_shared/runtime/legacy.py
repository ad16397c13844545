"""Runs the steps that are still written as message classes."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from conceptviews_shared.messages.base import FOR_KEY, Artifact, Output, Step
from conceptviews_shared.messages.calls import Call
from conceptviews_shared.runtime.plan import output_of, read
from conceptviews_shared.runtime.steps import StepContext, code_version


@dataclass(frozen=True)
class _Plan:
    subject: str = ""

    def about(self, subject: str) -> "_Plan":
        return _Plan(f"{self.subject}{subject}: ")

    async def stored(self, step: Step) -> Artifact:
        kind, framework = type(step).__name__, step.service == "extraction"
        version = step.version if framework else code_version()
        identity = f"{step.service}.{kind}/{version}/{step.model_dump_json(context=FOR_KEY)}"
        call = Call(
            key=hashlib.sha256(identity.encode()).hexdigest(),
            service=step.service,
            module="legacy",
            kind=kind,
            version=version,
            fields=step.model_dump_json(),
            label=self.subject + step.title,
            framework=framework and kind not in ("ReadViewName", "ImportView"),
        )
        return output_of(call)

    async def run(self, step: Step[Output]) -> Output:
        stored = await self.stored(step)
        if step.output_type() is Artifact:
            return stored  # type: ignore[return-value]
        return read(stored, step.output_type())


plan = _Plan()


class LegacyStep:
    def run(self, call: Call, context: StepContext) -> Any:
        table = import_module(f"conceptviews.{call.service}.job.steps").STEPS
        kind = {each.__name__: each for each in table}[call.kind]
        return table[kind](kind.model_validate_json(call.fields), context)


def step_table(*functions: Callable[[Any, StepContext], Any]) -> dict[Any, Any]:
    return {function.__annotations__["step"]: function for function in functions}
