"""The one place that puts services, stores and runners together."""

from importlib import import_module

from conceptviews.coordinator.embedded import EmbeddedRunner, Watcher
from conceptviews.coordinator.plans.jobs import plan_of
from conceptviews_shared.messages.base import Outputs, Service
from conceptviews_shared.messages.jobs import Job
from conceptviews_shared.runtime.processes import answer_calls
from conceptviews_shared.runtime.settings import Settings
from conceptviews_shared.runtime.steps import StepRunner, StepTable
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.store import Store


def steps_of(service: Service) -> StepTable:
    """Imported on demand, so that a worker loads only its own service's libraries."""
    return import_module(f"conceptviews.{service}.steps").STEPS


def local_store(settings: Settings) -> Store:
    return FolderStore(settings.home)


def embedded_runner(settings: Settings) -> EmbeddedRunner:
    return EmbeddedRunner(local_store(settings), settings, step_module="conceptviews.wiring")


def run_embedded(job: Job, settings: Settings, watch: Watcher) -> Outputs:
    return embedded_runner(settings).run(plan_of(job), watch)


if __name__ == "__main__":  # A step process of the embedded runner.
    answer_calls(StepRunner(steps_of, local_store(Settings()), Settings()))
