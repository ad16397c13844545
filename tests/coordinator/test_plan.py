import os

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from conceptviews import BadInput, JobFailed, View, wiring
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.messages.sources import Resource, Upload, lend
from conceptviews_shared.runtime import steps
from conceptviews_shared.runtime.artifacts import Stored
from conceptviews_shared.runtime.plan import JobProgress, about, each
from conceptviews_shared.runtime.steps import StepRunner, step
from conceptviews_shared.settings import Settings
from conceptviews_shared.storage.folder import FolderStore


@step("adding", service="scaling")
def add(terms: list[int]) -> int:
    return sum(terms)


@step("reading", service="scaling")
def cheap(file: Upload) -> None: ...


@step("reading", service="scaling", version=1)
def expensive(file: Upload) -> None: ...


@step("making a view", service="scaling")
def diagonal(size: int) -> View:
    return View(np.eye(size), np.eye(size))


@step("counting", service="scaling")
def count_rows(views: dict[str, list[View]], more: Stored[int] | None, context) -> int:
    return sum(len(view) for group in views.values() for view in group) + (more or 0)


@step("calling", service="scaling", framework=True)
def call_it(function: Resource) -> int:
    return function.value()


@step("looking", service="scaling")
def most_threads() -> int:
    return max(pool["num_threads"] for pool in threadpool_info())


async def sum_of_sums():
    return await add(await each(about(f"part {n}", add([n, n])) for n in (1, 2, 2)))


def run(plan):
    return wiring.embedded_runner(Settings()).run(plan)


def test_independent_steps_are_ready_together_and_equal_ones_run_once(tmp_path):
    store, waves = FolderStore(tmp_path), []
    progress = JobProgress(sum_of_sums, store, look_in_store=True)
    while ready := progress.advance():
        waves.append([call.label for call in ready])
        for call in ready:
            progress.finish(call.key, StepRunner(store, Settings()).run(call, print))
    assert waves == [["part 1: adding", "part 2: adding"], ["adding"]]
    assert progress.result == 10


def test_stored_values_reach_a_step_opened_at_any_depth():
    async def plan():
        views = {"small": [await diagonal.stored(2)], "large": [await diagonal.stored(5)] * 2}
        return await count_rows(views, None), await count_rows(views, await add.stored([100]))

    assert run(plan) == (12, 112)


def test_a_step_in_the_callers_process_keeps_to_the_jobs_threads(monkeypatch):
    async def plan():
        return await most_threads()

    before = threadpool_info()
    monkeypatch.setenv("CONCEPTVIEWS_THREADS", "1")
    assert run(plan) == 1
    assert all(pool in threadpool_info() for pool in before)


def upload(name="a/view.npz", digit="0"):
    return Upload(name=name, artifact=Artifact(digest=digit * 64, size=1))


def test_a_key_follows_the_content_but_not_the_folder():
    assert cheap.call(upload("b/view.npz")).key == cheap.call(upload()).key
    assert cheap.call(upload(digit="1")).key != cheap.call(upload()).key


def test_other_code_changes_every_key_but_those_of_expensive_steps(monkeypatch):
    before = cheap.call(upload()).key, expensive.call(upload()).key
    monkeypatch.setattr(steps, "code_version", lambda: "other")
    assert cheap.call(upload()).key != before[0]
    assert expensive.call(upload()).key == before[1]
    monkeypatch.setattr(expensive, "version", 2)
    assert expensive.call(upload()).key != before[1]


def test_a_worker_with_other_code_fills_no_key(tmp_path, monkeypatch):
    call, store = add.call([1, 2]), FolderStore(tmp_path)
    monkeypatch.setattr(steps, "code_version", lambda: "other")
    with pytest.raises(RuntimeError, match="same release"):
        StepRunner(store, Settings()).run(call, print)
    assert store.step_output(call.key) is None


def test_a_step_that_holds_an_object_in_memory_runs_here_and_is_never_reused():
    for function, expected in ((os.getpid, os.getpid()), (lambda: 7, 7)):
        with lend(function) as lent:
            assert run(lambda lent=lent: call_it(lent)) == expected
    with pytest.raises(BadInput, match="the process that has it"):
        run(lambda: call_it(Resource(in_memory="of another process")))


def test_an_error_in_the_callers_process_fails_the_job_with_its_cause():
    with lend(lambda: 1 / 0) as lent, pytest.raises(JobFailed, match="ZeroDivisionError"):
        run(lambda: call_it(lent))
