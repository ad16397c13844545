"""Probes, and metrics for Prometheus. They need no token and tell nothing about any job."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric, SummaryMetricFamily

from conceptviews.gateway.backend import TheBackend
from conceptviews.gateway.problems import documented
from conceptviews_shared.records import Record
from conceptviews_shared.runtime.coordinator import ServiceLoad

routes = APIRouter(tags=["monitoring"])


class Health(Record):
    status: Literal["ok"] = "ok"


@routes.get("/healthz", summary="Ask whether this gateway is alive")
async def alive() -> Health:
    return Health()


@routes.get("/readyz", summary="Ask whether it can take a job", responses=documented(503))
def ready(backend: TheBackend) -> Health:
    backend.coordinator.check_ready()
    return Health()


@routes.get(
    "/metrics",
    summary="Read queue lengths and step times",
    response_class=PlainTextResponse,
    responses={503: {"description": "Redis is away."}},
)
def metrics(backend: TheBackend) -> PlainTextResponse:
    """In Prometheus's text format, for each service."""
    text = generate_latest(_LoadMetrics(backend.coordinator.load()))
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True)
class _LoadMetrics:
    loads: Mapping[str, ServiceLoad]

    def collect(self) -> Iterator[Metric]:
        labels = ["service"]
        queued = GaugeMetricFamily("conceptviews_steps_queued", "Steps that wait.", labels=labels)
        running = GaugeMetricFamily("conceptviews_steps_running", "Steps that run.", labels=labels)
        times = SummaryMetricFamily("conceptviews_step_seconds", "Finished steps.", labels=labels)
        for service, load in self.loads.items():
            queued.add_metric([service], load.queued)
            running.add_metric([service], load.running)
            times.add_metric([service], load.finished, load.seconds)
        yield from (queued, running, times)
