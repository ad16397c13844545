# ruff: noqa: F811
from concurrent.futures import ThreadPoolExecutor

import pytest

from conceptviews.coordinator import local
from conceptviews_shared.errors import Conflict
from conceptviews_shared.storage.store import ROOT
from tests.support import obedient_steps
from tests.support.gateway import Gate, gate, gateway, start_gateway  # noqa: F401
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

    monkeypatch.setattr(obedient_steps, "sum_up", lambda parts: 1 / 0)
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


def test_a_server_that_starts_later_leaves_the_firsts_jobs_to_it(start_gateway, gate):
    first = start_gateway()
    held, waiting = first.submit(gate.order), first.submit("waiting")
    gate.holder()
    second = start_gateway()
    assert first.coordinator.cancel(waiting).state == "cancelled"
    assert second.ended(second.submit("its own"))["state"] == "succeeded"
    assert second.coordinator.load()["lattice"].finished == 1
    first.stop()
    states = [second.coordinator.cancel(held).state, second.coordinator.status(waiting).state]
    assert states == ["cancelled", "cancelled"]


def test_a_small_job_runs_between_two_steps_of_a_sweep(gateway, tmp_path, monkeypatch):
    monkeypatch.setattr(local, "_FIRST_TURN_SECONDS", 0)
    first, second = Gate(tmp_path / "first"), Gate(tmp_path / "second")
    sweep = gateway.submit(first.order, second.order)
    first.holder()
    small = gateway.submit("one", "two", "three")
    first.open()
    assert gateway.ended(small)["state"] == "succeeded"
    second.open()
    assert [step["cached"] for step in gateway.ended(sweep)["steps"]] == [False] * 3


def test_a_full_disk_is_named_and_the_input_is_not_blamed(gateway):
    job = gateway.ended(gateway.submit("fill"))
    assert job["error"].startswith(f"{gateway.settings.home}: the disk is full; run ")
    assert not job["bad_input"]


def test_the_users_keras_backend_does_not_reach_a_step(gateway, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    assert gateway.ended(gateway.submit("tell KERAS_BACKEND"))["error"] == "tensorflow"
