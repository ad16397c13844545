"""Many jobs, clients, gateways and coordinators at once."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from conceptviews import wiring
from conceptviews.api.client import Client
from conceptviews.client.staging import stage
from conceptviews.registry import parse_job
from conceptviews_shared.errors import BadInput, Conflict, QueueFull, UnknownJob
from conceptviews_shared.runtime import redis_state
from conceptviews_shared.storage.job_records import JobRecord, JobRecords
from conceptviews_shared.storage.store import ROOT
from deploy.local_stack import LOOPBACK, free_ports
from tests.support.analyses import contents
from tests.support.fault_rig import WORKERS, concepts_by_brute_force
from tests.support.stack import eventually, settings_of

pytestmark = pytest.mark.xdist_group("services")


@pytest.fixture
def store(rig):
    return wiring.store(settings_of(rig.stack))


@pytest.fixture
def staged(rig, store):
    def job(name):
        return stage(parse_job({"kind": "lattice", "context": rig.context(name)}), store.put_file)

    return job


def test_200_jobs_from_20_clients_all_finish_once_on_two_gateways_and_two_coordinators(rig):
    (port,) = free_ports(1)
    rig.stack.start_gateway("gateway-2", port)
    rig.stack.start_worker("coordinator-2", ["coordinator"])
    rig.stack.wait_until_ready()
    before = {job.id for job in rig.client.jobs()}

    def be_a_client(number):
        client = Client([rig.stack.url, f"http://{LOOPBACK}:{port}"][number % 2])
        names = [f"many-{number}-{each}" for each in range(10)]
        jobs = [client.submit({"kind": "lattice", "context": rig.context(n)}) for n in names]
        for job, name in zip(jobs, names, strict=True):
            assert client.wait(job, progress=False)["concepts"] == concepts_by_brute_force(name)
        return jobs

    with ThreadPoolExecutor(20) as clients:
        jobs = [job for jobs in clients.map(be_a_client, range(20)) for job in jobs]

    listed = [job.id for job in rig.client.jobs() if job.id not in before]
    assert listed == sorted(set(jobs), reverse=True)
    assert len(listed) == 200
    assert set(Counter(run["key"] for run in rig.runs()).values()) == {1}
    eventually(lambda: not rig.redis.scard(redis_state.UNSETTLED_JOBS))
    log = rig.log("coordinator", "coordinator-2")
    assert {log.count(f"job={job} succeeded") for job in jobs} == {1}
    for kind in (redis_state.STEP, redis_state.CALL, redis_state.STEPS_OF_JOB):
        assert rig.redis.keys(f"{kind}*") == []
    rig.stack.stop("gateway-2", "coordinator-2")


def test_two_jobs_share_a_step_and_cancelling_one_leaves_it_to_the_other(rig):
    first, second = rig.hold("held-shared"), rig.submit("held-shared")
    eventually(lambda: any(step.state == "running" for step in rig.client.status(second).steps))
    rig.client.cancel(first)
    rig.let_go("held-shared")
    rig.assert_right(second, "held-shared")
    assert len(rig.counts("held-shared")) == 1
    assert rig.client.status(first).state == "cancelled"


def test_a_repeated_job_runs_no_step(rig):
    rig.assert_right(rig.submit("repeated"), "repeated")
    runs = len(rig.runs())
    rig.assert_right(again := rig.submit("repeated"), "repeated")
    assert len(rig.runs()) == runs
    assert {step.cached for step in rig.client.status(again).steps} == {True}


def test_bad_input_fails_once_with_its_cause(rig, tmp_path):
    (tmp_path / "torn.cxt").write_text("B\n\n3\n2\n\nonly one name\n")
    job = rig.client.submit({"kind": "lattice", "context": tmp_path / "torn.cxt"})
    with pytest.raises(BadInput, match=r"torn\.cxt, line 6: the file ends"):
        rig.client.wait(job, progress=False)
    assert [run["name"] for run in rig.runs()].count("torn") == 1


def test_logs_carry_the_jobs_id_and_metrics_count_its_steps(rig):
    job = rig.hold("held-metrics")
    metrics = httpx.get(f"{rig.stack.url}/metrics").text
    assert 'conceptviews_steps_running{service="lattice"} 1.0' in metrics
    rig.let_go("held-metrics")
    rig.assert_right(job, "held-metrics")
    for members in (["gateway"], ["coordinator"], WORKERS):
        eventually(lambda members=members: f"job={job}" in rig.log(*members))


def test_one_idempotency_key_from_many_gateways_makes_one_job(rig, staged):
    job, other = staged("once"), staged("other")
    coordinators = [wiring.coordinator(settings_of(rig.stack)) for _ in range(8)]
    with ThreadPoolExecutor(8) as threads:
        (job_id,) = set(threads.map(lambda each: each.submit(job, "key"), coordinators))
    with pytest.raises(Conflict):
        coordinators[0].submit(other, "key")
    rig.assert_right(job_id, "once")
    assert coordinators[0].submit(job, "key") == job_id
    coordinators[0].delete(job_id)
    rig.assert_right(coordinators[0].submit(other, "key"), "other")


def test_a_full_queue_refuses_jobs_until_one_ends(rig, staged):
    coordinator = wiring.coordinator(settings_of(rig.stack, max_queued_jobs=2))
    jobs = [coordinator.submit(staged(f"held-full-{number}")) for number in range(2)]
    with pytest.raises(QueueFull, match="2 jobs"):
        coordinator.submit(staged("third"))
    with pytest.raises(Conflict):
        coordinator.delete(jobs[0])
    coordinator.cancel(jobs[0])
    rig.assert_right(coordinator.submit(staged("third")), "third")


def test_a_job_that_only_the_store_remembers_is_run_when_somebody_asks_for_it(rig, store, staged):
    JobRecords(store).save(record := JobRecord.new(staged("forgotten")))
    rig.assert_right(record.status.id, "forgotten")


def test_an_ended_job_is_kept_in_the_store_until_it_is_deleted(rig, store):
    coordinator = wiring.coordinator(settings_of(rig.stack))
    rig.assert_right(job := rig.submit("kept"), "kept")
    status = coordinator.status(job)
    eventually(lambda: not rig.redis.sismember(redis_state.UNSETTLED_JOBS, job))
    assert rig.redis.ttl(redis_state.JOB + job) > 0
    rig.redis.delete(redis_state.JOB + job)  # As its expiry will.
    assert coordinator.status(job) == coordinator.cancel(job) == status
    coordinator.delete(job)
    assert job not in JobRecords(store).ids()
    with pytest.raises(UnknownJob):
        coordinator.status(job)


def test_a_small_job_overtakes_the_queued_steps_of_a_sweep(rig):
    rig.hold("held-other-worker")
    files = {"write_context": "cxt", "write_lattice": "json"}
    sweep = rig.submit("sweep", covers=True, basis=True, svg=True, **files)
    eventually(lambda: len(rig.client.status(sweep).steps) == 7)
    rig.assert_right(rig.submit("small"), "small")
    waiting = [step for step in rig.client.status(sweep).steps if step.state == "queued"]
    rig.let_go("sweep")
    rig.assert_right(sweep, "sweep")
    assert len(waiting) >= 2
    assert set(Counter(run["key"] for run in rig.runs() if run["name"] == "sweep").values()) == {1}


def test_each_object_of_a_job_in_the_bucket_can_be_damaged_in_turn(rig, store, tmp_path):
    """Each run asks for a new step, which reads what the earlier ones stored."""

    def stored():
        return {e.key for kind in ("artifacts", "steps") for e in store.entries(f"{ROOT}/{kind}")}

    before = stored()
    rig.client.save(rig.submit("damaged", svg=True, max_nodes=200), tmp_path / "good")
    for turn, key in enumerate(sorted(stored() - before)):
        content = store.read_bytes(key)
        store.write_bytes(key, content[: len(content) // 2 * (turn % 2)])
        shutil.rmtree(rig.stack.folder / "home" / ROOT / "s3" / "copies", ignore_errors=True)
        rig.client.save(rig.submit("damaged", svg=True, max_nodes=100 + turn), tmp_path / "again")
        assert contents(tmp_path / "again") == contents(tmp_path / "good"), key
    assert "met the damaged file" in rig.log("coordinator")
