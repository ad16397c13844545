import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from conceptviews.gateway import examples
from conceptviews.registry import parse_job
from conceptviews_shared.messages.status import JobPage, JobStatus

CHECKS = [
    schemathesis.checks.not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def test_the_examples_are_valid():
    assert [parse_job(job["value"]).kind for job in examples.JOBS.values()] == ["analyze"] * 3
    assert JobStatus(**examples.STATUS).model_dump(mode="json") == examples.STATUS
    assert JobPage(**examples.JOB_LIST).model_dump(mode="json") == examples.JOB_LIST


def test_the_reference_shows_every_route_and_message(gateway):
    api, page = gateway.http.get("/openapi.json").json(), gateway.http.get("/docs").text
    assert all(f"<code>{path}</code>" in page for path in api["paths"])
    assert all(f'id="{name}"' in page for name in api["components"]["schemas"])


def test_schemathesis_finds_no_5xx_and_no_undocumented_answer(gateway):
    finished = gateway.ended(gateway.submit("content"))["id"]
    gateway.coordinator.close()  # Generated jobs are queued, and never run or download anything.
    schema = schemathesis.openapi.from_dict(gateway.app.openapi())
    tried, bearer = 0, {"Authorization": f"Bearer {gateway.token}"}

    for operation in (each.ok() for each in schema.get_all_operations()):
        if operation.path == "/readyz":  # It rightly says that no job would run.
            continue

        cases = (operation.as_strategy(generation_mode=m) for m in schemathesis.GenerationMode)

        @settings(max_examples=20, suppress_health_check=list(HealthCheck))
        @given(strategies.one_of(*cases))
        def ask(case):
            nonlocal tried
            tried += 1
            if tried % 2 and "id" in (case.path_parameters or {}):
                case.path_parameters["id"] = finished
            case.call_and_validate(base_url=gateway.url, headers=bearer, checks=CHECKS)

        ask()
    assert tried > 100
