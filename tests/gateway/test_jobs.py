import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from prometheus_client.parser import text_string_to_metric_families

from conceptviews.gateway import jobs
from conceptviews_shared.errors import Unavailable
from conceptviews_shared.storage.store import artifact_key


def events_of(response):
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def test_a_job_runs_and_gives_its_result_report_and_files(gateway):
    accepted = gateway.http.post("/v1/jobs", json=gateway.job("first", "second"))
    assert accepted.status_code == 202
    job = gateway.ended(accepted.json()["id"])
    assert (job["state"], job["error"], job["title"]) == ("succeeded", None, "view0, view1")
    assert [(step["service"], step["state"]) for step in job["steps"]] == [
        ("lattice", "succeeded"),
        ("lattice", "succeeded"),
        ("reporting", "succeeded"),
    ]
    path = accepted.headers["Location"]
    assert gateway.http.get(f"{path}/result").json() == {"format": 1, "files": 2}
    assert gateway.http.get(f"{path}/report").text == "first"
    assert gateway.http.get(f"{path}/files/view1/copy.html").text == "second"
    assert gateway.http.get(f"{path}/files/view2/copy.html").status_code == 404

    gateway.store.delete(artifact_key(gateway.store.put_bytes(b"first")))
    assert "run the job again" in gateway.http.get(f"{path}/report").json()["detail"]


def test_events_give_every_step_first_and_then_only_changes(gateway, gate):
    job_id = gateway.submit("done", gate.order)
    gate.holder()
    with gateway.http.stream("GET", f"/v1/jobs/{job_id}/events") as response:
        assert response.headers["Content-Type"].startswith("text/event-stream")
        events = events_of(response)
        first = next(events)
        gate.open()
        later = list(events)
    assert [step["state"] for step in first["steps"]] == ["succeeded", "running"]
    assert all(step["label"] != "view0: obeying" for event in later for step in event["steps"])
    merged = {step["key"]: step for event in (first, *later) for step in event["steps"]}
    assert {**later[-1], "steps": list(merged.values())} == gateway.ended(job_id)


def test_the_list_pages_through_every_job_newest_first(gateway):
    ids = [gateway.submit("same") for _ in range(5)]
    gateway.ended(ids[-1])
    pages = [gateway.http.get("/v1/jobs", params={"limit": 2}).json()]
    while cursor := pages[-1]["next"]:
        pages.append(gateway.http.get("/v1/jobs", params={"limit": 2, "cursor": cursor}).json())
    assert [job["id"] for page in pages for job in page["jobs"]] == ids[::-1]
    assert len(pages) == 3
    assert pages[0]["jobs"][0] == gateway.ended(ids[-1])


def test_a_page_ends_early_after_many_steps_unless_it_is_brief(gateway, monkeypatch):
    monkeypatch.setattr(jobs, "STEPS_A_PAGE", 2)
    older, newer = (gateway.ended(gateway.submit("same")) for _ in range(2))
    assert gateway.http.get("/v1/jobs").json() == {"jobs": [newer], "next": newer["id"]}
    brief = [{**job, "steps": [], "files": {}} for job in (newer, older)]
    assert gateway.http.get("/v1/jobs?brief=true").json() == {"jobs": brief, "next": None}


def test_an_idempotency_key_makes_one_job_however_often_it_is_sent(gateway):
    def post(order):
        headers = {"Idempotency-Key": "once"}
        return gateway.http.post("/v1/jobs", json=gateway.job(order), headers=headers)

    with ThreadPoolExecutor(8) as threads:
        (job_id,) = {answer.json()["id"] for answer in threads.map(post, ["a"] * 8)}
    assert post("b").status_code == 409
    gateway.ended(job_id)
    gateway.stop()
    gateway.start()
    assert post("a").json()["id"] == job_id
    gateway.http.delete(f"/v1/jobs/{job_id}")
    assert post("b").status_code == 202


def test_a_running_job_has_no_files_and_is_deleted_only_once_cancelled(gateway, gate):
    path = f"/v1/jobs/{gateway.submit(gate.order)}"
    assert gateway.http.get(f"{path}/result").status_code == 409
    assert gateway.http.delete(path).status_code == 409
    assert gateway.http.post(f"{path}/cancel").json()["state"] == "cancelled"
    assert gateway.http.delete(path).status_code == 204
    assert gateway.http.get("/v1/jobs").json() == {"jobs": [], "next": None}
    for gone in (path, "/v1/jobs/nonsense"):
        for tail in ("", "/events", "/result", "/report", "/files/a"):
            assert gateway.http.get(gone + tail).status_code == 404
        assert gateway.http.post(f"{gone}/cancel").status_code == 404
        assert gateway.http.delete(gone).status_code == 404


def test_a_full_queue_answers_429_until_there_is_room(start_gateway, gate):
    gateway = start_gateway(max_queued_jobs=1)
    first = gateway.submit(gate.order)
    refused = gateway.http.post("/v1/jobs", json=gateway.job("more"))
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "30")
    gateway.coordinator.cancel(first)
    assert gateway.http.post("/v1/jobs", json=gateway.job("more")).status_code == 202


def test_metrics_give_queue_lengths_and_step_times(gateway, gate):
    job_id = gateway.submit("done", gate.order, "waits", "waits too")
    gate.holder()
    families = text_string_to_metric_families(gateway.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    assert {s.name: s.value for s in samples if s.labels == {"service": "lattice"}} == {
        "conceptviews_steps_queued": 2,
        "conceptviews_steps_running": 1,
        "conceptviews_step_seconds_count": 1,
        "conceptviews_step_seconds_sum": pytest.approx(
            gateway.coordinator.status(job_id).steps[0].seconds
        ),
    }


def test_a_gateway_whose_coordinator_is_away_is_alive_but_not_ready(gateway, monkeypatch):
    def away(*_):
        raise Unavailable("Redis is away")

    assert gateway.http.get("/readyz").status_code == 200
    for method in ("check_ready", "jobs"):
        monkeypatch.setattr(gateway.coordinator, method, away)
    assert gateway.http.get("/healthz").status_code == 200
    for path in ("/readyz", "/v1/jobs"):
        answer = gateway.http.get(path)
        assert (answer.status_code, answer.json()) == (503, {"detail": "Redis is away"})
