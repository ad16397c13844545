"""Running a step on an S3 store."""

import time
from collections.abc import Callable

from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.calls import Call, Progress
from conceptviews_shared.runtime.coordinator import Unavailable
from conceptviews_shared.runtime.steps import StepRunner
from conceptviews_shared.storage.s3 import S3Store


class S3StepRunner(StepRunner):
    store: S3Store

    def run(self, call: Call, report: Callable[[Progress], None]) -> Artifact:
        """An outage of the store is not the step's fault: it uses up no attempt, however long."""
        while True:
            try:
                return super().run(call, report)
            except Unavailable:
                time.sleep(1)
            finally:
                self.store.release_paths()
