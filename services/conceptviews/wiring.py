"""The one place that puts services, stores and runners together.

Redis, Celery, minio and FastAPI are imported where they are used: an embedded job needs none.
"""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from conceptviews.coordinator.embedded import EmbeddedRunner, Here
from conceptviews.registry import SERVICES
from conceptviews_shared.errors import BadInput
from conceptviews_shared.runtime.coordinator import Coordinator
from conceptviews_shared.runtime.steps import StepRunner
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.store import Store

if TYPE_CHECKING:
    from fastapi import FastAPI

STEP_MODULE = "conceptviews.cli.step_process"
"""The module that a step process runs."""


def local_store(settings: Settings) -> Store:
    return FolderStore(settings.home)


def embedded_runner(settings: Settings, here: Here = "small") -> EmbeddedRunner:
    """The runner of the caller's own jobs. They use the local store, even where S3 is set up."""
    local = settings.model_copy(update={"s3_endpoint": None})
    return EmbeddedRunner(local_store(local), local, STEP_MODULE, here)


def store(settings: Settings, patient: bool = True) -> Store:
    """The store of servers and workers: S3 if it is configured, and otherwise the local one."""
    if settings.s3_endpoint is None:
        return local_store(settings)
    from conceptviews_shared.storage.s3 import S3Store

    return S3Store(settings, patient)


def step_runner(settings: Settings) -> StepRunner:
    return StepRunner(store(settings), settings)


def coordinator(settings: Settings) -> Coordinator:
    if settings.redis_url is None:
        from conceptviews.coordinator.local import LocalCoordinator

        return LocalCoordinator(EmbeddedRunner(store(settings), settings, STEP_MODULE))
    from conceptviews.coordinator.on_redis import RedisCoordinator

    return RedisCoordinator(store(settings, patient=False), settings)


def gateway_app(settings: Settings) -> "FastAPI":
    from conceptviews.gateway.app import create_app

    return create_app(
        coordinator(settings), store(settings), settings, store(settings, patient=False)
    )


def work(names: Sequence[str], settings: Settings, step_module: str = STEP_MODULE) -> None:
    """Be a worker for the named services and the coordinator, or for all, until told to stop."""
    known = ("coordinator", *SERVICES)
    names = [name.lower() for name in names] or known
    if unknown := [name for name in names if name not in known]:
        raise BadInput(f"{unknown[0]}: no such service; choose from {', '.join(known)}")
    from conceptviews.coordinator.loop import CoordinatorLoop
    from conceptviews_shared.runtime.logs import start_logging
    from conceptviews_shared.runtime.worker import exit_when_told, run_worker, wait_for_store

    start_logging()
    services = [service for service in SERVICES if service in names]
    heartbeat_file = None if services else settings.heartbeat_file  # Else it is Celery's to touch.
    if settings.heartbeat_file and not settings.heartbeat_file.parent.is_dir():
        raise BadInput("CONCEPTVIEWS_HEARTBEAT_FILE: its folder does not exist")
    artifacts = store(settings, patient=False)
    loop = CoordinatorLoop(artifacts, settings, heartbeat_file)
    exit_when_told()
    wait_for_store(artifacts)
    with loop.running() if "coordinator" in names else nullcontext():
        if services:
            run_worker(services, settings, step_module)
        else:
            threading.Event().wait()
