import hashlib
import os
import shutil

from conceptviews_shared.storage.s3 import LocalCopies
from conceptviews_shared.storage.store import ROOT


def fetch(copies, name, downloads):
    def download(file):
        downloads.append(name)
        file.write_text(name * 10)

    return copies.path(hashlib.sha256(name.encode() * 10).hexdigest(), 10, download)


def held_bytes(folder):
    files = {file.stat().st_ino: file for file in folder.rglob("*") if file.is_file()}
    return sum(file.stat().st_size for file in files.values())


def test_the_least_recently_used_copy_goes_first(tmp_path):
    copies, downloads = LocalCopies(tmp_path, max_bytes=25), []
    for time, name in enumerate("abacab"):
        path = fetch(copies, name, downloads)
        assert path.read_text() == name * 10
        os.utime(path, (time, time))  # The file system's clock is too coarse for this loop.
        copies.release()
        assert held_bytes(tmp_path) <= 25
    assert downloads == list("abcb")


def test_copies_in_use_are_shared_and_outlast_any_limit(tmp_path):
    one, other, downloads = LocalCopies(tmp_path, 5), LocalCopies(tmp_path, 5), []
    paths = {name: fetch(one, name, downloads) for name in "ab"}
    for name in "cad":
        fetch(other, name, downloads)
        other.release()
    assert downloads == list("abcd")
    assert {name: path.read_text() for name, path in paths.items()} == {n: n * 10 for n in "ab"}
    one.release()
    assert held_bytes(tmp_path) == 0


def test_the_cache_may_be_cleared_while_its_process_runs(tmp_path):
    copies, downloads = LocalCopies(tmp_path / "cache", 100), []
    for _ in range(2):
        assert fetch(copies, "a", downloads).read_text() == "a" * 10
        shutil.rmtree(tmp_path / "cache")
    assert downloads == list("aa")


def test_what_a_killed_process_left_is_removed_and_a_live_ones_is_not(tmp_path):
    alive = LocalCopies(tmp_path, 100)
    in_use = fetch(alive, "a", [])
    abandoned = tmp_path / ROOT / "s3" / "processes" / "killed"
    abandoned.mkdir()
    (abandoned / "half-a-download").touch()
    for folder in (tmp_path / ROOT / "s3" / "processes").iterdir():
        os.utime(folder, (0, 0))
    LocalCopies(tmp_path, 100).scratch().cleanup()
    assert in_use.exists()
    assert not abandoned.exists()


def test_a_damaged_copy_is_fetched_again(tmp_path):
    copies, downloads = LocalCopies(tmp_path, 100), []
    fetch(copies, "a", downloads).write_text("b" * 10)
    copies.release()
    assert fetch(copies, "a", downloads).read_text() == "a" * 10
