"""What both stores promise."""

import errno
import hashlib
import os
import random
import shutil
import time
import uuid

import pytest

from conceptviews import wiring
from conceptviews_shared.errors import BadInput
from conceptviews_shared.messages.base import Artifact
from conceptviews_shared.records import Notice
from conceptviews_shared.storage.folder import FolderStore
from conceptviews_shared.storage.store import ROOT, Damaged, artifact_key
from tests.support.stack import servers, settings_of  # noqa: F401

pytestmark = pytest.mark.xdist_group("stores")


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    if request.param == "folder":
        return FolderStore(tmp_path / "home")
    stack = request.getfixturevalue("servers")
    return wiring.store(settings_of(stack, home=tmp_path / "home", s3_bucket=uuid.uuid4().hex))


@pytest.mark.parametrize("size", [0, 1, 17 * 2**20 + 1])
def test_an_artifact_comes_back_as_it_went_in(store, size, tmp_path):
    content = random.Random(size).randbytes(size)
    artifact = store.put(lambda file: file.write_bytes(content))
    assert artifact == Artifact(digest=hashlib.sha256(content).hexdigest(), size=size)
    assert store.get_bytes(artifact) == store.path(artifact).read_bytes() == content
    with store.open(artifact_key(artifact)) as stream:
        assert stream.read(5) + stream.read(2**20) == content[: 2**20 + 5]
    (tmp_path / "file").write_bytes(content)
    assert store.put_file(tmp_path / "file") == store.put_bytes(content) == artifact
    assert [entry.key for entry in store.entries(f"{ROOT}/artifacts")] == [artifact_key(artifact)]


@pytest.mark.parametrize("left", [b"", b"con", b"cOntent", None])
@pytest.mark.parametrize("read", ["path", "get_bytes"])
def test_a_damaged_artifact_is_never_read_and_can_be_stored_again(store, read, left):
    key = artifact_key(artifact := store.put_bytes(b"content"))
    store.delete(key) if left is None else store.write_bytes(key, left)
    with pytest.raises(Damaged):
        getattr(store, read)(artifact)
    store.put_bytes(b"content")
    assert store.path(artifact).read_bytes() == b"content"


def test_a_steps_output_is_found_by_its_key(store):
    assert store.step_output("ab" * 32) is None
    notice = Notice(code="x", message="ünïcode")
    store.record_step("ab" * 32, store.put_message(notice))
    assert store.get_message(store.step_output("ab" * 32), Notice) == notice


def test_a_value_is_replaced_and_deleted(store):
    store.write_bytes("a/b", b"first")
    store.write_bytes("a/b", b"2nd")
    assert (store.read_bytes("a/b"), store.size("a/b")) == (b"2nd", 3)
    assert store.touch("a/b")
    store.delete("a/b")
    store.delete("a/b")
    assert not store.touch("a/b")
    assert list(store.entries("a")) == list(store.entries(ROOT)) == []
    with pytest.raises(FileNotFoundError):
        store.read_bytes("a/b")


@pytest.mark.parametrize("prefix", ["data", "data/", "data//"])
def test_a_prefix_lists_its_folder_alone_in_order(store, prefix):
    inside = ["data/10/a b+c%.png", "data/2/z", "data/é/猫"]
    for key in [*reversed(inside), "data2/x", "other"]:
        store.write_bytes(key, key.encode())
        assert store.touch(key)
    listed = [(entry.key, entry.size) for entry in store.entries(prefix)]
    assert listed == [(key, len(key.encode())) for key in inside]
    assert list(store.entries("dat")) == []


def test_a_listing_passes_over_a_folder_that_vanishes_but_not_a_failing_disk(tmp_path, monkeypatch):
    store, scandir, cause = FolderStore(tmp_path), os.scandir, errno.ENOENT
    for key in ("a/going/x", "a/staying/x"):
        store.write_bytes(key, b"")

    def failing(path):
        if str(path).endswith("going"):
            raise OSError(cause, os.strerror(cause))
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", failing)
        assert [entry.key for entry in store.entries("a")] == ["a/staying/x"]
        cause = errno.EIO
        with pytest.raises(OSError, match="Input/output error"):
            list(store.entries("a"))


def test_touching_renews_the_time_and_keeps_the_content(store):
    store.write_bytes("a/b", b"content")
    (before,) = store.entries("a")
    time.sleep(0.05)
    store.touch("a/b")
    (after,) = store.entries("a")
    assert after.modified > before.modified
    assert store.read_bytes("a/b") == b"content"


@pytest.mark.parametrize("key", ["../x", "a/../../x", "/x"])
def test_no_key_leads_outside(store, key):
    for use in (store.read_bytes, store.touch, lambda key: list(store.entries(key))):
        with pytest.raises(BadInput, match="outside the store"):
            use(key)


def test_no_other_account_can_enter_the_cache_even_after_it_was_cleared(store):
    for _ in range(2):
        assert store.path(store.put_bytes(b"private")).is_relative_to(store.home / ROOT)
        assert [each.stat().st_mode & 0o777 for each in (store.home, store.home / ROOT)] == [
            0o700
        ] * 2
        shutil.rmtree(store.home)


def test_an_open_cache_is_closed_and_the_folder_around_it_is_left_alone(tmp_path):
    modes = {".": 0o755, "my-data": 0o755, ROOT: 0o700, "phrases": 0o700}
    for name in modes:
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name).chmod(0o755)
    FolderStore(tmp_path)
    assert {name: (tmp_path / name).stat().st_mode & 0o777 for name in modes} == modes


def test_a_file_is_flushed_while_it_is_open_for_writing_as_windows_needs(tmp_path, monkeypatch):
    flushed = []

    def fsync(descriptor):
        os.write(descriptor, b"")  # Fails with EBADF if it is read-only.
        flushed.append(os.fstat(descriptor).st_size)

    monkeypatch.setattr(os, "fsync", fsync)
    store = FolderStore(tmp_path)
    assert store.get_bytes(store.put_bytes(b"content")) == b"content"
    assert flushed == [len(b"content")]


def test_a_large_file_is_hashed_once_and_again_when_it_has_changed(tmp_path, monkeypatch):
    store, hashed, file_digest = FolderStore(tmp_path), [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *a: hashed.append(a) or file_digest(*a))
    artifact = store.put(lambda file: file.write_bytes(bytes(2**21)))
    assert store.reuse(artifact)
    path = store.path(artifact)
    assert len(hashed) == 1
    time.sleep(0.05)
    path.write_bytes(b"x" * 2**21)
    assert not store.reuse(artifact)
