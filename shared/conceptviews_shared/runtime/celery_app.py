"""Celery's queues, one for each service. A message only says which step to look at.

What is true of a step is on the step board, so a message may be lost or come twice. That is why
messages are acknowledged on receipt, and why there is no result backend.
"""

import json
import ssl
import uuid
from dataclasses import dataclass

from celery import Celery
from kombu.exceptions import OperationalError

from conceptviews_shared.errors import Unavailable
from conceptviews_shared.runtime.redis_state import SOCKET_TIMEOUT_SECONDS, Redis, redis_url
from conceptviews_shared.runtime.step_board import StepEntry
from conceptviews_shared.settings import Settings

TASK = "conceptviews.step"


def queue_of(service: str) -> str:
    return f"conceptviews.{service}"


def celery_app(settings: Settings) -> Celery:
    url = redis_url(settings)
    app = Celery("conceptviews", broker=url)
    app.conf.update(
        # Unlike `broker`, these two outrank a CELERY_BROKER_URL that is set for another program.
        broker_read_url=url,
        broker_write_url=url,
        # Left to itself, Celery would accept any certificate.
        broker_use_ssl=url.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        broker_transport_options={
            "socket_timeout": SOCKET_TIMEOUT_SECONDS,
            "socket_connect_timeout": SOCKET_TIMEOUT_SECONDS,
            "socket_keepalive": True,
        },
        task_ignore_result=True,
        # A busy worker must not sit on a step that an idle one could run.
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_send_task_events=True,  # For Flower.
    )
    return app


@dataclass(frozen=True)
class StepQueues:
    app: Celery
    redis: Redis

    def publish(self, step: StepEntry) -> None:
        try:
            self.app.send_task(
                TASK,
                args=[step.key],
                queue=queue_of(step.service),
                ignore_result=True,
                task_id=f"{step.key}-{uuid.uuid4().hex[:8]}",
                # Flower shows these two as the task's name and arguments.
                shadow=f"{step.service}.{step.kind}",
                argsrepr=f"{step.label} (job {', '.join(step.jobs)})",
            )
        except OperationalError as error:
            raise Unavailable("Redis takes no messages") from error

    def length(self, service: str) -> int:
        return self.redis.llen(queue_of(service))

    def waiting(self, service: str) -> set[str]:
        """The keys of the steps that have a message in the queue."""
        messages = self.redis.lrange(queue_of(service), 0, -1)
        return {json.loads(message)["headers"]["id"].partition("-")[0] for message in messages}
