import io
import os
import threading

import pytest

from conceptviews.client.outputs import JobFiles
from conceptviews.client.staging import stage
from conceptviews.registry import parse_job
from conceptviews_shared.errors import BadInput, JobFailed
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.store import step_key


def staged(path):
    return stage(parse_job({"kind": "analyze", "views": [path]})).views[0]


def test_a_pipe_is_read_like_a_file(tmp_path, empty_home):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[b"content"], daemon=True).start()
    assert FolderStore(empty_home).get_bytes(staged(pipe).artifact) == b"content"


@pytest.mark.parametrize("name", ["~$sheet.xlsx", "loop", "x" * 300])
def test_an_unreadable_path_is_named(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(BadInput, match=name[2:]):
        staged(name)


def test_no_file_is_replaced_until_all_have_arrived(tmp_path):
    def fetch(name):
        if name == "second":
            raise JobFailed("the server went away")
        return io.BytesIO(b"new")

    (tmp_path / "first").write_bytes(b"old")
    with pytest.raises(JobFailed):
        JobFiles(["first", "second"], fetch).save(tmp_path)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("first", b"old")]


def test_links_and_pipes_are_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    JobFiles(["link", "pipe"], lambda name: io.BytesIO(name.encode())).save(tmp_path)
    assert ((tmp_path / "target").read_bytes(), os.read(reader, 9)) == (b"link", b"pipe")
    os.close(reader)


def test_a_damaged_step_record_counts_as_a_step_to_run_again(tmp_path):
    store, key = FolderStore(tmp_path), "0" * 64
    store.record_step(key, output := store.put_bytes(b"output"))
    assert store.step_output(key) == output
    store.path(output).unlink()
    assert store.step_output(key) is None
    store.write_bytes(step_key(key), b"")
    assert store.step_output(key) is None
