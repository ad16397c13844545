"""A step process of `serve` or `worker`, on the configured store."""

from conceptviews import wiring
from conceptviews_shared.runtime.processes import answer_calls
from conceptviews_shared.runtime.settings import Settings
from conceptviews_shared.runtime.steps import StepRunner

if __name__ == "__main__":
    answer_calls(StepRunner(wiring.steps_of, wiring.store(Settings()), Settings()))
