# ruff: noqa: F811
from concurrent.futures import ThreadPoolExecutor

import pytest

from conceptviews.coordinator.plans.jobs import PLANS
from conceptviews_shared.runtime.coordinator import Conflict
from conceptviews_shared.storage.store import ROOT
from tests.support.gateway import gate, gateway, start_gateway  # noqa: F401
from tests.support.stack import eventually


def test_cancel_kills_the_running_step_and_the_next_job_runs(gateway, gate):
    held, skipped, last = (gateway.submit(order, "2") for order in (gate.order, "skip", "last"))
    process = gate.holder()
    assert gateway.coordinator.cancel(skipped).steps == []
    assert [step.state for step in gateway.coordinator.cancel(held).steps] == ["cancelled"] * 2
    eventually(lambda: not process.is_running())
    assert gateway.ended(last)["state"] == "succeeded"
    states = [gateway.coordinator.cancel(job).state for job in (held, skipped, last)]
    assert states == ["cancelled", "cancelled", "succeeded"]


def test_unfinished_jobs_resume_after_a_restart_and_ended_ones_stay(gateway, gate):
    past = gateway.ended(gateway.submit("past"))
    held, waiting = gateway.submit("done", gate.order), gateway.submit("waiting")
    process = gate.holder()
    gateway.stop()
    assert not process.is_running()
    gate.open()
    gateway.start()
    assert gateway.ended(past["id"]) == past
    assert [step["cached"] for step in gateway.ended(held)["steps"]] == [True, False, False]
    assert [gateway.ended(job)["state"] for job in (held, waiting)] == ["succeeded"] * 2


def test_a_damaged_record_or_a_stray_file_does_not_stop_a_server(start_gateway, gateway):
    job = gateway.ended(gateway.submit("whole"))
    for name in ("0" * 24, ".DS_Store"):
        gateway.store.write_bytes(f"{ROOT}/jobs/{name}", b"")
    assert start_gateway().http.get("/v1/jobs").json() == {"jobs": [job], "next": None}


def test_a_failed_job_has_its_cause_and_stops_no_other(gateway, monkeypatch):
    refused, crashed, fine = (gateway.submit(order) for order in ("refuse no rows", "crash", "ok"))
    assert gateway.ended(fine)["state"] == "succeeded"
    refused, crashed = gateway.ended(refused), gateway.ended(crashed)
    assert (refused["state"], refused["bad_input"]) == ("failed", True)
    assert refused["error"] == "view0: no rows"
    assert (crashed["state"], crashed["bad_input"]) == ("failed", False)

    monkeypatch.setitem(PLANS, "analyze", lambda job, plan: 1 / 0)
    assert "ZeroDivisionError" in gateway.ended(gateway.submit("ok"))["error"]
    assert gateway.http.get("/readyz").status_code == 200


def test_jobs_from_many_clients_each_run_once(gateway):
    with ThreadPoolExecutor(20) as clients:
        ids = list(clients.map(gateway.submit, [f"job {n}" for n in range(60)]))
    assert [gateway.ended(job)["state"] for job in set(ids)] == ["succeeded"] * 60
    assert gateway.coordinator.load()["lattice"].finished == 60


def test_a_second_server_on_the_folder_does_not_claim_to_cancel_the_firsts_job(start_gateway, gate):
    first, second = start_gateway(), start_gateway()
    job_id = first.submit(gate.order)
    with pytest.raises(Conflict, match="another server"):
        second.coordinator.cancel(job_id)
    gate.open()
    assert second.ended(job_id)["state"] == "succeeded"
