"""A Celery worker. Its threads only watch over step processes, which do the work."""

import os
import signal
import socket
import sys
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from celery import signals
from celery.concurrency.thread import TaskPool
from kombu.asynchronous import get_event_loop

from conceptviews_shared.errors import Unavailable
from conceptviews_shared.runtime.attempts import Attempts
from conceptviews_shared.runtime.celery_app import TASK, StepQueues, celery_app, queue_of
from conceptviews_shared.runtime.logs import log
from conceptviews_shared.runtime.processes import step_environment, step_process
from conceptviews_shared.runtime.redis_state import connect
from conceptviews_shared.runtime.step_board import StepBoard
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.store import ROOT, Store

_OUTAGE_SECONDS = 2


class _EagerThreads(TaskPool):
    """Celery notices a free thread only at its next timer, up to a second later. This tells it."""

    def on_apply(self, *args: Any, **kwargs: Any) -> Any:
        result = super().on_apply(*args, **kwargs)
        if loop := get_event_loop():
            result.f.add_done_callback(lambda _: loop.call_soon(lambda: None))
        return result


def run_worker(services: Sequence[str], settings: Settings, step_module: str) -> None:
    """Run the steps of `services`, in processes that run `step_module`, until told to stop."""
    app, redis = celery_app(settings), connect(settings)
    board = StepBoard(redis, settings.lease_seconds)
    lend_process = partial(step_process, step_module, step_environment(settings))
    attempts = Attempts(
        board, StepQueues(app, redis), services, lend_process, settings.stop_seconds
    )

    @app.task(name=TASK)
    def step(key: str) -> None:
        attempts.attempt(key)

    # A receiver of this signal keeps Celery from replacing our logging with its own.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_shutting_down.connect(lambda **_: attempts.stop_soon(), weak=False)
    bucket = settings.s3_endpoint and f"the bucket {settings.s3_bucket} at {settings.s3_endpoint}"
    ready = f"serving {', '.join(services)} from {bucket or f'the folder {settings.home}'}"
    signals.worker_ready.connect(lambda **_: log.info(ready), weak=False)
    if heartbeat := settings.heartbeat_file:
        signals.heartbeat_sent.connect(lambda **_: heartbeat.touch(), weak=False)

    name = services[0] if len(services) == 1 else "worker"
    worker = app.Worker(
        hostname=f"{name}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue_of(service) for service in services],
        pool_cls=_EagerThreads,
        concurrency=settings.processes,
        without_mingle=True,
        without_gossip=True,
        redirect_stdouts=False,
        quiet=True,
    )
    worker.start()
    # Celery logs an error that ends it and then returns, which a supervisor would take for a stop.
    if worker.exitcode and not attempts.stopping:
        sys.exit(worker.exitcode)


def wait_for_store(store: Store) -> None:
    """A worker that cannot use the store would fail or stall each step that it took."""
    with store.scratch():
        pass
    while True:
        try:
            store.touch(f"{ROOT}/no-such-key")
            return
        except Unavailable as error:
            log.warning("waiting: %s", error)
            time.sleep(_OUTAGE_SECONDS)


def exit_when_told() -> None:
    """Until Celery puts its own handlers in place. A container's first process has no default."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
