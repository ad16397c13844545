import hashlib
import os
import random
import time
from datetime import UTC, datetime, timedelta

import pytest

from conceptviews import wiring
from conceptviews.client.running import run_job
from conceptviews.registry import parse_job
from conceptviews_shared.messages.base import Outputs
from conceptviews_shared.storage import garbage
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.garbage import RUNS, Run, collect_garbage
from conceptviews_shared.storage.job_records import JobRecord, JobRecords
from conceptviews_shared.storage.store import ROOT, artifact_key, step_key
from tests.support.stack import servers, settings_of  # noqa: F401

WEEK, NONE = timedelta(days=7), timedelta(0)
KEY = "a" * 64


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path / "home")


def age(store, days):
    """Make everything that is in the store now look this old."""
    then = time.time() - days * 86400
    for path in store.root.rglob("*"):
        os.utime(path, (then, then), follow_symlinks=False)


def has(store, artifact):
    return store.holds(artifact)


def save_job(store, upload, **status):
    job = parse_job({"kind": "analyze", "views": [{"name": "view", "artifact": upload}]})
    record = JobRecord.new(job).with_status(**status)
    JobRecords(store).save(record)
    return record.status.id


def tangle(store, seed):
    """Steps whose outputs share files and each other, a few of them used lately.

    Returns, for each step's key, every artifact that it leads to; and the keys used lately.
    """
    chance = random.Random(seed)
    leads_to = {file: {file} for file in (store.put_bytes(b"file %d" % n) for n in range(12))}
    steps = {}
    for n in range(12):
        parts = chance.sample(list(leads_to), 2)
        output = store.put_message(Outputs(files={f"{n}a": parts[0], f"{n}b": parts[1]}))
        key = hashlib.sha256(b"%d" % n).hexdigest()
        steps[key] = leads_to[output] = {output} | leads_to[parts[0]] | leads_to[parts[1]]
        store.record_step(key, output)
    age(store, 8)
    return steps, [key for key in chance.sample(list(steps), 3) if store.step_output(key)]


@pytest.mark.parametrize("seed", range(3))
def test_exactly_what_recent_steps_lead_to_is_kept(store, seed):
    steps, recent = tangle(store, seed)
    before = sum(entry.size for entry in store.entries(ROOT))
    foreseen = collect_garbage(store, WEEK, dry_run=True)
    assert collect_garbage(store, WEEK) == foreseen
    left = list(store.entries(ROOT))
    needed = {artifact_key(artifact) for key in recent for artifact in steps[key]}
    assert {entry.key for entry in left} == needed | set(map(step_key, recent))
    assert foreseen.size == before - sum(entry.size for entry in left)


def test_a_collection_stopped_anywhere_leaves_every_step_whole(store, monkeypatch):
    steps, _ = tangle(store, 0)
    delete, deleted = store.delete, []

    def delete_and_check(key):
        deleted.append(delete(key))
        kept = [step for step in steps if (store.root / step_key(step)).exists()]
        assert all(has(store, artifact) for step in kept for artifact in steps[step])

    monkeypatch.setattr(store, "delete", delete_and_check)
    assert collect_garbage(store, WEEK).files == len(deleted) > 9


def test_a_step_that_a_job_takes_up_during_the_collection_stays_whole(store, monkeypatch):
    steps, recent = tangle(store, 0)
    last, delete = max(set(steps) - set(recent)), store.delete
    monkeypatch.setattr(store, "delete", lambda key: (store.step_output(last), delete(key)))
    collect_garbage(store, WEEK)
    assert store.step_output(last)
    assert all(has(store, artifact) for artifact in steps[last])


def test_a_reference_is_found_wherever_it_lies_in_a_large_message(store):
    file = store.put_bytes(b"file")
    store.record_step(KEY, store.put_message(Outputs(files={"x" * (2**20 - 50): file})))
    age(store, 8)
    store.step_output(KEY)
    assert collect_garbage(store, WEEK).files == 0


def test_a_jobs_files_stay_until_it_is_deleted(store):
    upload, report = store.put_bytes(b"upload"), store.put_bytes(b"report")
    job_id = save_job(store, upload, state="succeeded", files={"report.html": report})
    age(store, 400)
    collect_garbage(store, NONE)
    assert (has(store, upload), has(store, report)) == (False, True)
    JobRecords(store).delete(job_id)
    collect_garbage(store, NONE)
    assert list(store.entries(ROOT)) == []


def test_an_unfinished_job_keeps_its_uploads_and_all_that_was_used_since_it_began(store):
    upload, unused = store.put_bytes(b"upload"), store.put_bytes(b"unused")
    store.record_step(KEY, output := store.put_bytes(b"output"))
    age(store, 30)
    then = time.time() - 9 * 86400
    os.utime(store.root / step_key(KEY), (then, then))
    save_job(store, upload, created=(began := datetime.now(UTC) - timedelta(days=10)))
    assert collect_garbage(store, WEEK).held_since == began
    assert [has(store, each) for each in (upload, output, unused)] == [True, True, False]


def test_a_local_command_is_spared_while_it_runs_and_not_after_it_died(store):
    Run(store)
    artifact = store.put_bytes(b"in the making")
    collect_garbage(store, NONE)
    assert has(store, artifact)
    age(store, 1)
    collect_garbage(store, NONE)
    assert list(store.entries(ROOT)) == []


def test_a_local_jobs_files_are_spared_until_nobody_can_save_them(empty_home, tmp_path):
    (context := tmp_path / "context.csv").write_text(",a,b\nx,1,0\ny,0,1\n")
    files = run_job(parse_job({"kind": "lattice", "context": context}), progress=False)
    store = FolderStore(empty_home)
    assert collect_garbage(store, NONE).files > 0
    assert files.result()["concepts"] == 4
    del files
    collect_garbage(store, NONE)
    assert list(store.entries(ROOT)) == []


def test_a_damaged_note_of_a_run_counts_as_a_run_until_it_is_stale(store):
    store.write_bytes(f"{RUNS}/empty", b"")
    artifact = store.put_bytes(b"in the making")
    assert collect_garbage(store, NONE).files == 0
    age(store, 1)
    assert collect_garbage(store, NONE).files == 2
    assert not has(store, artifact)


def test_stale_scratch_and_checkpoints_go_and_nothing_outside_the_root(store):
    (own := store.root / "images").mkdir(parents=True)
    (own / "cat.png").write_bytes(b"a user's file")
    store.write_bytes(f"{ROOT}/checkpoints/{KEY}", b"state")
    dead, live = (store.root / ROOT / "scratch" / name for name in ("dead", "live"))
    for folder in (dead, live):
        (folder / "inner").mkdir(parents=True)
        (folder / "link").symlink_to(own)
        (folder / "inner" / "upload").write_bytes(b"a start")
    age(store, 8)
    (live / "inner" / "upload").touch()
    assert collect_garbage(store, NONE).files == 2
    assert (dead.exists(), live.exists(), (own / "cat.png").exists()) == (False, True, True)
    assert list(store.entries(f"{ROOT}/checkpoints")) == []


def test_a_bucket_is_collected_as_a_folder_is(servers, tmp_path):  # noqa: F811
    store = wiring.store(settings_of(servers, home=tmp_path))
    used, unused = (store.put_bytes(content) for content in (b"used", b"unused"))
    store.record_step(KEY, output := store.put_message(Outputs(files={"file": used})))
    store.record_step("b" * 64, unused)
    store.write_bytes("images/cat.png", b"a user's file")
    time.sleep(1.1)  # S3 may round times to a second.
    store.step_output(KEY)
    last_used = next(store.entries(f"{ROOT}/steps")).modified
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(garbage, "_SILENCE", NONE)
        save_job(store, used, created=last_used)
        assert collect_garbage(store, NONE).files == 2
    assert store.step_output(KEY) == output
    assert [store.touch(artifact_key(each)) for each in (output, used, unused)] == [
        True,
        True,
        False,
    ]
    assert store.touch("images/cat.png")
