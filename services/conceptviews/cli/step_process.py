"""A step process. Its parent chooses the store through the environment."""

from conceptviews import wiring
from conceptviews_shared.runtime.processes import answer_calls
from conceptviews_shared.settings import Settings

if __name__ == "__main__":
    answer_calls(wiring.step_runner(Settings()))
