"""Each fault strikes while a step runs. The result is checked against brute force."""

import shutil
import time

import httpx
import psutil
import pytest

from conceptviews_shared.errors import JobFailed
from conceptviews_shared.runtime.celery_app import queue_of
from conceptviews_shared.runtime.redis_state import QUEUED_STEPS
from tests.support.fault_rig import WORKERS
from tests.support.stack import eventually

pytestmark = pytest.mark.xdist_group("services")
QUEUE = queue_of("lattice")
LEASE_SECONDS = 4


@pytest.fixture(scope="module")
def lease_seconds():
    return LEASE_SECONDS


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_workers_step_goes_to_another(rig):
    job = rig.hold("held-worker")
    (first,) = rig.counts("held-worker")
    rig.worker_of(first).kill()
    eventually(lambda: has_ended(first["pid"]))
    rig.let_go("held-worker")
    rig.assert_right(job, "held-worker")
    assert rig.counting_step(job).attempts == 2


def test_a_worker_that_wakes_after_losing_its_lease_drops_the_step(rig):
    job = rig.hold("held-frozen")
    (first,) = rig.counts("held-frozen")
    frozen = psutil.Process(first["worker"])
    frozen.suspend()
    try:
        eventually(lambda: len(rig.counts("held-frozen")) == 2)
    finally:
        frozen.resume()
    eventually(lambda: has_ended(first["pid"]))
    assert rig.counting_step(job).state == "running"
    rig.let_go("held-frozen")
    rig.assert_right(job, "held-frozen")


def test_a_worker_told_to_stop_hands_its_step_back_at_no_cost(rig):
    job = rig.hold("held-stop")
    worker = rig.worker_of(rig.counts("held-stop")[0]).process
    worker.terminate()
    assert worker.wait(60) == 0
    rig.let_go("held-stop")
    rig.assert_right(job, "held-stop")
    assert (len(rig.counts("held-stop")), rig.counting_step(job).attempts) == (2, 1)


def test_a_new_coordinator_carries_on_where_a_killed_one_stopped(rig):
    job = rig.hold("held-coordinator")
    rig.stack.members["coordinator"].kill()
    rig.let_go("held-coordinator")
    meanwhile = rig.submit("meanwhile")
    eventually(lambda: rig.counting_step(job).state == "succeeded")
    assert rig.client.status(meanwhile).state == "queued"
    rig.stack.revive()
    rig.assert_right(job, "held-coordinator")
    rig.assert_right(meanwhile, "meanwhile")
    assert len(rig.counts("held-coordinator")) == 1
    assert not rig.counting_step(job).cached


def test_a_job_outlives_its_gateway(rig):
    job = rig.hold("held-gateway")
    rig.stack.members["gateway"].kill()
    rig.let_go("held-gateway")
    rig.stack.revive()
    rig.assert_right(job, "held-gateway")
    assert len(rig.counts("held-gateway")) == 1


def test_a_step_runs_on_while_redis_is_away_for_longer_than_its_lease(rig):
    job = rig.hold("held-redis")
    rig.redis.pipeline(transaction=False).incr("last-write").waitaof(1, 0, 0).execute()
    rig.stack.members["redis"].kill()
    assert httpx.get(f"{rig.stack.url}/readyz").status_code == 503
    time.sleep(LEASE_SECONDS + 1)
    rig.stack.revive()
    rig.assert_right(rig.submit("after-redis"), "after-redis")
    time.sleep(LEASE_SECONDS)  # Time enough for the reconciler to wrongly take the step back.
    rig.let_go("held-redis")
    rig.assert_right(job, "held-redis")
    assert len(rig.counts("held-redis")) == 1


def test_jobs_come_back_from_the_store_when_redis_loses_everything(rig):
    rig.assert_right(earlier := rig.submit("before-loss"), "before-loss")
    job = rig.hold("held-loss")
    rig.stack.members["redis"].kill()
    shutil.rmtree(rig.stack.folder / "redis" / "appendonlydir")
    rig.stack.revive()
    eventually(lambda: len(rig.counts("held-loss")) == 2)
    rig.let_go("held-loss")
    rig.assert_right(job, "held-loss")
    rig.assert_right(earlier, "before-loss")


def test_a_step_waits_out_20_seconds_without_minio(rig):
    job = rig.hold("held-minio")
    rig.stack.members["minio"].kill()
    rig.let_go("held-minio")
    assert httpx.get(f"{rig.stack.url}/readyz").status_code == 503
    time.sleep(20)
    assert rig.client.status(job).state == "running"
    rig.stack.revive()
    rig.assert_right(job, "held-minio")
    assert len(rig.counts("held-minio")) == 1


def test_a_message_delivered_twice_runs_its_step_once(rig):
    for number in (1, 2):
        rig.hold(f"held-busy-{number}")
    job = rig.submit("twice")
    message = eventually(lambda: rig.redis.lindex(QUEUE, 0))
    rig.redis.lpush(QUEUE, message)
    for number in (1, 2):
        rig.let_go(f"held-busy-{number}")
    rig.assert_right(job, "twice")
    key = rig.client.status(job).steps[0].key
    eventually(lambda: f"step={key[:12]}: skipped a message" in rig.log(*WORKERS))
    assert [run["key"] for run in rig.runs()].count(key) == 1


def test_a_lost_message_is_sent_again(rig):
    for number in (3, 4):
        rig.hold(f"held-busy-{number}")
    job = rig.submit("lost")
    eventually(lambda: rig.redis.rpop(QUEUE))
    assert rig.redis.scard(QUEUED_STEPS + "lattice") == 1
    rig.let_go("held-busy-3")
    rig.assert_right(job, "lost")


@pytest.mark.parametrize("name", ["kills-process", "kills-worker"])
def test_a_deadly_step_fails_its_job_after_three_attempts_while_others_go_on(rig, name):
    deadly, other = rig.submit(name), rig.submit(f"beside-{name}")

    def has_failed():
        rig.stack.revive()
        return rig.client.status(deadly).ended

    eventually(has_failed)
    with pytest.raises(JobFailed, match=r"gave up after 3 attempts.*counting concepts.*memory"):
        rig.client.wait(deadly, progress=False)
    rig.assert_right(other, f"beside-{name}")
    assert len(rig.counts(name)) == 3


def test_cancel_stops_a_running_step(rig):
    job = rig.hold("held-cancel")
    eventually(lambda: rig.counting_step(job).progress)
    assert rig.client.cancel(job).state == "cancelled"
    eventually(lambda: has_ended(rig.counts("held-cancel")[0]["pid"]))
    assert rig.counting_step(job).state == "cancelled"
    rig.assert_right(rig.submit("after-cancel"), "after-cancel")
    assert len(rig.counts("held-cancel")) == 1
