"""The load of a server without Redis, for its metrics."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from conceptviews_shared.messages.status import StepStatus
from conceptviews_shared.runtime.coordinator import ServiceLoad


@dataclass
class StepCounts:
    steps: Counter[tuple[str, str]] = field(default_factory=Counter)
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, steps: Iterable[StepStatus]) -> None:
        for step in steps:
            if not step.cached:
                self.steps[step.service, step.state] += 1
            if step.state == "succeeded":
                self.seconds[step.service] += step.seconds or 0

    def load(self, service: str) -> ServiceLoad:
        counts = (self.steps[service, state] for state in ("queued", "running", "succeeded"))
        queued, running, finished = counts
        return ServiceLoad(queued, running, finished, self.seconds[service])
